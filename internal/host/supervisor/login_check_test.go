package supervisor

import (
	"strings"
	"testing"
	"time"

	"cubby/internal/core"
)

func TestWhatASandboxsEventsSayOfItsLogin(t *testing.T) {
	for events, want := range map[string]struct {
		since int64
		lost  bool
	}{
		"created paused resumed":                                      {0, false},
		"created hibernated woken login_renewed":                      {3, false},
		"created logged_out login_renewed":                            {2, true},
		"created logged_out login_renewed adopted hibernated woken":   {5, true},
		"created logged_out login_renewed logout_reported":            {3, false},
		"created crashed recovered login_renewed":                     {3, true},
		"created logged_out login_required reset login_renewed woken": {5, false},
	} {
		var list []core.Event
		for i, kind := range strings.Fields(events) {
			list = append(list, core.Event{Time: time.Unix(int64(i), 0), Type: core.EventType(kind)})
		}
		if got := historyOf(list); got.since.Unix() != want.since || got.lost != want.lost {
			t.Errorf("%s: got %d %t, want %v", events, got.since.Unix(), got.lost, want)
		}
	}
}
