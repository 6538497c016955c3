package seal

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const secret = "0123456789abcdef0123456789abcdef"

func mustParse(t testing.TB, content string) Key {
	t.Helper()
	key, err := Parse([]byte(content))
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func TestAKeyFileAsEditorsSaveItIsTheSameKey(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(secret + "\r\n")
	if err != nil {
		t.Fatal(err)
	}
	want := mustParse(t, secret).ID()
	for _, content := range []string{secret + "\n", "\ufeff" + secret + "\r\n", "  " + secret + "\n\n", wide} {
		if got := mustParse(t, content).ID(); got != want {
			t.Errorf("%q is key %s, want %s", content, got, want)
		}
	}
	if mustParse(t, secret+"0").ID() == want {
		t.Error("another secret has the same id")
	}
}

func TestAWeakOrHugeKeyIsRefusedWithoutBeingQuoted(t *testing.T) {
	for _, content := range []string{"", "hunter2", "hunter2" + strings.Repeat(" ", 40), strings.Repeat("hunter2", 1000)} {
		if _, err := Parse([]byte(content)); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.20q gave %v", content, err)
		}
	}
}

func TestConcurrentCreatesAgree(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "key")
	ids := make([]string, 8)
	var creators sync.WaitGroup
	for i := range ids {
		creators.Go(func() {
			key, err := Create(path)
			if err != nil {
				t.Error(err)
				return
			}
			ids[i] = key.ID()
		})
	}
	creators.Wait()
	if strings.Join(ids, "") != strings.Repeat(ids[0], len(ids)) {
		t.Errorf("they got the keys %v", ids)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
}

func FuzzOpen(f *testing.F) {
	key := mustParse(f, secret)
	f.Add([]byte("a value"), 3)
	f.Add([]byte{}, 0)
	f.Fuzz(func(t *testing.T, value []byte, place int) {
		sealed := key.Seal("test", value)
		if opened, err := key.Open("test", sealed); err != nil || !bytes.Equal(opened, value) {
			t.Fatalf("got %q, %v", opened, err)
		}
		_, otherPurpose := key.Open("other", sealed)
		_, unsealed := key.Open("test", value)
		sealed[uint(place)%uint(len(sealed))] ^= 1
		if _, damaged := key.Open("test", sealed); damaged == nil || otherPurpose == nil || unsealed == nil {
			t.Errorf("damaged: %v, for another purpose: %v, never sealed: %v", damaged, otherPurpose, unsealed)
		}
		_, _ = Parse(value) // it must only not panic
	})
}
