package server

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"cubby/internal/sandbox"
)

func TestTheLogQuotesNoGuestOrPage(t *testing.T) {
	err := errors.Join(
		sandbox.Errorf(sandbox.CodeHostDiskFull, "the disk is full"),
		fmt.Errorf("freeze: %w", sandbox.Errorf(sandbox.CodeGuestFailed, "in the sandbox: COOKIE")),
		sandbox.Errorf(sandbox.CodeSiteUnavailable, "COOKIE.evil.test is down"),
	)
	for _, format := range []string{"text", "json"} {
		var log strings.Builder
		must((&Settings{LogLevel: "info", LogFormat: format}).logger(&log)).Error("could not save", "error", err)
		if got := log.String(); !strings.Contains(got, `"the disk is full\nfreeze: guest_failed\nsite_unavailable"`) {
			t.Errorf("got %s", got)
		}
	}
}
