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
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"cubby/internal/disk"
	"cubby/internal/machine"
	"cubby/internal/tail"
)

// niceness lets the server, and so a delete, run ahead of spinning guests.
const niceness = 5

// plan is how a guest starts. Its folder has its disk.
type plan struct {
	hardware
	dir, image, agent string
	// baked is the snapshot whose pages its captures leave out, if any.
	baked   string
	volumes []machine.Volume
	// unpack, if set, makes what command needs. It runs while the drives are mounted.
	unpack  func(context.Context) error
	command []string
}

// start returns a running guest. If it fails, the caller removes the folder.
func (d *Driver) start(ctx context.Context, p plan) (*guest, error) {
	g, err := d.launch(ctx, p)
	if err != nil {
		return nil, err
	}
	if err = g.findKernel(); err == nil && g.kernel == nil {
		err = g.cause()
	}
	if err == nil {
		// Only now, since the guest takes its memory's size from the limit that it starts under.
		err = errors.Join(g.Groups.limitMemory(p.MemoryMB), g.forgetStamps())
	}
	if err != nil {
		return nil, errors.Join(err, g.Destroy())
	}
	return g, nil
}

// launch returns when the plan's command has ended.
func (d *Driver) launch(ctx context.Context, p plan) (_ *guest, err error) {
	id := "cubby-" + rand.Text()
	groups, err := groupsFor(id)
	if err != nil {
		return nil, err
	}
	g := newGuest(p.dir, identity{Version: identityVersion, ID: id, Groups: groups, Baked: p.baked, Volumes: p.volumes})
	g.runsc.program = d.program
	// Saved first, so that after a crash at any later point all can be found.
	if err := disk.WriteManifest(filepath.Join(p.dir, identityName), g.identity); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, g.Destroy())
		}
	}()
	if err := writeBundle(p, id); err != nil {
		return nil, err
	}
	work, working := errgroup.WithContext(ctx)
	if p.unpack != nil {
		work.Go(func() error { return p.unpack(working) })
	}
	work.Go(func() error { return g.mountDrives(working) })
	return g, onOwnThread(func() error {
		// Mounts that are made here are nobody else's, and go when the guest's processes do.
		err := unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_NEWNET)
		if err == nil {
			err = unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "")
		}
		if err != nil {
			err = fmt.Errorf("make namespaces: %w", err)
		} else {
			g.link, err = makeLink()
		}
		if err := errors.Join(err, work.Wait()); err != nil {
			return err
		}
		if err := d.assembleRoot(ctx, g, p.image); err != nil {
			return err
		}
		_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), niceness) // a best effort
		return g.runCommand(ctx, p.command)
	})
}

// onOwnThread lets work change its thread's namespaces, since the thread ends with it.
func onOwnThread(work func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			result <- work()
			return
		}
		// The first thread never ends, and is what /proc/self shows. Held here, it cannot be picked again.
		defer runtime.UnlockOSThread()
		result <- onOwnThread(work)
	}()
	return <-result
}

// runCommand runs the runsc that makes the guest's processes. They inherit its output.
func (g *guest) runCommand(ctx context.Context, command []string) error {
	output, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	go func() {
		defer close(g.silent)
		defer output.Close()
		_, _ = io.Copy(&g.console, output) // any outcome ends it
	}()
	cmd := g.runsc.command(ctx, append(command, "--bundle="+g.dir, "--pid-file="+filepath.Join(g.dir, pidName))...)
	cmd.Stdout, cmd.Stderr = theirs, theirs
	// It must not go on making processes after the server has died, and the next has cleaned up.
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	if err := errors.Join(cmd.Start(), theirs.Close()); err != nil {
		return errors.Join(context.Cause(ctx), fmt.Errorf("start runsc: %w", err))
	}
	if err = cmd.Wait(); err == nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	select {
	case <-g.silent:
	case <-time.After(time.Second):
	}
	// The first to fail is the cause, and may be one whose output goes nowhere else.
	var first struct{ Msg string }
	_ = json.NewDecoder(strings.NewReader(g.readLog(errorLogName))).Decode(&first) // it may be empty
	return fmt.Errorf("runsc %s ended with %w: %s", command[0], err, cmp.Or(g.panicked(), tail.Clean(first.Msg), g.Console()))
}
