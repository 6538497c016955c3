package profile

import (
	"regexp"
	"testing"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
)

func TestAScrambledCookieKeepsItsFormAndLosesItsToken(t *testing.T) {
	const form = `v[0-9]%7C[0-9a-f]{32}\.[A-Za-z0-9_-]{20}==`
	hasForm := regexp.MustCompile(`^[a-z]` + form[1:] + `$`).MatchString
	rapid.Check(t, func(t *rapid.T) {
		token := rapid.StringMatching(form).Draw(t, "token")
		if got := scrambled(token); got == token || !hasForm(got) {
			t.Fatalf("%q became %q", token, got)
		}
	})
	if got := scrambled("true"); got != "true" {
		t.Errorf("a flag became %q", got)
	}
}
