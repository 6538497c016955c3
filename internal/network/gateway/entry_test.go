package gateway

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"cubby/internal/core"
)

var typedEntries = map[string]string{
	"shop.example":                         "shop.example",
	"  Shop.Example.\t":                    "shop.example",
	"https://Shop.Example/login":           "shop.example",
	"HTTPS://shop.example:8443/":           "shop.example:8443",
	"wss://shop.example?x=1":               "shop.example",
	"shop.example/go?to=https://b.example": "shop.example",
	"shop.example/@me":                     "shop.example",
	"shop.example.:8443":                   "shop.example:8443",
	"https://*.cdn.example/*":              "*.cdn.example",
	"*.shop.co.uk":                         "*.shop.co.uk",
	"*.test":                               "*.test",
	"intranet":                             "intranet",
	"r3---sn_x.example":                    "r3---sn_x.example",
	"Bücher.example":                       "xn--bcher-kva.example",
	"*.faß.example":                        "*.xn--fa-hia.example",
	"例え。テスト":                               "xn--r8jz45g.xn--zckzah",
	"203.0.113.7":                          "203.0.113.7",
	"203.0.113.7/":                         "203.0.113.7",
	"http://203.0.113.7:8080/24":           "203.0.113.7:8080",
	"203.0.113.0/24":                       "203.0.113.0/24",
	"203.0.113.0/24:5432":                  "203.0.113.0/24:5432",
	"::ffff:203.0.113.7":                   "203.0.113.7",
	"::ffff:203.0.113.0/120":               "203.0.113.0/24",
	"2001:db8::1":                          "2001:db8::1",
	"https://[2001:db8::1]:8443/":          "[2001:db8::1]:8443",
	"2001:db8::/32":                        "2001:db8::/32",
	"a.example,b.example:81, c.example,":   "a.example b.example:81 c.example",
	"10.0.0.0/8,https://a.example/,b.test": "10.0.0.0/8 a.example b.test",
	"https://a.test/x,https://b.test/y":    "a.test b.test",
	"https://a.test/?x=1, b.test":          "a.test b.test",
}

var refusedEntries = []string{
	"", " , ", "*", "*.", "*.*.example", "a*.example", "shop.*", ".shop.example", "shop..example", "shop example",
	"*.com", "*.co.uk", "*.github.io", "*.ck", "*.рф", "*.203.0.113.7",
	"shop.example:", "shop.example:0", "shop.example:65536", "shop.example:https", "shop.example:-1", "shop.example:80:80", ":80",
	"ftp://shop.example", "https://", "https:/shop.example", "https://shop.example@evil.example", `https://evil.example\.shop.example`,
	"https://a.example/?next=x,evil.example", "https://a.example/x,evil.example", "a.example/?x,https://evil.example",
	"127.1", "0x7f000001", "2130706433", "010.0.0.1", "203.0.113.256", "203.0.113.7/24", "203.0.113.0/33", "fe80::1%eth0", "[::1",
	"sh\x00p.example", "\xff.example", strings.Repeat("a", 64) + ".example", strings.Repeat("a.", 127) + "example",
}

func textsOf(rules []rule) []string {
	var texts []string
	for _, r := range rules {
		texts = append(texts, r.text)
	}
	return texts
}

func TestEntriesAsPeopleTypeThem(t *testing.T) {
	for typed, want := range typedEntries {
		policy, err := parseLists([]string{typed}, nil)
		if got := strings.Join(textsOf(policy.own.allow), " "); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", typed, got, err, want)
		}
	}
}

func TestUnclearEntriesAreRefusedByName(t *testing.T) {
	for _, typed := range refusedEntries {
		policy, err := parseLists([]string{"shop.example", typed}, nil)
		if core.CodeOf(err) != core.CodeInvalid || !strings.Contains(err.Error(), strconv.Quote(typed)) {
			t.Errorf("%q: got %v, %v", typed, textsOf(policy.own.allow), err)
		}
	}
}

func TestBadDenyEntryYieldsAPolicyThatDenies(t *testing.T) {
	policy, err := parseLists(nil, []string{"a.example, b..example"})
	if err == nil || !strings.Contains(err.Error(), `deny entry "b..example"`) || policy.judgeLookup("shop.example").allowed {
		t.Errorf("got %+v, %v", policy, err)
	}
}

func TestAPublicSuffixCanBeDenied(t *testing.T) {
	if publicInternet("*.github.io").judgeLookup("someone.github.io").allowed {
		t.Error("the name is allowed")
	}
}

func TestListsAreBounded(t *testing.T) {
	_, err := parseLists(slices.Repeat([]string{"a.example,b.example"}, maxRules/2+1), nil)
	if core.CodeOf(err) != core.CodeInvalid {
		t.Errorf("got %v", err)
	}
}

func FuzzPolicyEntry(f *testing.F) {
	for typed := range typedEntries {
		f.Add(typed)
	}
	for _, typed := range refusedEntries {
		f.Add(typed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		policy, err := parseLists([]string{typed}, nil)
		if err != nil {
			if core.CodeOf(err) != core.CodeInvalid {
				t.Fatalf("got %v", err)
			}
			return
		}
		again, err := parseLists(textsOf(policy.own.allow), nil)
		if err != nil || len(policy.own.allow) == 0 || !slices.Equal(again.own.allow, policy.own.allow) {
			t.Fatalf("%+v reads back as %+v, %v", policy.own.allow, again.own.allow, err)
		}
		for _, r := range policy.own.allow {
			if isHostName(r.name) == r.prefix.IsValid() {
				t.Fatalf("%+v is not either a name or a prefix", r)
			}
		}
	})
}
