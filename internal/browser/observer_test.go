package browser

import (
	"strings"
	"testing"
)

func TestOnlyWholePasswordsAreKept(t *testing.T) {
	var passwords []string
	for _, value := range []string{"a", "ann", "ann-wrong", "", "a", "ann", "ann-right", "ann-right!", strings.Repeat("x", maxPasswordLength+1)} {
		passwords = appendPassword(passwords, value)
	}
	if got := strings.Join(passwords, " "); got != "ann-wrong ann-right!" {
		t.Error(got)
	}
}
