package core

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestExpiry(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for _, test := range []struct {
		lifecycle Lifecycle
		age, idle time.Duration
		want      string
	}{
		{Lifecycle{}, time.Hour - 1, 5*time.Minute - 1, ""},
		{Lifecycle{}, 5 * time.Minute, 5 * time.Minute, "it was unused for its ttl_seconds of 300"},
		{Lifecycle{}, time.Hour, 0, "it reached its max_lifetime_seconds of 3600"},
		{Lifecycle{TTL: 2 * time.Hour}, 90 * time.Minute, 90 * time.Minute, ""},
		{Lifecycle{TTL: time.Hour, MaxLifetime: time.Minute}, time.Minute, 0, "it reached its max_lifetime_seconds of 60"},
		{Lifecycle{Persistent: true, TTL: time.Second}, year, year, ""},
		{Lifecycle{Persistent: true, MaxLifetime: year}, year, 0, "it reached its max_lifetime_seconds of 31536000"},
	} {
		if got := test.lifecycle.Expiry(test.age, test.idle); got != test.want {
			t.Errorf("%+v gives %q", test, got)
		}
	}
}

func TestOnlyAPersistentSandboxLivesForEver(t *testing.T) {
	durations := rapid.Map(rapid.Int64Range(0, 1e7), func(seconds int64) time.Duration { return time.Duration(seconds) * time.Second })
	rapid.Check(t, func(t *rapid.T) {
		l := Lifecycle{TTL: durations.Draw(t, "ttl"), MaxLifetime: durations.Draw(t, "max")}
		if l.Expiry(l.EffectiveMaxLifetime(), 0) == "" || l.Expiry(0, l.EffectiveTTL()) == "" || l.Expiry(0, 0) != "" {
			t.Fatalf("%+v", l)
		}
		if l.MaxLifetime == 0 && l.EffectiveMaxLifetime() < l.EffectiveTTL() {
			t.Fatalf("the default lifetime cuts the TTL of %+v short", l)
		}
	})
}

func TestIsolationFailsClosed(t *testing.T) {
	if !KVM.AtLeast(GVisor) || !Emulated.AtLeast("") || Emulated.AtLeast(GVisor) || KVM.AtLeast("KVM") || Isolation("new").AtLeast(Emulated) {
		t.Error("the order is wrong, or an unknown name passes")
	}
}

func TestNames(t *testing.T) {
	for _, name := range []string{"a", "0", "my-app_1.2", strings.Repeat("a", 64), NewID("sb")} {
		if err := ValidateName("template", name); err != nil {
			t.Error(err)
		}
	}
	for _, name := range []string{"", "..", "-a", "A", "a/b", "a b", "a\n", "é", strings.Repeat("a", 65)} {
		if err := ValidateName("template", name); CodeOf(err) != CodeInvalid {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestEnvErrorsHoldNoValue(t *testing.T) {
	for _, test := range []struct {
		name, value string
		want        Code
	}{
		{"", "hunter2", CodeInvalid},
		{"TOKEN=hunter2", "", CodeInvalid},
		{"TOKEN", "hunter2\x00", CodeInvalid},
		{"TOKEN", strings.Repeat("hunter2", maxEnvBytes/7), CodeTooLarge},
	} {
		if err := ValidateEnv(map[string]string{test.name: test.value}); CodeOf(err) != test.want || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", test.name, err)
		}
	}
	if err := ValidateEnv(map[string]string{"a.b c": "x=\n€", "EMPTY": ""}); err != nil {
		t.Error(err)
	}
}

func TestSizeNamesTheFieldThatIsWrong(t *testing.T) {
	small := Size{CPU: 1, MemoryMB: 256, DiskMB: 128}
	if err := small.Validate(NoBrowser); err != nil {
		t.Error(err)
	}
	for size, want := range map[Size]string{{}: "memory_mb is 256", {CPU: -1}: "cpu is -1", {CPU: 33}: "cpu is 33", {MemoryMB: 1024, DiskMB: 127}: "disk_mb is 127"} {
		if err := size.Or(small).Validate(HeadlessShell); CodeOf(err) != CodeInvalid || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%v: %v", size, err)
		}
	}
}

func TestCodeSurvivesWrapping(t *testing.T) {
	plain := errors.New("not found")
	if CodeOf(errors.Join(plain, fmt.Errorf("step: %w", Errorf(CodeConflict, "no")))) != CodeConflict || CodeOf(plain) != CodeInternal {
		t.Error("a code is not taken from the error's type")
	}
}
