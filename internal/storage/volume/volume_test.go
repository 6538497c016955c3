package volume

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(path, text string) error { return os.WriteFile(path, []byte(text), 0o600) }

func holding(text string, trusted bool) func(string) (bool, error) {
	return func(path string) (bool, error) { return trusted, put(path, text) }
}

func marked(t *testing.T) (Volume, int64) {
	v := Volume{filepath.Join(t.TempDir(), "volume")}
	check(t, errors.Join(v.Fill(holding("old", true)), v.BeginWriting(false)))
	stamp, err := v.Mark()
	check(t, err)
	return v, stamp
}

func TestAStampLastsUntilTheVolumeMayHaveChanged(t *testing.T) {
	inAnotherBoot := func(v Volume) error {
		path := filepath.Join(v.Dir, writerName)
		if _, err := os.Stat(path); err != nil {
			return nil //nolint:nilerr // it had no writer
		}
		return put(path, `{"version": 1, "boot": "another"}`)
	}
	for name, test := range map[string]struct {
		happen func(Volume) error
		same   bool
	}{
		"nothing":                 {func(Volume) error { return nil }, true},
		"another capture":         {func(v Volume) error { _, err := v.Mark(); return err }, true},
		"a stop, then a new boot": {func(v Volume) error { return errors.Join(v.EndWriting(), inAnotherBoot(v)) }, true},
		"a write":                 {func(v Volume) error { return put(v.Path(), "new") }, false},
		"a write and a capture": {func(v Volume) error {
			err := put(v.Path(), "new")
			_, markErr := v.Mark()
			return errors.Join(err, markErr)
		}, false},
		"a power cut":              {inAnotherBoot, false},
		"a power cut and a writer": {func(v Volume) error { return errors.Join(inAnotherBoot(v), v.BeginWriting(false)) }, false},
		"a power cut and an end":   {func(v Volume) error { return errors.Join(inAnotherBoot(v), v.EndWriting()) }, false},
		"a marker that is empty":   {func(v Volume) error { return put(filepath.Join(v.Dir, writerName), "") }, false},
		"a reset":                  {func(v Volume) error { return v.Fill(holding("old", true)) }, false},
		"growth":                   {func(v Volume) error { return v.Grow(1) }, false},
	} {
		v, before := marked(t)
		check(t, test.happen(v))
		if after, err := v.Stamp(); err != nil || (after == before) != test.same {
			t.Errorf("after %s the stamp %d is %d, %v", name, before, after, err)
		}
	}
}

func TestAFailedFillLeavesTheOldContent(t *testing.T) {
	v, _ := marked(t)
	failure := errors.New("no room")
	err := v.Fill(func(path string) (bool, error) { return true, errors.Join(put(path, "half"), failure) })
	content, readErr := os.ReadFile(v.Path())
	drafts, globErr := filepath.Glob(v.Dir + "/*.new")
	if check(t, errors.Join(readErr, globErr)); !errors.Is(err, failure) || string(content) != "old" || len(drafts) > 0 {
		t.Errorf("got %v, with %q and %v", err, content, drafts)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	v, _ := marked(t)
	check(t, put(filepath.Join(v.Dir, manifestName), `{"version": 2}`))
	if err := v.BeginWriting(false); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func TestAVolumeIsTrustedUntilAGuestMayWriteItsBlocks(t *testing.T) {
	v, _ := marked(t)
	for _, step := range []struct {
		do   func() error
		want bool
	}{
		{v.EndWriting, true},
		{func() error { return errors.Join(v.BeginWriting(true), v.EndWriting()) }, false},
		{func() error { return v.BeginWriting(false) }, false},
		{func() error { return v.Fill(holding("new", true)) }, true},
		{func() error { return v.Fill(holding("a clone of a VM's", false)) }, false},
	} {
		if check(t, step.do()); v.Trusted() != step.want {
			t.Fatalf("trusted is %v", !step.want)
		}
	}
}
