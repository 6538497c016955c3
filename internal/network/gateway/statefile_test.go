package gateway

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cubby/internal/core"
	"cubby/internal/sys/seal"
)

var stateKey = must(seal.Parse([]byte(strings.Repeat("k", 32))))

func expectNoFileHas(t *testing.T, dir, text string) {
	t.Helper()
	files := must(os.ReadDir(dir))
	if len(files) != 2 {
		t.Fatalf("found %v, want the names and the contacts", files)
	}
	for _, file := range files {
		if strings.Contains(string(must(os.ReadFile(filepath.Join(dir, file.Name())))), text) {
			t.Errorf("%s has %q in the clear", file.Name(), text)
		}
	}
}

func TestNamesAndContactsAreNotStoredInTheClear(t *testing.T) {
	dir := t.TempDir()
	names, contacts := openNames(dir, 8), newContacts(dir, stateKey)
	for _, name := range []string{"cookie1.evil.test", "cookie2.evil.test"} {
		addr := names.addressOf(name)
		contacts.add(name)
		expectName(t, openNames(dir, 8), addr, name)
	}
	expectNoFileHas(t, dir, "evil.test")
	otherKey := must(seal.Parse([]byte(strings.Repeat("l", 32))))
	if got := (&Gateway{contacts: newContacts(dir, otherKey)}).Contacts(); !slices.Equal(got, []string{core.UnknownHosts}) {
		t.Errorf("with another key, the contacts are %q", got)
	}
}

func TestFilesInTheClearAreSealedWhenAGatewayIsAttached(t *testing.T) {
	for torn, want := range map[string][]string{"": {"a.evil.test"}, "b.evil.te": {"a.evil.test", core.UnknownHosts}} {
		dir := stateDirWith(t, namesHeader+"240.0.0.1 a.evil.test\n")
		check(t, os.WriteFile(filepath.Join(dir, ContactsFile), []byte(contactsHeader+"a.evil.test\n"+torn), 0o600))
		g := newGuest(t).attach(startDNS(t).network(Config{Key: stateKey}), Policy{}, dir)
		expectNoFileHas(t, dir, "evil.te")
		expectName(t, g.names, standInAt(1), "a.evil.test")
		if got := g.Contacts(); !slices.Equal(got, want) {
			t.Errorf("the contacts are %q, want %q", got, want)
		}
	}
}

func TestAStateFileThatIsCutGivesOnlyWholeWrites(t *testing.T) {
	file := contactsFile(t.TempDir(), stateKey)
	rapid.Check(t, func(t *rapid.T) {
		writes := rapid.SliceOfN(rapid.SliceOfN(rapid.StringMatching(`[a-z.]{1,20}`), 1, 3), 1, 4).Draw(t, "writes")
		err := file.rewrite(writes[0])
		for _, lines := range writes[1:] {
			if err == nil {
				err = file.append(lines)
			}
		}
		content := must(os.ReadFile(file.path))
		content = content[:rapid.IntRange(0, len(content)).Draw(t, "size")]
		if err != nil || os.WriteFile(file.path, content, 0o600) != nil {
			t.Fatalf("could not write: %v", err)
		}
		wholeWrites := max(0, strings.Count(string(content), "\n")-1)
		got, err := file.read()
		if !slices.Equal(got, slices.Concat(writes[:wholeWrites]...)) || (err == nil) != strings.HasSuffix(string(content), "\n") {
			t.Fatalf("%q gives %q, %v", content, got, err)
		}
	})
}
