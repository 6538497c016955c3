package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"

	"github.com/danielgtaylor/huma/v2"

	"cubby/client"
	"cubby/internal/browser/drive"
	"cubby/internal/profile"
	"cubby/internal/sandbox"
)

const (
	retryAfterSeconds = "2"
	maxProblemsShown  = 5
)

var statuses = map[sandbox.Code]int{
	sandbox.CodeInvalid:              http.StatusBadRequest,
	sandbox.CodeReasonRequired:       http.StatusBadRequest,
	sandbox.CodeUnauthorized:         http.StatusUnauthorized,
	sandbox.CodeForbidden:            http.StatusForbidden,
	sandbox.CodeNotFound:             http.StatusNotFound,
	sandbox.CodeTemplateNotFound:     http.StatusNotFound,
	sandbox.CodeSnapshotNotFound:     http.StatusNotFound,
	sandbox.CodeVolumeNotFound:       http.StatusNotFound,
	sandbox.CodeSecretNotFound:       http.StatusNotFound,
	sandbox.CodeProfileNotFound:      http.StatusNotFound,
	sandbox.CodeLoginRequired:        http.StatusConflict,
	sandbox.CodeProfileBusy:          http.StatusConflict,
	sandbox.CodeSiteUnavailable:      http.StatusBadGateway,
	sandbox.CodeFileNotFound:         http.StatusNotFound,
	sandbox.CodeCommandNotFound:      http.StatusNotFound,
	sandbox.CodeDownloadNotFound:     http.StatusNotFound,
	sandbox.CodeTabNotFound:          http.StatusNotFound,
	sandbox.CodeElementNotFound:      http.StatusNotFound,
	sandbox.CodeFieldMismatch:        http.StatusConflict,
	sandbox.CodePageFailed:           http.StatusConflict,
	sandbox.CodeTakenOver:            http.StatusConflict,
	sandbox.CodeRecordingNotFound:    http.StatusNotFound,
	sandbox.CodePortClosed:           http.StatusConflict,
	sandbox.CodeOutcomeUnknown:       http.StatusConflict,
	sandbox.CodeNotImplemented:       http.StatusNotImplemented,
	sandbox.CodeMethodNotAllowed:     http.StatusMethodNotAllowed,
	sandbox.CodeConflict:             http.StatusConflict,
	sandbox.CodeSandboxEnded:         http.StatusConflict,
	sandbox.CodeSnapshotDamaged:      http.StatusConflict,
	sandbox.CodeIsolationUnavailable: http.StatusConflict,
	sandbox.CodeTooLarge:             http.StatusRequestEntityTooLarge,
	sandbox.CodeQuotaExceeded:        http.StatusTooManyRequests,
	sandbox.CodeHostBusy:             http.StatusTooManyRequests,
	sandbox.CodeGuestBusy:            http.StatusTooManyRequests,
	sandbox.CodeInternal:             http.StatusInternalServerError,
	sandbox.CodeBuildFailed:          http.StatusInternalServerError,
	sandbox.CodeGuestFailed:          http.StatusBadGateway,
	sandbox.CodeNotReady:             http.StatusServiceUnavailable,
	sandbox.CodeGuestDiskFull:        http.StatusInsufficientStorage,
	sandbox.CodeHostDiskFull:         http.StatusInsufficientStorage,
}

// Failure is an error as the API sends it.
type Failure struct {
	client.ErrorBody
}

func newFailure(code sandbox.Code, message string) *Failure {
	// These two may quote anything, and may come after a command has started.
	if code == sandbox.CodeInternal || code == sandbox.CodeGuestFailed {
		message = misleadingWords.Replace(message)
	}
	return &Failure{client.ErrorBody{Message: message, Code: string(code)}}
}

func (f *Failure) Error() string { return f.Message }

// GetStatus implements huma.StatusError.
func (f *Failure) GetStatus() int { return statuses[sandbox.Code(f.Code)] }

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
		} else if ours, ok := errors.AsType[*sandbox.Error](err); ok {
			return newFailure(ours.Code, ours.Message)
		} else if err != nil {
			problems = append(problems, err.Error())
		}
	}
	if len(problems) > 0 {
		message = strings.Join(problems[:min(len(problems), maxProblemsShown)], "; ")
	}
	if status == http.StatusRequestEntityTooLarge {
		return newFailure(sandbox.CodeTooLarge, message+"; put large data in a file")
	}
	return newFailure(sandbox.CodeInvalid, message)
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

// present turns any error into what the caller is told. An unforeseen one may
// name the host's files, so only an admin sees it, and the log.
func (s *server) present(ctx context.Context, err error) *Failure {
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	code := sandbox.CodeOf(err)
	switch {
	case code != sandbox.CodeInternal:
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
		return newFailure(sandbox.CodeHostDiskFull, "the host's disk is full; free some space there")
	case ctx.Err() != nil:
		return newFailure(sandbox.CodeInvalid, "the request was cancelled")
	}
	reference := sandbox.NewID("error")
	s.Logger.Error("a request failed", "reference", reference, "error", err)
	// A mount, a VMM or the database may have other words for it.
	if full := s.Ledger.RoomOnDisk(0); sandbox.CodeOf(full) == sandbox.CodeHostDiskFull {
		return newFailure(sandbox.CodeHostDiskFull, fmt.Sprintf("%v. That is the likely cause of what the server's log has under %s", full, reference))
	}
	if exchangeOf(ctx).key.Admin {
		return newFailure(code, err.Error())
	}
	return newFailure(code, "the server failed; its log has the cause under "+reference)
}

func (s *server) writeError(w http.ResponseWriter, r *http.Request, err error) {
	failure := s.present(r.Context(), err)
	for name, values := range failure.GetHeaders() {
		w.Header()[name] = values
	}
	_ = writeJSON(w, failure.GetStatus(), failure) // the caller has left
}
