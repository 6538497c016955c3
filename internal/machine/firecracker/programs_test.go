package firecracker_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cubby/internal/machine/firecracker"
)

// install makes programs that only print their versions.
func install(t *testing.T, dir string, says map[string]string) string {
	t.Helper()
	for name, words := range says {
		check(t, os.WriteFile(filepath.Join(dir, name), fmt.Appendf(nil, "#!/bin/sh\necho '%s'\n", words), 0o700))
	}
	return dir
}

func describe(t *testing.T, name string) string {
	t.Helper()
	programs, err := firecracker.Find(name)
	if err != nil {
		return err.Error()
	}
	version, err := programs.Version(t.Context())
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(filepath.Base(programs.Firecracker), " ", filepath.Base(programs.Jailer), " ", version)
}

func pair(version string) map[string]string {
	return map[string]string{"firecracker": "Firecracker v" + version, "jailer": "Jailer v" + version}
}

func TestProgramsAreFoundHoweverTheyAreNamed(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("CUBBY_FIRECRACKER", "")
	const versioned = "firecracker-v1.16.1-x86_64 jailer-v1.16.1-x86_64 1.16.1"
	plain, links := install(t, t.TempDir(), pair("1.15.1")), t.TempDir()
	release := install(t, t.TempDir(), map[string]string{
		"firecracker-v1.16.1-x86_64": "Firecracker v1.16.1", "jailer-v1.16.1-x86_64": "Jailer v1.16.1",
		"firecracker-v1.16.1-x86_64.debug": "", "firecracker_spec-v1.16.1.yaml": "",
	})
	check(t, os.Symlink(release+"/firecracker-v1.16.1-x86_64", links+"/firecracker"))
	for name, want := range map[string]string{
		plain: "firecracker jailer 1.15.1", plain + "/": "firecracker jailer 1.15.1", plain + "/firecracker": "firecracker jailer 1.15.1",
		release: versioned, release + "/firecracker-v1.16.1-x86_64": versioned, links + "/firecracker": versioned,
	} {
		if got := describe(t, name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	t.Setenv("PATH", plain)
	onPath := describe(t, "")
	t.Setenv("CUBBY_FIRECRACKER", release)
	if named := describe(t, ""); onPath != "firecracker jailer 1.15.1" || named != versioned {
		t.Errorf("PATH gave %q, and the variable %q", onPath, named)
	}
}

func TestUnusableProgramsAreNamedWithTheRemedy(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for want, says := range map[string]map[string]string{
		"firecracker is not installed":                 {"jailer": "Jailer v1.16.1"},
		"the jailer is neither beside":                 {"firecracker": "Firecracker v1.16.1"},
		"jailer is 1.15.1":                             {"firecracker": "Firecracker v1.16.1", "jailer": "Jailer v1.15.1"},
		"jailer does not call itself Jailer":           {"firecracker": "Firecracker v1.16.1", "jailer": "Firecracker v1.16.1"},
		"firecracker does not call itself Firecracker": {"firecracker": "hello", "jailer": "Jailer v1.16.1"},
		"1.14.4, which this Cubby does not know":       pair("1.14.4"),
		"1.17.0-dev, which this Cubby does not know":   pair("1.17.0-dev"),
		"2.15.0, which this Cubby does not know":       pair("2.15.0"),
	} {
		if got := describe(t, install(t, t.TempDir(), says)); !strings.Contains(got, want) || !strings.Contains(got, "; install firecracker and jailer from one official release") {
			t.Errorf("got %q, want %q and the remedy", got, want)
		}
	}
}

func TestAnUpgradeUnderTheServerIsNoticed(t *testing.T) {
	dir := install(t, t.TempDir(), pair("1.15.1"))
	programs, err := firecracker.Find(dir)
	check(t, err)
	for _, step := range []struct {
		says map[string]string
		want string
	}{
		{nil, "1.15.1 <nil>"},
		{map[string]string{"firecracker": "Firecracker v1.16.10"}, "jailer is 1.15.1"},
		{map[string]string{"jailer": "Jailer v1.16.10"}, "1.16.10 <nil>"},
	} {
		install(t, dir, step.says)
		if got := fmt.Sprintln(programs.Version(t.Context())); !strings.Contains(got, step.want) {
			t.Errorf("got %q, want %q", got, step.want)
		}
	}
}
