package core

import (
	"errors"
	"fmt"
	"syscall"
)

// Code is the stable name of a kind of failure. Clients see it, so a name never changes.
type Code string

// The kinds of failure.
const (
	CodeInvalid              Code = "invalid_request"
	CodeReasonRequired       Code = "reason_required"
	CodeUnauthorized         Code = "unauthorized"
	CodeForbidden            Code = "forbidden"
	CodeNotFound             Code = "not_found"
	CodeTemplateNotFound     Code = "template_not_found"
	CodeSnapshotNotFound     Code = "snapshot_not_found"
	CodeVolumeNotFound       Code = "volume_not_found"
	CodeSecretNotFound       Code = "secret_not_found"
	CodeProfileNotFound      Code = "profile_not_found"
	CodeLoginRequired        Code = "login_required"
	CodeSiteUnavailable      Code = "site_unavailable"
	CodeProfileBusy          Code = "profile_busy"
	CodeFileNotFound         Code = "file_not_found"
	CodeCommandNotFound      Code = "command_not_found"
	CodeDownloadNotFound     Code = "download_not_found"
	CodeTabNotFound          Code = "tab_not_found"
	CodeElementNotFound      Code = "element_not_found"
	CodePageFailed           Code = "page_failed"
	CodeFieldMismatch        Code = "field_mismatch"
	CodeTakenOver            Code = "taken_over"
	CodeRecordingNotFound    Code = "recording_not_found"
	CodePortClosed           Code = "port_closed"
	CodeOutcomeUnknown       Code = "outcome_unknown"
	CodeNotImplemented       Code = "not_implemented"
	CodeMethodNotAllowed     Code = "method_not_allowed"
	CodeConflict             Code = "conflict"
	CodeSandboxEnded         Code = "sandbox_ended"
	CodeIsolationUnavailable Code = "isolation_unavailable"
	CodeTooLarge             Code = "too_large"
	CodeQuotaExceeded        Code = "quota_exceeded"
	CodeHostBusy             Code = "host_busy"
	CodeGuestBusy            Code = "guest_busy"
	CodeGuestDiskFull        Code = "guest_disk_full"
	CodeHostDiskFull         Code = "host_disk_full"
	CodeGuestFailed          Code = "guest_failed"
	CodeBuildFailed          Code = "build_failed"
	CodeSnapshotDamaged      Code = "snapshot_damaged"
	CodeNotReady             Code = "not_ready"
	CodeInternal             Code = "internal"
)

// Error is a failure whose message is fit to show a user: the cause, and what to do.
type Error struct {
	Code    Code   `json:"Code"`
	Message string `json:"Message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an *Error.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// CodeOf returns the code of the first *Error in err's chain, or CodeInternal.
func CodeOf(err error) Code {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Code
	}
	return CodeInternal
}

// Explain returns an error's text for a sandbox's owner.
// An internal error may name the host's files, so its text is left to the log.
func Explain(err error) string {
	switch {
	case CodeOf(err) != CodeInternal:
		return err.Error()
	case errors.Is(err, syscall.ENOSPC):
		return "the host's disk is full"
	default:
		return "the server failed, and its log has the cause"
	}
}
