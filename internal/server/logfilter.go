package server

import (
	"log/slog"
	"slices"
	"strings"

	"cubby/internal/core"
)

// hostCodes are the codes of errors about the host or its records, whose messages the server writes itself.
// The message of any other error may quote a guest or a page.
var hostCodes = []core.Code{
	core.CodeInternal, core.CodeNotReady, core.CodeHostBusy, core.CodeHostDiskFull, core.CodeQuotaExceeded,
	core.CodeIsolationUnavailable, core.CodeSnapshotDamaged, core.CodeTemplateNotFound, core.CodeSnapshotNotFound,
	core.CodeVolumeNotFound, core.CodeSecretNotFound, core.CodeProfileNotFound, core.CodeProfileBusy,
}

// withoutGuestText keeps what guests and pages say out of the server's log, which is not encrypted.
// It replaces the message of an error that may quote them with the error's code, and keeps the wrapping steps.
func withoutGuestText(_ []string, attr slog.Attr) slog.Attr {
	if attr.Value.Kind() != slog.KindAny {
		return attr
	}
	err, isError := attr.Value.Any().(error)
	if !isError {
		return attr
	}
	quoting := quotingErrors(err)
	// Longest first, since one message may be a part of another.
	slices.SortFunc(quoting, func(a, b *core.Error) int { return len(b.Message) - len(a.Message) })
	var replacements []string
	for _, each := range quoting {
		replacements = append(replacements, each.Message, string(each.Code))
	}
	return slog.String(attr.Key, strings.NewReplacer(replacements...).Replace(err.Error()))
}

// quotingErrors returns the errors in err's tree that may quote a guest or a page.
func quotingErrors(err error) (found []*core.Error) {
	switch err := err.(type) { //nolint:errorlint // errors.As would stop at the first
	case *core.Error:
		if err.Message != "" && !slices.Contains(hostCodes, err.Code) {
			found = append(found, err)
		}
	case interface{ Unwrap() error }:
		found = quotingErrors(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, each := range err.Unwrap() {
			found = append(found, quotingErrors(each)...)
		}
	}
	return found
}
