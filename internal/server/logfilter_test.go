package server

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"cubby/internal/core"
)

func TestTheLogQuotesNoGuestOrPage(t *testing.T) {
	err := errors.Join(
		core.Errorf(core.CodeHostDiskFull, "the disk is full"),
		fmt.Errorf("freeze: %w", core.Errorf(core.CodeGuestFailed, "in the sandbox: COOKIE")),
		core.Errorf(core.CodeSiteUnavailable, "COOKIE.evil.test is down"),
	)
	for _, format := range []string{"text", "json"} {
		var log strings.Builder
		must((&Settings{LogLevel: "info", LogFormat: format}).logger(&log)).Error("could not save", "error", err)
		if got := log.String(); !strings.Contains(got, `"the disk is full\nfreeze: guest_failed\nsite_unavailable"`) {
			t.Errorf("got %s", got)
		}
	}
}
