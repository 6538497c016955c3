package gvisor

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cubby/internal/machine/cgroup"
)

func fakeRunsc(t *testing.T, dir, says string) string {
	t.Helper()
	program := filepath.Join(dir, "runsc")
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(program, []byte("#!/bin/sh\necho '"+says+"'\n"), 0o700)); err != nil {
		t.Fatal(err)
	}
	return program
}

func TestVersions(t *testing.T) {
	for says, want := range map[string]string{
		"runsc version release-20261130.0\nspec: 1.2.1": "release-20261130.0",
		"runsc version 0.0~20270105.0":                  "0.0~20270105.0",
		"runsc version 0.0~20221219.0\nspec: 1.0.2":     "is runsc 0.0~20221219.0, and Cubby needs 20260224 or later; install",
		"runsc version VERSION_MISSING":                 "does not say which release of gVisor it is; install",
	} {
		driver, err := New(t.Context(), Options{Program: fakeRunsc(t, t.TempDir(), says)})
		if err != nil {
			t.Fatal(err)
		}
		if version, err := driver.Version(t.Context()); version != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q gave %q, %v", says, version, err)
		}
	}
}

func TestWhereRunscIsFound(t *testing.T) {
	path, cache := t.TempDir(), t.TempDir()
	t.Setenv("PATH", path)
	t.Setenv("CUBBY_RUNSC", "")
	want := func(program, problem string) {
		t.Helper()
		driver, err := New(t.Context(), Options{CacheDir: cache})
		if (err == nil && driver.Program() != program) || (err != nil && (problem == "" || !strings.Contains(err.Error(), problem))) {
			t.Errorf("got %+v, %v", driver, err)
		}
	}
	want("", "runsc is not installed; install gVisor")
	want(fakeRunsc(t, filepath.Join(cache, "bin"), ""), "")
	newest := fakeRunsc(t, filepath.Join(cache, "bin", "a"), "runsc version 0.0~20270105.0")
	fakeRunsc(t, filepath.Join(cache, "bin", "b"), "runsc version release-20261130.0")
	want(newest, "")
	want(fakeRunsc(t, path, ""), "")
	named := fakeRunsc(t, t.TempDir(), "")
	t.Setenv("CUBBY_RUNSC", named)
	want(named, "")
	t.Setenv("CUBBY_RUNSC", "/absent")
	want("", "/absent is not installed")
}

func FuzzReleaseIn(f *testing.F) {
	f.Add("runsc version release-20261130.0\nspec: 1.2.1")
	f.Fuzz(func(t *testing.T, output string) {
		if version, date := releaseIn(output); !strings.Contains(version, date) || strings.ContainsAny(version, " \n\x1b") || len(version) > 100 {
			t.Errorf("got %q and %q", version, date)
		}
	})
}

func TestRunscIsGivenAnAbsolutePathOnVersion2(t *testing.T) {
	first, second := groups{cgroup.Groups{Memory: cgroup.Root + "/memory/app/id"}}, groups{cgroup.Groups{Memory: cgroup.Root + "/system.slice/id", Unified: true}}
	if first.forRunsc() != "id" || second.forRunsc() != "/system.slice/id" {
		t.Errorf("got %q and %q", first.forRunsc(), second.forRunsc())
	}
}
