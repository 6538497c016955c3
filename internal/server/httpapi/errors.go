package httpapi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"syscall"

	"github.com/coder/websocket"
	"github.com/danielgtaylor/huma/v2"

	"cubby/client"
	"cubby/internal/browser/drive"
	"cubby/internal/core"
	"cubby/internal/host/capacity"
	"cubby/internal/profile"
)

const (
	retryAfterSeconds = "2"
	maxProblemsShown  = 5
)

var statuses = map[core.Code]int{
	core.CodeInvalid:              http.StatusBadRequest,
	core.CodeReasonRequired:       http.StatusBadRequest,
	core.CodeUnauthorized:         http.StatusUnauthorized,
	core.CodeForbidden:            http.StatusForbidden,
	core.CodeNotFound:             http.StatusNotFound,
	core.CodeTemplateNotFound:     http.StatusNotFound,
	core.CodeSnapshotNotFound:     http.StatusNotFound,
	core.CodeVolumeNotFound:       http.StatusNotFound,
	core.CodeSecretNotFound:       http.StatusNotFound,
	core.CodeProfileNotFound:      http.StatusNotFound,
	core.CodeLoginRequired:        http.StatusConflict,
	core.CodeProfileBusy:          http.StatusConflict,
	core.CodeSiteUnavailable:      http.StatusBadGateway,
	core.CodeFileNotFound:         http.StatusNotFound,
	core.CodeCommandNotFound:      http.StatusNotFound,
	core.CodeDownloadNotFound:     http.StatusNotFound,
	core.CodeTabNotFound:          http.StatusNotFound,
	core.CodeElementNotFound:      http.StatusNotFound,
	core.CodeFieldMismatch:        http.StatusConflict,
	core.CodePageFailed:           http.StatusConflict,
	core.CodeTakenOver:            http.StatusConflict,
	core.CodeRecordingNotFound:    http.StatusNotFound,
	core.CodePortClosed:           http.StatusConflict,
	core.CodeOutcomeUnknown:       http.StatusConflict,
	core.CodeNotImplemented:       http.StatusNotImplemented,
	core.CodeMethodNotAllowed:     http.StatusMethodNotAllowed,
	core.CodeConflict:             http.StatusConflict,
	core.CodeSandboxEnded:         http.StatusConflict,
	core.CodeSnapshotDamaged:      http.StatusConflict,
	core.CodeIsolationUnavailable: http.StatusConflict,
	core.CodeTooLarge:             http.StatusRequestEntityTooLarge,
	core.CodeQuotaExceeded:        http.StatusTooManyRequests,
	core.CodeHostBusy:             http.StatusTooManyRequests,
	core.CodeGuestBusy:            http.StatusTooManyRequests,
	core.CodeInternal:             http.StatusInternalServerError,
	core.CodeBuildFailed:          http.StatusInternalServerError,
	core.CodeGuestFailed:          http.StatusBadGateway,
	core.CodeNotReady:             http.StatusServiceUnavailable,
	core.CodeGuestDiskFull:        http.StatusInsufficientStorage,
	core.CodeHostDiskFull:         http.StatusInsufficientStorage,
}

// Failure is an error as the API sends it.
type Failure struct {
	client.ErrorBody
}

func newFailure(code core.Code, message string) *Failure {
	// Errors with these two codes may quote anything, and may come after a command has started.
	if code == core.CodeInternal || code == core.CodeGuestFailed {
		message = misleadingWords.Replace(message)
	}
	return &Failure{client.ErrorBody{Message: message, Code: string(code)}}
}

func (f *Failure) Error() string { return f.Message }

// GetStatus implements huma.StatusError.
func (f *Failure) GetStatus() int { return statuses[core.Code(f.Code)] }

// GetHeaders implements huma.HeadersError.
func (f *Failure) GetHeaders() http.Header {
	switch f.GetStatus() {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return http.Header{"Retry-After": {retryAfterSeconds}}
	case http.StatusUnauthorized:
		return http.Header{"Www-Authenticate": {"Bearer"}}
	default:
		return nil
	}
}

// Huma has these settings for the whole process only.
func init() {
	huma.NewError = requestFailure
	// Otherwise a field spelt in two cases could pass the checks in one and take effect in the other.
	huma.ValidateStrictCasing = true
	// No reply has null for a list.
	huma.DefaultArrayNullable = false
}

// requestFailure words huma's complaints about a request. It names fields and never values, which may be secrets.
func requestFailure(status int, message string, errs ...error) huma.StatusError {
	var problems []string
	for _, err := range errs {
		if detail, ok := errors.AsType[*huma.ErrorDetail](err); ok {
			problems = append(problems, describeProblem(detail))
		} else if ours, ok := errors.AsType[*core.Error](err); ok {
			return newFailure(ours.Code, ours.Message)
		} else if err != nil {
			problems = append(problems, err.Error())
		}
	}
	if len(problems) > 0 {
		message = strings.Join(problems[:min(len(problems), maxProblemsShown)], "; ")
	}
	if status == http.StatusRequestEntityTooLarge {
		return newFailure(core.CodeTooLarge, message+"; put large data in a file")
	}
	return newFailure(core.CodeInvalid, message)
}

func describeProblem(detail *huma.ErrorDetail) string {
	field := strings.TrimPrefix(strings.TrimPrefix(detail.Location, "body."), "query.")
	switch {
	case detail.Message == "unexpected property":
		return fmt.Sprintf("unknown field %.80q; the fields are listed in /openapi.json", field)
	case field == "body" && !strings.HasPrefix(detail.Message, "expected"):
		return fmt.Sprintf("the body is not valid JSON: %.200s", detail.Message)
	default:
		return fmt.Sprintf("%.80s: %.200s", field, detail.Message)
	}
}

// errorPresenter turns errors into what the caller is told.
type errorPresenter struct {
	logger *slog.Logger
	ledger *capacity.Ledger
}

// present turns any error into what the caller is told. An unforeseen one may
// name the host's files, so only an admin sees it, and the log.
func (p errorPresenter) present(ctx context.Context, err error) *Failure {
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	code := core.CodeOf(err)
	switch {
	case code != core.CodeInternal:
		failure := newFailure(code, err.Error())
		if required, ok := errors.AsType[*profile.RequiredError](err); ok {
			failure.Cause = string(required.Cause)
			failure.Screenshot = screenshotRoute(required.Profile, required.HasScreenshot)
		}
		if mismatch, ok := errors.AsType[*drive.MismatchError](err); ok {
			failure.FieldValue = mismatch.Value
		}
		return failure
	case errors.Is(err, syscall.ENOSPC):
		return newFailure(core.CodeHostDiskFull, "the host's disk is full; free some space there")
	case ctx.Err() != nil:
		return newFailure(core.CodeInvalid, "the request was cancelled")
	}
	reference := core.NewID("error")
	p.logger.Error("a request failed", "reference", reference, "error", err)
	// A mount, a VMM or the database may report a full disk as another error.
	if full := p.ledger.RoomOnDisk(0); core.CodeOf(full) == core.CodeHostDiskFull {
		return newFailure(core.CodeHostDiskFull, fmt.Sprintf(
			"%v. That is the likely cause of what the server's log has under %s", full, reference))
	}
	if exchangeOf(ctx).key.Admin {
		return newFailure(code, err.Error())
	}
	return newFailure(code, "the server failed; its log has the cause under "+reference)
}

func (p errorPresenter) writeError(w http.ResponseWriter, r *http.Request, err error) {
	failure := p.present(r.Context(), err)
	for name, values := range failure.GetHeaders() {
		w.Header()[name] = values
	}
	_ = writeJSON(w, failure.GetStatus(), failure) // the caller has left
}

// hangUp closes a WebSocket with the reason, if there is one. Playwright and others print it.
func (p errorPresenter) hangUp(ctx context.Context, socket *websocket.Conn, reason error) {
	const maxReasonBytes = 123
	status, text := websocket.StatusNormalClosure, ""
	if reason != nil {
		status, text = websocket.StatusGoingAway, p.present(ctx, reason).Message
	}
	_ = socket.Close(status, strings.ToValidUTF8(text[:min(len(text), maxReasonBytes)], "")) // the caller has left
}
