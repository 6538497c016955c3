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

func holding(text string) func(string) error {
	return func(path string) error { return os.WriteFile(path, []byte(text), 0o600) }
}

func marked(t *testing.T) (Volume, int64) {
	v := Volume{filepath.Join(t.TempDir(), "volume")}
	check(t, errors.Join(v.Fill(true, holding("old")), v.BeginWriting(false)))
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
		return holding(`{"version": 1, "boot": "another"}`)(path)
	}
	for name, test := range map[string]struct {
		happen func(Volume) error
		same   bool
	}{
		"nothing":                 {func(Volume) error { return nil }, true},
		"another capture":         {func(v Volume) error { _, err := v.Mark(); return err }, true},
		"a stop, then a new boot": {func(v Volume) error { return errors.Join(v.EndWriting(), inAnotherBoot(v)) }, true},
		"a write":                 {func(v Volume) error { return holding("new")(v.Path()) }, false},
		"a write and a capture": {func(v Volume) error {
			err := holding("new")(v.Path())
			_, markErr := v.Mark()
			return errors.Join(err, markErr)
		}, false},
		"a power cut":              {inAnotherBoot, false},
		"a power cut and a writer": {func(v Volume) error { return errors.Join(inAnotherBoot(v), v.BeginWriting(false)) }, false},
		"a power cut and an end":   {func(v Volume) error { return errors.Join(inAnotherBoot(v), v.EndWriting()) }, false},
		"a marker that is empty":   {func(v Volume) error { return holding("")(filepath.Join(v.Dir, writerName)) }, false},
		"a reset":                  {func(v Volume) error { return v.Fill(true, holding("old")) }, false},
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
	err := v.Fill(true, func(path string) error { return errors.Join(holding("half")(path), failure) })
	content, readErr := os.ReadFile(v.Path())
	drafts, globErr := filepath.Glob(v.Dir + "/*.new")
	if check(t, errors.Join(readErr, globErr)); !errors.Is(err, failure) || string(content) != "old" || len(drafts) > 0 {
		t.Errorf("got %v, with %q and %v", err, content, drafts)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	v, _ := marked(t)
	check(t, holding(`{"version": 2}`)(filepath.Join(v.Dir, manifestName)))
	if err := v.BeginWriting(false); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}
