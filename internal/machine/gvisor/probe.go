package gvisor

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"cubby/internal/core"
	"cubby/internal/machine"
)

const (
	// oldestRelease is the date of the oldest runsc that has been run with this driver.
	oldestRelease = "20260224"
	// install is the remedy at the end of each error about runsc.
	install = "install gVisor's current release (https://gvisor.dev/docs/user_guide/install/), " +
		"or name it with CUBBY_RUNSC"
	probeTimeout   = time.Minute
	probeDirPrefix = "gvisor-probe-"
)

// probeResult is the cached result of a probe that passed.
type probeResult struct {
	// program is the file that was probed. An upgrade replaces it under a running server.
	program os.FileInfo
	version string
}

// isFor reports whether the result is about this very file. A nil result is about none.
func (r *probeResult) isFor(program os.FileInfo) bool {
	return r != nil && os.SameFile(r.program, program) && r.program.ModTime().Equal(program.ModTime())
}

// New finds runsc. Its errors, like Probe's, are a cause, a semicolon and a remedy.
func New(options Options) (*Driver, error) {
	named := cmp.Or(options.Program, os.Getenv("CUBBY_RUNSC"))
	program, err := findRunsc(named, options.CacheDir)
	if err != nil {
		return nil, fmt.Errorf("%s is not installed; %s", cmp.Or(named, "runsc"), install)
	}
	return &Driver{program: program, cacheDir: options.CacheDir}, nil
}

// findRunsc returns the absolute path of the named program. With no name, it looks on PATH and then in the cache.
func findRunsc(named, cacheDir string) (string, error) {
	program, err := exec.LookPath(cmp.Or(named, "runsc"))
	if err != nil && named == "" && cacheDir != "" {
		program, err = exec.LookPath(filepath.Join(cacheDir, "bin", "runsc"))
	}
	if err != nil {
		return "", err
	}
	return filepath.Abs(program)
}

// Program is runsc's path.
func (d *Driver) Program() string { return d.program }

// Probe implements machine.Driver. It needs no kernel.
func (d *Driver) Probe(ctx context.Context, _ string) (machine.Info, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	program, err := os.Stat(d.program)
	if err != nil {
		return machine.Info{}, fmt.Errorf("%s has gone; %s", d.program, install)
	}
	if !d.probed.isFor(program) {
		version, err := d.Version(ctx)
		if err != nil {
			return machine.Info{}, err
		}
		if err := d.tryBoot(ctx); err != nil {
			return machine.Info{}, err
		}
		d.probed = &probeResult{program, version}
	}
	platform := core.Platform{Driver: Name, VMM: d.probed.version, CPU: machine.Processor()}
	return machine.Info{
		Platform:    platform,
		Isolation:   core.GVisor,
		Fingerprint: fmt.Sprintln(snapshotVersion, platform, flags),
	}, nil
}

// Version returns runsc's version, or an error if it is too old.
func (d *Driver) Version(ctx context.Context) (string, error) {
	output, err := exec.CommandContext(ctx, d.program, "--version").Output()
	if err != nil {
		return "", fmt.Errorf("%s --version: %w; %s", d.program, err, install)
	}
	version, date := releaseIn(string(output))
	if date == "" {
		// A runsc that was built from the Go module has its version only in Go's build information.
		if built, err := buildinfo.ReadFile(d.program); err == nil && built.Main.Path == "gvisor.dev/gvisor" {
			version, date = releaseIn("runsc version " + built.Main.Version)
		}
	}
	if date == "" {
		return "", fmt.Errorf("%s does not say which release of gVisor it is; %s", d.program, install)
	}
	if date < oldestRelease {
		return "", fmt.Errorf("%s is runsc %s, and Cubby needs %s or later; %s",
			d.program, version, oldestRelease, install)
	}
	return version, nil
}

var releasePattern = regexp.MustCompile(`runsc version ([!-~]{0,30}?(20\d{6})[!-~]{0,60})`)

// releaseIn returns the version that runsc printed, and the date in it.
func releaseIn(output string) (version, date string) {
	if match := releasePattern.FindStringSubmatch(output); match != nil {
		return match[1], match[2]
	}
	return "", ""
}

// tryBoot checks that gVisor runs on this host. Its error says whether the host is only busy, or lacks something.
func (d *Driver) tryBoot(ctx context.Context) error {
	if err := Lacking(); err != nil {
		return err
	}
	dir, err := d.newProbeDir()
	if err != nil {
		return err
	}
	p := plan{hardware: hardware{CPU: 1, MemoryMB: 256}, dir: dir, image: filepath.Join(dir, "image"), agent: d.program}
	defer d.images.release(p.image)
	limited, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	g, err := d.bootEmpty(limited, p)
	if err == nil {
		return g.Destroy()
	}
	err = errors.Join(err, Remove(dir))
	// The cause must be one line with no semicolon, since a semicolon starts the remedy.
	cause := strings.NewReplacer("\n", ", ", ";", ",").Replace(err.Error())
	if limited.Err() == nil && !strings.Contains(strings.ToLower(cause), syscall.ENOSPC.Error()) {
		return fmt.Errorf("gVisor does not run here (%s); it needs CAP_SYS_ADMIN, overlayfs, "+
			"and a place to make control groups, as docs/reference/drivers.md says", cause)
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return core.Errorf(core.CodeHostBusy, "the host is too busy or too full to try gVisor (%s); try again", cause)
}

// bootEmpty boots a guest's kernel with a real guest's mounts, link and groups, and starts no program on it.
func (d *Driver) bootEmpty(ctx context.Context, p plan) (*guest, error) {
	for _, path := range []string{p.image, filepath.Join(p.dir, machine.DiskName)} {
		if err := machine.MakeDisk(ctx, path, 64); err != nil {
			return nil, err
		}
	}
	return d.start(ctx, p)
}

// newProbeDir makes a probe's folder in the cache, or if that fails, among the temporary files.
func (d *Driver) newProbeDir() (string, error) {
	if d.cacheDir != "" && os.MkdirAll(d.cacheDir, 0o755) == nil {
		d.removeStaleProbes()
		if dir, err := os.MkdirTemp(d.cacheDir, probeDirPrefix); err == nil {
			return dir, nil
		}
	}
	return os.MkdirTemp("", "cubby-"+probeDirPrefix)
}

// removeStaleProbes removes the guests of servers that were killed during a probe. If it fails, the next probe tries
// again.
func (d *Driver) removeStaleProbes() {
	entries, _ := os.ReadDir(d.cacheDir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || !strings.HasPrefix(entry.Name(), probeDirPrefix) {
			continue
		}
		// Only root's folders are trusted, since a folder's files say which processes to kill.
		if info.Sys().(*syscall.Stat_t).Uid == 0 && time.Since(info.ModTime()) > 2*probeTimeout {
			_ = Remove(filepath.Join(d.cacheDir, entry.Name()))
		}
	}
}

// Lacking returns the first thing that this user or host lacks for gVisor. It boots no guest to find out.
func Lacking() error {
	if os.Geteuid() != 0 {
		return errors.New("gVisor restores a guest only for root; run the server as root")
	}
	for _, need := range []struct{ device, module string }{{tunDevice, "tun"}, {loopControl, "loop"}} {
		device, err := os.OpenFile(need.device, os.O_RDWR, 0)
		if err != nil {
			return fmt.Errorf("gVisor needs %s (%w); run: modprobe %s, or give the container that device",
				need.device, errors.Unwrap(err), need.module)
		}
		_ = device.Close() // nothing was written
	}
	return nil
}
