package gateway

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"cubby/internal/core"
)

// contactsHeader starts a file of version 1, which is in the clear.
const contactsHeader = "cubby contacts 1\n"

func contactsIn(dir string) []string {
	return (&Gateway{contacts: newContacts(dir, stateKey)}).Contacts()
}

func TestContactsOutlastTheGatewayAndAreBounded(t *testing.T) {
	dir := t.TempDir()
	if err := (&Network{key: stateKey}).WriteContacts(dir, []string{"inherited.example"}); err != nil {
		t.Fatal(err)
	}
	first := newContacts(dir, stateKey)
	for _, host := range []string{"a.example", "inherited.example", "b.example", "a.example"} {
		first.add(host)
	}
	if got := fmt.Sprint(contactsIn(dir)); got != "[inherited.example a.example b.example]" {
		t.Errorf("got %s", got)
	}
	second := newContacts(dir, stateKey)
	for i := range maxContacts + 10 {
		second.add(fmt.Sprint(i, ".example"))
	}
	if got := contactsIn(dir); len(got) != maxContacts+1 || got[maxContacts] != core.UnknownHosts {
		t.Errorf("got %d, ending in %q", len(got), got[len(got)-1])
	}
}

// FuzzContactsFile cuts the file anywhere. A line that is torn must not pass for another host, or for none.
func FuzzContactsFile(f *testing.F) {
	for _, cut := range []uint{0, 5, 17, 20, 33, 40} {
		f.Add(cut, "")
	}
	f.Add(uint(0), "\x00junk\n")
	f.Fuzz(func(t *testing.T, cut uint, junk string) {
		const whole = contactsHeader + "shop.example.com\nb.example\n"
		dir, content := t.TempDir(), whole[:cut%uint(len(whole))]
		if err := os.WriteFile(filepath.Join(dir, ContactsFile), []byte(content+junk), 0o600); err != nil {
			t.Fatal(err)
		}
		newContacts(dir, stateKey).add("new.example")
		got := contactsIn(dir)
		torn := junk == "" && (content == "" || content[len(content)-1] != '\n')
		if !slices.Contains(got, "new.example") || (torn && (!slices.Contains(got, core.UnknownHosts) || slices.Contains(got, "shop.example.co"))) {
			t.Errorf("%q gives %q", content+junk, got)
		}
	})
}

func TestAHostIsFoundHoweverItIsTyped(t *testing.T) {
	for typed, want := range map[string]string{
		" Shop.Example. ": "shop.example", "https://user:pw@shop.example:8443/a?b": "shop.example", "shop.example:443": "shop.example", "*.shop.example": "shop.example",
		"bücher.example": "xn--bcher-kva.example", "::ffff:192.0.2.1": "192.0.2.1", "http://[2001:db8::1]/": "2001:db8::1", "a b": "", "https://": "",
	} {
		if got, err := CanonicalHost(typed); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v", typed, got, err)
		}
	}
}
