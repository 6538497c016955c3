package client

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Values of [Error.Code]. A newer server may send others.
const (
	CodeInvalidRequest       = "invalid_request"
	CodeReasonRequired       = "reason_required"
	CodeUnauthorized         = "unauthorized"
	CodeForbidden            = "forbidden"
	CodeNotFound             = "not_found"
	CodeTemplateNotFound     = "template_not_found"
	CodeSnapshotNotFound     = "snapshot_not_found"
	CodeVolumeNotFound       = "volume_not_found"
	CodeSecretNotFound       = "secret_not_found"
	CodeProfileNotFound      = "profile_not_found"
	CodeLoginRequired        = "login_required"
	CodeSiteUnavailable      = "site_unavailable"
	CodeProfileBusy          = "profile_busy"
	CodeFileNotFound         = "file_not_found"
	CodeCommandNotFound      = "command_not_found"
	CodeDownloadNotFound     = "download_not_found"
	CodeTabNotFound          = "tab_not_found"
	CodeElementNotFound      = "element_not_found"
	CodePageFailed           = "page_failed"
	CodeFieldMismatch        = "field_mismatch"
	CodeTakenOver            = "taken_over"
	CodeRecordingNotFound    = "recording_not_found"
	CodePortClosed           = "port_closed"
	CodeOutcomeUnknown       = "outcome_unknown"
	CodeNotImplemented       = "not_implemented"
	CodeMethodNotAllowed     = "method_not_allowed"
	CodeSandboxEnded         = "sandbox_ended"
	CodeConflict             = "conflict"
	CodeIsolationUnavailable = "isolation_unavailable"
	CodeTooLarge             = "too_large"
	CodeQuotaExceeded        = "quota_exceeded"
	CodeHostBusy             = "host_busy"
	CodeGuestBusy            = "guest_busy"
	CodeGuestDiskFull        = "guest_disk_full"
	CodeHostDiskFull         = "host_disk_full"
	CodeGuestFailed          = "guest_failed"
	CodeBuildFailed          = "build_failed"
	CodeSnapshotDamaged      = "snapshot_damaged"
	CodeNotReady             = "not_ready"
	CodeInternal             = "internal"
)

// The failures that most callers must tell apart, with [errors.Is]. An error matches at most one of them.
var (
	// ErrUnreachable is a request that got no answer: the server is down, or is not at that URL, or the connection broke.
	ErrUnreachable = errors.New("no answer from the server")
	// ErrStreamCut is a stream, a download or an answer that stopped before its end.
	ErrStreamCut = errors.New("the connection to the server was cut")
	// ErrUnauthorized is an [*Error] for a key that is missing, wrong or revoked.
	ErrUnauthorized = errors.New("the API key was refused")
	// ErrSandboxGone is an [*Error] for a sandbox that has ended, or never existed.
	ErrSandboxGone = errors.New("the sandbox is gone")
	// ErrBusy is an [*Error] from a server that has no room, or is starting or stopping. See [Error.RetryAfter].
	ErrBusy = errors.New("the server is busy")
)

func (c *Client) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	advice := "check that `cubby serve` is running there, and that the URL (CUBBY_API) is right"
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		advice = "check the URL, and if the server has a private certificate authority, name its file in CUBBY_API_CA"
	}
	return fmt.Errorf("%w at %s: %w; %s", ErrUnreachable, c.baseURL, err, advice)
}

// Error is a failure reported by the server.
type Error struct {
	// Status is the HTTP status, or zero if the failure came in the middle of a stream.
	Status int
	// Code is a stable name for the kind of failure. It is empty if the response came from a proxy, not from Cubby.
	Code string
	// Message gives the cause, and what to do.
	Message string
	// RetryAfter is how long the server asked the caller to wait, if it did.
	RetryAfter time.Duration
	// Cause, with [CodeLoginRequired], is a stable name for the reason. See [Profile.Cause].
	Cause string
	// Screenshot, with [CodeLoginRequired], is the route of a screenshot of the failure, if there is one.
	// See [Client.ProfileScreenshot].
	Screenshot string
	// FieldValue, with [CodeFieldMismatch], is what the field shows, unless it is a password field.
	FieldValue string

	// replayed marks the stored response to an earlier attempt, which no retry can change.
	replayed bool
	// inSandbox is set if the route named a sandbox. On such a route CodeNotFound always means the sandbox, because
	// every other missing resource has its own code.
	inSandbox bool
}

func (e *Error) Error() string {
	if e.Is(ErrSandboxGone) {
		return e.Message + " (create another; if this one expired, give the next a longer TTL)"
	}
	return e.Message
}

// Is matches [ErrUnauthorized], [ErrSandboxGone] and [ErrBusy].
func (e *Error) Is(target error) bool {
	switch {
	case e.Code == CodeUnauthorized:
		return target == ErrUnauthorized
	case e.Code == CodeSandboxEnded, e.Code == CodeNotFound && e.inSandbox:
		return target == ErrSandboxGone
	case e.Code == CodeNotReady, e.Status == http.StatusTooManyRequests, e.Status == http.StatusServiceUnavailable:
		return target == ErrBusy
	}
	return false
}

// ErrorCode returns the code of the first [*Error] in err's chain, or "".
func ErrorCode(err error) string {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return ""
}

func (c *Client) responseError(resp *http.Response) *Error {
	var body ErrorBody
	if json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&body) != nil || body.Message == "" {
		body = ErrorBody{Message: fmt.Sprintf("%s answered %d %s; check that it is a Cubby server",
			c.baseURL, resp.StatusCode, http.StatusText(resp.StatusCode))}
	}
	refusal := c.bodyError(body)
	refusal.Status, refusal.replayed = resp.StatusCode, resp.Header.Get("Idempotent-Replayed") == "true"
	refusal.inSandbox = resp.Request != nil && strings.Contains(resp.Request.URL.Path, "/v1/sandboxes/")
	if seconds, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 31); err == nil {
		refusal.RetryAfter = time.Duration(seconds) * time.Second
	}
	return refusal
}

func (c *Client) bodyError(body ErrorBody) *Error {
	// A proxy may echo the request, and so the key. Masking a very short key would only garble ordinary words.
	if len(c.key) >= 8 {
		body.Message = strings.ReplaceAll(body.Message, c.key, "[API key]")
	}
	return &Error{
		Code: body.Code, Message: body.Message, Cause: body.Cause, Screenshot: body.Screenshot, FieldValue: body.FieldValue,
	}
}
