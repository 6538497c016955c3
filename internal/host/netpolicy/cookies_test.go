package netpolicy

import (
	"fmt"
	"testing"

	"cubby/internal/browser/cookies"
	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
)

func TestASandboxIsGivenOnlyTheCookiesOfItsAllowList(t *testing.T) {
	var export cookies.File
	for _, domain := range []string{".bank.test", "www.shop.test", "203.0.113.7"} {
		export.State.Cookies = append(export.State.Cookies, webstate.Cookie{Name: "s", Value: "v", Domain: domain})
	}
	const all, refused = "[.bank.test www.shop.test 203.0.113.7]", "refused"
	for _, c := range []struct {
		policy core.Network
		want   string
	}{
		{core.Network{}, all},
		{core.Network{Open: true}, all},
		{core.Network{Allow: []string{}, ReportOnly: true}, all},
		{core.Network{Allow: []string{"*.shop.test"}}, "[www.shop.test]"},
		{core.Network{Allow: []string{"my.bank.test:8443"}}, "[.bank.test]"},
		{core.Network{Allow: []string{"203.0.113.0/24"}}, "[203.0.113.7]"},
		{core.Network{Allow: []string{"mail.test"}}, refused},
		{core.Network{Allow: []string{}}, refused},
	} {
		file, err := withinAllowList(export, c.policy)
		var domains []string
		for _, cookie := range file.State.Cookies {
			domains = append(domains, cookie.Domain)
		}
		got := fmt.Sprint(domains)
		if core.CodeOf(err) == core.CodeInvalid {
			got = refused
		}
		if got != c.want {
			t.Errorf("%+v: got %s and %v, want %s", c.policy, got, err, c.want)
		}
	}
}
