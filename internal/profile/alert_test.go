package profile

import (
	"context"
	"fmt"
	"testing"

	"cubby/internal/sandbox"
)

func TestALoginIsResolvedOnlyWhenItWorks(t *testing.T) {
	for name, test := range map[string]struct {
		profile sandbox.Profile
		current sandbox.Login
		want    string
	}{
		"logged out": {sandbox.Profile{LoginID: "l"}, sandbox.Login{ID: "l", Dead: true}, "[true]"},
		"logged in":  {sandbox.Profile{LoginID: "l"}, sandbox.Login{ID: "l"}, "[false]"},
		"reset":      {sandbox.Profile{}, sandbox.Login{}, "[]"},
		"revoked":    {sandbox.Profile{LoginID: "l", Revoked: true}, sandbox.Login{ID: "l"}, "[]"},
	} {
		var alerts []bool
		m := &Manager{Config: Config{Alert: func(_ context.Context, _ sandbox.Profile, required bool) error {
			alerts = append(alerts, required)
			return nil
		}}}
		if err := m.alertAbout(t.Context(), test.profile, test.current); err != nil || fmt.Sprint(alerts) != test.want {
			t.Errorf("%s: got %v and %v, want %s", name, alerts, err, test.want)
		}
	}
}
