package profile

import (
	"context"
	"fmt"
	"testing"

	"cubby/internal/core"
)

func TestALoginIsResolvedOnlyWhenItWorks(t *testing.T) {
	for name, test := range map[string]struct {
		profile core.Profile
		current core.Login
		want    string
	}{
		"logged out": {core.Profile{LoginID: "l"}, core.Login{ID: "l", LoggedOut: true}, "[true]"},
		"logged in":  {core.Profile{LoginID: "l"}, core.Login{ID: "l"}, "[false]"},
		"reset":      {core.Profile{}, core.Login{}, "[]"},
		"revoked":    {core.Profile{LoginID: "l", Revoked: true}, core.Login{ID: "l"}, "[]"},
	} {
		var alerts []bool
		s := &services{alert: func(_ context.Context, _ core.Profile, required bool) error {
			alerts = append(alerts, required)
			return nil
		}}
		if err := s.alertAbout(t.Context(), test.profile, test.current); err != nil || fmt.Sprint(alerts) != test.want {
			t.Errorf("%s: got %v and %v, want %s", name, alerts, err, test.want)
		}
	}
}
