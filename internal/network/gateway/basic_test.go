package gateway

import (
	"testing"

	"cubby/internal/network/gateway/web"
)

func TestAnHTTPLoginIsForOneOrigin(t *testing.T) {
	policy := Policy{}.WithBasicLogin(&web.BasicLogin{Origin: "https://files.example"})
	for _, test := range []struct {
		host          string
		port          uint16
		overTLS, want bool
	}{
		{"files.example", 443, true, true},
		{"files.example", 443, false, false},
		{"files.example", 80, false, false},
		{"files.example", 8443, true, false},
		{"below.files.example", 443, true, false},
	} {
		if got := policy.basicLoginFor(targetOf(test.host, test.port), test.overTLS) != nil; got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}
