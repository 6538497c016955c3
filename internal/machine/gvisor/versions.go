package gvisor

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"cubby/internal/machine"
)

// runsc restores only what the same version saved. So several versions can be installed side by side, each in a folder
// of the cache's bin. Cubby never copies one there: the operator retires a version by deleting it.

const (
	// oldestRelease is the date of the oldest runsc that has been run with this driver.
	oldestRelease = "20260224"
	// install is the remedy at the end of each error about runsc.
	install = "install gVisor's current release (https://gvisor.dev/docs/user_guide/install/), " +
		"or name it with CUBBY_RUNSC"
)

// release is an installed runsc.
type release struct{ program, version, date string }

// New finds the runsc for new guests. Its errors, like Probe's, are a cause, a semicolon and a remedy.
func New(ctx context.Context, options Options) (*Driver, error) {
	named := cmp.Or(options.Program, os.Getenv("CUBBY_RUNSC"))
	program, err := exec.LookPath(cmp.Or(named, "runsc"))
	if err != nil && named == "" {
		program, err = newestInCache(ctx, options.CacheDir)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not installed; %s", cmp.Or(named, "runsc"), install)
	}
	program, err = filepath.Abs(program)
	if err != nil {
		return nil, err
	}
	return &Driver{program: program, cacheDir: options.CacheDir}, nil
}

// Program is the path of the runsc for new guests.
func (d *Driver) Program() string { return d.program }

// Version returns the version of the runsc for new guests, or an error if it is too old.
func (d *Driver) Version(ctx context.Context) (string, error) {
	found, err := readRelease(ctx, d.program)
	return found.version, err
}

// programFor returns the path of the runsc that has a version.
func (d *Driver) programFor(ctx context.Context, version string) (string, error) {
	current, err := d.Probe(ctx, "")
	if err != nil {
		return "", err
	}
	if version == current.VMM {
		return d.program, nil
	}
	for _, program := range programsInCache(d.cacheDir) {
		if found, err := readRelease(ctx, program); err == nil && found.version == version {
			return program, nil
		}
	}
	// A search that was cut short shows nothing.
	if err := context.Cause(ctx); err != nil {
		return "", err
	}
	return "", fmt.Errorf("runsc %s: %w", version, machine.ErrVersionMissing)
}

// programsInCache returns the absolute path of each runsc in the cache's bin, and in the folders there.
func programsInCache(cacheDir string) (programs []string) {
	bin, err := filepath.Abs(filepath.Join(cacheDir, "bin"))
	if cacheDir == "" || err != nil {
		return nil
	}
	entries, _ := os.ReadDir(bin) // a cache need not have the folder
	folders := []string{bin}
	for _, entry := range entries {
		folders = append(folders, filepath.Join(bin, entry.Name()))
	}
	for _, folder := range folders {
		if program, err := exec.LookPath(filepath.Join(folder, "runsc")); err == nil {
			programs = append(programs, program)
		}
	}
	return programs
}

// newestInCache returns the path of the cache's newest runsc.
func newestInCache(ctx context.Context, cacheDir string) (string, error) {
	var releases []release
	for _, program := range programsInCache(cacheDir) {
		found, _ := readRelease(ctx, program) // an unusable runsc has no date, and a probe says what is wrong with it
		found.program = program
		releases = append(releases, found)
	}
	if len(releases) == 0 {
		return "", exec.ErrNotFound
	}
	byAge := func(a, b release) int { return cmp.Or(cmp.Compare(a.date, b.date), cmp.Compare(a.version, b.version)) }
	return slices.MaxFunc(releases, byAge).program, nil
}

// readRelease asks a runsc for its version. It fails if the version is too old.
func readRelease(ctx context.Context, program string) (release, error) {
	output, err := exec.CommandContext(ctx, program, "--version").Output()
	if err != nil {
		return release{}, fmt.Errorf("%s --version: %w; %s", program, err, install)
	}
	version, date := releaseIn(string(output))
	if date == "" {
		// A runsc that was built from the Go module has its version only in Go's build information.
		if built, err := buildinfo.ReadFile(program); err == nil && built.Main.Path == "gvisor.dev/gvisor" {
			version, date = releaseIn("runsc version " + built.Main.Version)
		}
	}
	if date == "" {
		return release{}, fmt.Errorf("%s does not say which release of gVisor it is; %s", program, install)
	}
	if date < oldestRelease {
		return release{}, fmt.Errorf("%s is runsc %s, and Cubby needs %s or later; %s",
			program, version, oldestRelease, install)
	}
	return release{program, version, date}, nil
}

var releasePattern = regexp.MustCompile(`runsc version ([!-~]{0,30}?(20\d{6})[!-~]{0,60})`)

// releaseIn returns the version that runsc printed, and the date in it.
func releaseIn(output string) (version, date string) {
	if match := releasePattern.FindStringSubmatch(output); match != nil {
		return match[1], match[2]
	}
	return "", ""
}
