package login

import (
	"testing"

	"cubby/internal/guest/proto/webstate"
)

func TestOnlyAChangedTokenReloadsAPage(t *testing.T) {
	const old, renewed = "a1b2c3d4e5f6a7b8c9d0e1f2", "f2e1d0c9b8a7f6e5d4c3b2a1"
	storing := func(value string) webstate.Origin {
		return webstate.Origin{LocalStorage: []webstate.Item{{Name: "state", Value: value}}}
	}
	for _, test := range []struct {
		before, after string
		want          bool
	}{
		{`{"token":"` + old + `"}`, `{"token":"` + renewed + `"}`, true},
		{`{"token":"` + old + `","seen":1}`, `{"token":"` + old + `","seen":2}`, false},
		{`{"opened":1798761600000}`, `{"opened":1798765200000}`, false},
		{"a-long-name-of-a-colour-theme", "dark", false},
	} {
		if hasNewToken(storing(test.before), storing(test.after)) != test.want {
			t.Errorf("%s to %s: want %t", test.before, test.after, test.want)
		}
	}
}
