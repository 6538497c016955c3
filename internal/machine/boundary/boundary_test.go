package boundary

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
	"cubby/internal/core"
	"cubby/internal/machine"
)

// host is a driver that counts the guests that it is asked to start.
type host struct {
	machine.Driver
	gives   core.Isolation
	started int
}

func (h *host) Probe(context.Context, string) (machine.Info, error) {
	return machine.Info{Isolation: h.gives, Note: "no KVM; get KVM"}, nil
}

func (h *host) Boot(context.Context, string, machine.Guest) (machine.Booted, error) {
	h.started++
	return nil, nil
}

func (h *host) Restore(context.Context, string, machine.Source) (machine.Machine, error) {
	h.started++
	return nil, nil
}

func configOf(dir string, accepted core.Isolation, history ...core.Isolation) Config {
	return Config{
		DataDir: dir, Accepted: accepted,
		HowToAccept: func(isolation core.Isolation) string { return "say " + string(isolation) },
		History:     func() ([]core.Isolation, error) { return history, nil },
	}
}

func TestNoGuestStartsWeakerThanTheLastUnlessThatWasNamed(t *testing.T) {
	levels := []core.Isolation{"", core.Emulated, core.GVisor, core.KVM}
	dir, ctx := t.TempDir(), t.Context()
	rapid.Check(t, func(t *rapid.T) {
		if err := os.RemoveAll(filepath.Join(dir, fileName)); err != nil {
			t.Fatal(err)
		}
		history := rapid.SliceOfN(rapid.SampledFrom(levels), 0, 3).Draw(t, "history")
		last := 0
		for _, past := range history {
			last = max(last, slices.Index(levels, past))
		}
		for range 4 {
			gives, named := rapid.IntRange(1, 3).Draw(t, "gives"), rapid.IntRange(0, 3).Draw(t, "named")
			driver := &host{gives: levels[gives]}
			guard, err := Open(driver, configOf(dir, levels[named], history...))
			if err != nil {
				t.Fatal(err)
			}
			if rapid.Bool().Draw(t, "boot") {
				_, err = guard.Boot(ctx, "", machine.Guest{})
			} else {
				_, err = guard.Restore(ctx, "", machine.Source{})
			}
			allowed := gives >= last || (named > 0 && gives >= named)
			if (err == nil) != allowed || (driver.started == 1) != allowed {
				t.Fatalf("after %q: %d guests started, and the error is %v", levels[last], driver.started, err)
			}
			if allowed {
				last = gives
			}
		}
	})
}

func TestTheRefusalSaysWhatWasLostWhyAndHowToAcceptIt(t *testing.T) {
	guard, err := Open(&host{gives: core.Emulated}, configOf("/data", "", core.KVM))
	if err != nil {
		t.Fatal(err)
	}
	_, err = guard.Boot(t.Context(), "", machine.Guest{})
	const want = "the data folder /data has run with isolation kvm, and this host now gives only emulated, " +
		"which is no security boundary: no KVM. To get kvm back: get KVM. To accept emulated: say emulated"
	if core.CodeOf(err) != core.CodeIsolationUnavailable || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestNoGuestStartsUntilItsIsolationIsRecorded(t *testing.T) {
	driver := &host{gives: core.KVM}
	dir := filepath.Join(t.TempDir(), "missing")
	guard, err := Open(driver, configOf(dir, ""))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := guard.Boot(t.Context(), "", machine.Guest{}); err == nil || driver.started > 0 {
		t.Errorf("%d guests started, and the error is %v", driver.started, err)
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := guard.Boot(t.Context(), "", machine.Guest{}); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat(filepath.Join(dir, fileName)); err != nil {
		t.Error(err)
	}
}

func FuzzAFileIsUnderstoodOrNamed(f *testing.F) {
	for _, text := range []string{
		`{"version": 1, "isolation": "kvm"}`, `{"version": 1, "isolation": "KVM"}`,
		`{"version": 1}`, `{"version": 2, "isolation": "kvm"}`, "",
	} {
		f.Add(text)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(filepath.Join(dir, fileName), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		guard, err := Open(&host{}, configOf(dir, ""))
		if err != nil && !strings.Contains(err.Error(), fileName) {
			t.Errorf("the error does not name the file: %v", err)
		}
		if err == nil && !slices.Contains([]core.Isolation{core.Emulated, core.GVisor, core.KVM}, guard.current) {
			t.Errorf("it was read as %q", guard.current)
		}
	})
}
