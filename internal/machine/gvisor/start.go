package gvisor

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"cubby/internal/machine"
	"cubby/internal/machine/cgroup"
	"cubby/internal/sys/disk"
	"cubby/internal/sys/tail"
)

// niceness lets the server, and so a delete, run ahead of spinning guests.
const niceness = 5

// lostKernel matches what runsc says when the guest's kernel has gone with no word of its own.
var lostKernel = regexp.MustCompile(`connecting to control server|urpc method .* failed: (EOF|broken pipe|connection reset)`)

// plan is how a guest starts. Its folder has its disk.
type plan struct {
	hardware
	dir, image, agent string
	// baked is the snapshot whose pages its captures leave out, if any.
	baked   string
	volumes []machine.Volume
	// unpack, if set, makes what command needs. It runs while the guest's kernel boots.
	unpack func(context.Context) error
	// command gives that kernel its processes.
	command []string
}

// start returns a running guest. If it fails, the caller removes the folder.
func (d *Driver) start(ctx context.Context, p plan) (_ *guest, err error) {
	id := "cubby-" + rand.Text()
	hostGroups, err := cgroup.For(id)
	if err != nil {
		return nil, err
	}
	g := newGuest(p.dir, identity{Version: identityVersion, ID: id, Groups: groups{hostGroups}, MemoryMB: p.MemoryMB, Baked: p.baked, Volumes: p.volumes})
	g.runsc.program = d.program
	// Saved first, so that after a crash at any later point all can be found.
	if err := errors.Join(disk.WriteManifest(filepath.Join(p.dir, identityName), g.identity), writeBundle(p, g.Groups)); err != nil {
		return nil, err
	}
	work, working := errgroup.WithContext(ctx)
	if p.unpack != nil {
		work.Go(func() error { return p.unpack(working) })
	}
	work.Go(func() error { return machine.OnOwnThread(func() error { return d.bootKernel(working, g, p.image) }) })
	if err = work.Wait(); err == nil {
		// Only now, since the guest takes its memory's size from the limit that its kernel boots under.
		err = errors.Join(g.Groups.limitMemory(p.MemoryMB), g.forgetStamps())
	}
	if err == nil && p.command != nil {
		err = machine.OnOwnThread(func() error { return g.runCommand(ctx, nil, p.command...) })
	}
	if err != nil {
		return nil, errors.Join(err, g.Destroy())
	}
	return g, nil
}

// bootKernel changes its thread's namespaces. The mounts that it makes there are nobody else's, and go when the guest's processes do.
func (d *Driver) bootKernel(ctx context.Context, g *guest, image string) error {
	mounted := make(chan error, 1)
	go func() { mounted <- g.mountDrives(ctx) }()
	err := unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_NEWNET)
	if err == nil {
		err = unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "")
	}
	if err != nil {
		err = fmt.Errorf("make namespaces: %w", err)
	} else {
		g.link, err = makeLink()
	}
	if err := errors.Join(err, <-mounted); err != nil {
		return err
	}
	if err := d.assembleRoot(ctx, g, image); err != nil {
		return err
	}
	console, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	go func() {
		defer close(g.silent)
		defer console.Close()
		_, _ = io.Copy(&g.console, console) // any outcome ends it
	}()
	_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), niceness) // a best effort
	if err := g.runCommand(ctx, theirs, "create", "--pid-file="+filepath.Join(g.dir, pidName)); err != nil {
		return err
	}
	if err = g.findKernel(); err == nil && g.kernel == nil {
		return g.cause()
	}
	return err
}

// runCommand runs a step of a start, on a thread that outlasts it. The guest's processes inherit console, if that is given.
func (g *guest) runCommand(ctx context.Context, console *os.File, command ...string) error {
	var output tail.Buffer
	cmd := g.runsc.command(ctx, command...)
	if cmd.Stdout, cmd.Stderr = &output, &output; console != nil {
		cmd.Stdout, cmd.Stderr = console, console
	}
	// It must not go on making processes after the server has died, and the next has cleaned up.
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	err := cmd.Run()
	_ = console.Close() // it was not written here, and may be nil
	if err == nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if g.Groups.RanOutOfMemory() {
		return g.cause()
	}
	if console != nil {
		select {
		case <-g.silent:
		case <-time.After(time.Second):
		}
	}
	// The first to fail is the cause, and may be one whose output goes nowhere else.
	var first struct{ Msg string }
	_ = json.NewDecoder(strings.NewReader(g.readLog(errorLogName))).Decode(&first) // it may be empty
	said := cmp.Or(g.panicked(), tail.Clean(first.Msg), output.Last(4), g.Console())
	if g.kernel != nil && lostKernel.MatchString(said) {
		select {
		case <-g.kernel.Done():
			return g.cause()
		case <-time.After(time.Second):
		}
	}
	return explainFailure(command[0], err, said)
}
