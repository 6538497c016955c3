package gateway

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cubby/internal/core"
)

func TestPolicyJudgesConnections(t *testing.T) {
	listed := must(parseLists(
		[]string{"shop.example", "*.cdn.example", "api.example:8443", "203.0.113.0/24", "198.51.100.7:22"},
		[]string{"ads.cdn.example", "shop.example:80", "203.0.113.9"}))
	open := publicInternet("*.ads.example", "mail.example:25", "192.0.2.0/24")
	for _, c := range []struct {
		policy Policy
		host   string
		port   uint16
		want   bool
	}{
		{listed, "shop.example", 443, true},
		{listed, "shop.example", 80, false},
		{listed, "shop.example", 8443, false},
		{listed, "shop.example", 0, false},
		{listed, "www.shop.example", 443, false},
		{listed, "myshop.example", 443, false},
		{listed, "shop.example.evil.example", 443, false},
		{listed, "a.cdn.example", 80, true},
		{listed, "a.b.cdn.example", 443, true},
		{listed, "cdn.example", 443, false},
		{listed, "evilcdn.example", 443, false},
		{listed, "ads.cdn.example", 443, false},
		{listed, "api.example", 8443, true},
		{listed, "api.example", 443, false},
		{listed, "203.0.113.255", 443, true},
		{listed, "203.0.113.255", 22, false},
		{listed, "203.0.113.9", 443, false},
		{listed, "203.0.114.0", 443, false},
		{listed, "198.51.100.7", 22, true},
		{open, "shop.example", 5432, true},
		{open, "x.ads.example", 5432, false},
		{open, "mail.example", 25, false},
		{open, "mail.example", 587, true},
		{open, "192.0.2.1", 9, false},
		{open, "64:ff9b::192.0.2.1", 9, false},
		{only(), "shop.example", 443, false},
		{Policy{}, "shop.example", 443, false},
	} {
		if got := c.policy.judge(targetOf(c.host, c.port)); got.allowed != c.want || got.reason == "" {
			t.Errorf("%s:%d: got %+v, want allowed=%v", c.host, c.port, got, c.want)
		}
	}
}

// The alphabet is small, so that generated names often meet.
var (
	anyName = rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "ab"}), 1, 3).Draw(t, "labels"), ".") + ".example"
	})
	somePorts = []uint16{80, 443, 8443, 9}
	anyEntry  = rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "*."}).Draw(t, "wildcard") + anyName.Draw(t, "name") +
			rapid.SampledFrom([]string{"", ":80", ":443", ":8443"}).Draw(t, "port")
	})
	anyList = rapid.SliceOfN(anyEntry, 0, 6)
)

// spellings lists every entry that covers name, less the port.
func spellings(name string) []string {
	all := []string{name}
	for labels := strings.Split(name, "."); len(labels) > 1; labels = labels[1:] {
		all = append(all, "*."+strings.Join(labels[1:], "."))
	}
	return all
}

func TestMatcherAgreesWithListingEverySpelling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		allowList, denyList := anyList.Draw(t, "allow"), anyList.Draw(t, "deny")
		if rapid.Bool().Draw(t, "no allow list") {
			allowList = nil
		}
		policy, name := must(parseLists(allowList, denyList)), anyName.Draw(t, "name")
		reachable := false
		for _, port := range somePorts {
			allowed, denied := allowList == nil, false
			for _, host := range spellings(name) {
				withPort := fmt.Sprintf("%s:%d", host, port)
				allowed = allowed || slices.Contains(allowList, withPort) || (port == 80 || port == 443) && slices.Contains(allowList, host)
				denied = denied || slices.Contains(denyList, withPort) || slices.Contains(denyList, host)
			}
			if got := policy.judge(target{name: name, port: port}); got.allowed != (allowed && !denied) || got.reason == "" {
				t.Fatalf("port %d: got %+v", port, got)
			}
			reachable = reachable || allowed && !denied
		}
		if got := policy.judgeLookup(name); got.allowed != reachable || got.reason == "" {
			t.Fatalf("lookup: got %+v, but reachable=%v", got, reachable)
		}
	})
}

func TestNameEntriesNeverAllowABareAddress(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		to := target{addr: anyIPv4.Draw(t, "address"), port: rapid.SampledFrom(somePorts).Draw(t, "port")}
		if got := only(anyList.Draw(t, "allow")...).judge(to); got.allowed {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestAllowsTakesHostsAsPeopleWriteThem(t *testing.T) {
	policy := only("shop.example", "bücher.example", "192.0.2.1", "[2001:db8::1]").Within("tenant", publicInternet("shop.example:80"))
	for host, want := range map[string]bool{
		"Shop.Example.": true, "bücher.example": true, "::ffff:192.0.2.1": true, "[2001:db8::1]": true, "other.example": false, "": false,
	} {
		if policy.Allows(host, 443) != want {
			t.Errorf("%q: want %v", host, want)
		}
	}
	if reporting := must(ParsePolicy(core.Network{Allow: []string{}, ReportOnly: true})); policy.Allows("shop.example", 80) || !reporting.Allows("shop.example", 80) {
		t.Error("a denial or a report is misjudged")
	}
}
