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
	install       = "install gVisor's current release (https://gvisor.dev/docs/user_guide/install/), or name it with CUBBY_RUNSC"
	probeLimit    = time.Minute
)

type probeResult struct {
	// program is the file that was probed. An upgrade replaces it under a running server.
	program os.FileInfo
	version string
}

// New finds runsc. Its errors, like Probe's, are a cause, a semicolon and a remedy.
func New(options Options) (*Driver, error) {
	named := cmp.Or(options.Program, os.Getenv("CUBBY_RUNSC"))
	program, err := exec.LookPath(cmp.Or(named, "runsc"))
	if err != nil && named == "" && options.CacheDir != "" {
		program, err = exec.LookPath(filepath.Join(options.CacheDir, "bin", "runsc"))
	}
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not installed; %s", cmp.Or(named, "runsc"), install)
	}
	return &Driver{program: program, cacheDir: options.CacheDir}, nil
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
	if d.probed == nil || !os.SameFile(d.probed.program, program) || !d.probed.program.ModTime().Equal(program.ModTime()) {
		version, err := d.Version(ctx)
		if err == nil {
			err = d.try(ctx)
		}
		if err != nil {
			return machine.Info{}, err
		}
		d.probed = &probeResult{program, version}
	}
	platform := core.Platform{Driver: Name, VMM: d.probed.version, CPU: machine.Processor()}
	return machine.Info{Platform: platform, Isolation: core.GVisor, Fingerprint: fmt.Sprintln(snapshotVersion, platform, flags)}, nil
}

// Version returns runsc's version, or an error if it is too old.
func (d *Driver) Version(ctx context.Context) (string, error) {
	output, err := exec.CommandContext(ctx, d.program, "--version").Output()
	if err != nil {
		return "", fmt.Errorf("%s --version: %w; %s", d.program, err, install)
	}
	version, date := releaseIn(string(output))
	// One that was built from the Go module knows its version only as Go recorded it.
	if built, err := buildinfo.ReadFile(d.program); date == "" && err == nil && built.Main.Path == "gvisor.dev/gvisor" {
		version, date = releaseIn("runsc version " + built.Main.Version)
	}
	if date == "" {
		return "", fmt.Errorf("%s does not say which release of gVisor it is; %s", d.program, install)
	}
	if date < oldestRelease {
		return "", fmt.Errorf("%s is runsc %s, and Cubby needs %s or later; %s", d.program, version, oldestRelease, install)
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

// try boots a guest's kernel with all that a real one has, and starts no program on it.
func (d *Driver) try(ctx context.Context) (err error) {
	if err := Lacking(); err != nil {
		return err
	}
	dir, err := d.newProbeDir()
	if err != nil {
		return err
	}
	p := plan{hardware: hardware{CPU: 1, MemoryMB: 256}, dir: dir, image: filepath.Join(dir, "image"), agent: d.program}
	defer d.images.release(p.image)
	limited, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	var g *guest
	if err = errors.Join(machine.MakeDisk(limited, p.image, 64), machine.MakeDisk(limited, filepath.Join(dir, machine.DiskName), 64)); err == nil {
		g, err = d.start(limited, p)
	}
	if err == nil {
		return g.Destroy()
	}
	cause := strings.NewReplacer("\n", ", ", ";", ",").Replace(errors.Join(err, Remove(dir)).Error())
	if limited.Err() != nil || strings.Contains(strings.ToLower(cause), syscall.ENOSPC.Error()) {
		return cmp.Or(context.Cause(ctx), core.Errorf(core.CodeHostBusy, "the host is too busy or too full to try gVisor (%s); try again", cause))
	}
	return fmt.Errorf("gVisor does not run here (%s); it needs CAP_SYS_ADMIN, overlayfs, and a place to make control groups, as docs/reference/drivers.md says", cause)
}

// newProbeDir first removes what a server has left that was killed in its probe.
func (d *Driver) newProbeDir() (string, error) {
	const prefix = "gvisor-probe-"
	// Only root's own, since what is found there says what to kill.
	if d.cacheDir != "" && os.MkdirAll(d.cacheDir, 0o755) == nil {
		entries, _ := os.ReadDir(d.cacheDir) // the next probe tries again
		for _, entry := range entries {
			info, err := entry.Info()
			if err == nil && strings.HasPrefix(entry.Name(), prefix) && info.Sys().(*syscall.Stat_t).Uid == 0 && time.Since(info.ModTime()) > 2*probeLimit {
				_ = Remove(filepath.Join(d.cacheDir, entry.Name())) // likewise
			}
		}
		if dir, err := os.MkdirTemp(d.cacheDir, prefix); err == nil {
			return dir, nil
		}
	}
	return os.MkdirTemp("", "cubby-"+prefix)
}

// Lacking names what this user or host plainly lacks, before anything is tried.
func Lacking() error {
	if os.Geteuid() != 0 {
		return errors.New("gVisor restores a guest only for root; run the server as root")
	}
	for _, need := range []struct{ device, module string }{{tunDevice, "tun"}, {loopControl, "loop"}} {
		device, err := os.OpenFile(need.device, os.O_RDWR, 0)
		if err != nil {
			return fmt.Errorf("gVisor needs %s (%w); run: modprobe %s, or give the container that device", need.device, errors.Unwrap(err), need.module)
		}
		_ = device.Close() // only opened
	}
	return nil
}
