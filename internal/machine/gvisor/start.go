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

// lostKernel matches runsc's output when the guest's kernel has died without a message of its own.
var lostKernel = regexp.MustCompile(
	`connecting to control server|urpc method .* failed: (EOF|broken pipe|connection reset)`)

// plan describes how a guest starts. The guest's disk is already in dir.
type plan struct {
	hardware
	// program is the path of runsc.
	program           string
	dir, image, agent string
	// baked is the snapshot whose pages the guest's captures leave out, if any.
	baked   string
	volumes []machine.Volume
	// unpack, if set, writes the files that command needs. It runs while the guest's kernel boots.
	unpack func(context.Context) error
	// command is the runsc command that starts or restores the guest's processes. A probe has none.
	command []string
}

// start returns a running guest. If it fails, the caller removes the folder.
func (d *Driver) start(ctx context.Context, p plan) (*guest, error) {
	id := "cubby-" + rand.Text()
	hostGroups, err := cgroup.For(id)
	if err != nil {
		return nil, err
	}
	g := newGuest(p.dir, identity{
		Version: identityVersion, ID: id, Groups: groups{hostGroups},
		MemoryMB: p.MemoryMB, Baked: p.baked, Volumes: p.volumes,
	})
	g.runsc.program = p.program
	// The identity is saved first, so that the next server can clean up after a crash at any later point.
	if err := disk.WriteManifest(filepath.Join(p.dir, identityName), g.identity); err != nil {
		return nil, err
	}
	if err := writeBundle(p, g.Groups); err != nil {
		return nil, err
	}
	if err := d.launch(ctx, g, p); err != nil {
		return nil, errors.Join(err, g.Destroy())
	}
	return g, nil
}

// launch boots the guest's kernel, and then gives the kernel its processes.
func (d *Driver) launch(ctx context.Context, g *guest, p plan) error {
	group, groupCtx := errgroup.WithContext(ctx)
	if p.unpack != nil {
		group.Go(func() error { return p.unpack(groupCtx) })
	}
	group.Go(func() error {
		return machine.OnOwnThread(func() error { return d.bootKernel(groupCtx, g, p.image) })
	})
	if err := group.Wait(); err != nil {
		return err
	}
	// The limit is raised only now, since the guest takes its memory's size from the limit that its kernel boots under.
	if err := errors.Join(g.Groups.limitMemory(p.MemoryMB), g.removeStamps()); err != nil {
		return err
	}
	if p.command == nil {
		return nil
	}
	return machine.OnOwnThread(func() error { return g.runCommand(ctx, nil, p.command...) })
}

// bootKernel makes the guest's link and mounts, and starts its kernel. It changes its thread's namespaces, so the
// mounts are private, and end with the guest's processes.
func (d *Driver) bootKernel(ctx context.Context, g *guest, image string) error {
	mounted := make(chan error, 1)
	go func() { mounted <- g.mountDrives(ctx) }()
	isolateErr := g.isolateThread()
	if err := errors.Join(isolateErr, <-mounted); err != nil {
		return err
	}
	if err := d.assembleRoot(ctx, g, image); err != nil {
		return err
	}
	console, guestEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	go func() {
		defer close(g.consoleDone)
		defer console.Close()
		_, _ = io.Copy(&g.console, console) // an error ends the console as EOF does
	}()
	_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), niceness) // the guest also works at the server's priority
	if err := g.runCommand(ctx, guestEnd, "create", "--pid-file="+filepath.Join(g.dir, pidName)); err != nil {
		return err
	}
	if err := g.findKernel(); err != nil {
		return err
	}
	if g.kernel == nil {
		return g.exitCause()
	}
	return nil
}

// isolateThread moves the calling thread into new mount and network namespaces, and makes the guest's link there.
func (g *guest) isolateThread() (err error) {
	if err := unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_NEWNET); err != nil {
		return fmt.Errorf("make namespaces: %w", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("make namespaces: %w", err)
	}
	g.link, err = makeLink()
	return err
}

// runCommand runs one runsc command of a start. The calling thread must outlast the command. If console is not nil,
// the guest's processes inherit it, and runCommand closes it.
func (g *guest) runCommand(ctx context.Context, console *os.File, command ...string) error {
	var output tail.Buffer
	cmd := g.runsc.command(ctx, command...)
	cmd.Stdout, cmd.Stderr = &output, &output
	if console != nil {
		cmd.Stdout, cmd.Stderr = console, console
	}
	// runsc must not go on making processes after the server has died and the next server has cleaned up.
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	err := cmd.Run()
	_ = console.Close() // the server wrote nothing to the console, which may be nil
	if err == nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if g.Groups.RanOutOfMemory() {
		return g.exitCause()
	}
	if console != nil {
		select {
		case <-g.consoleDone:
		case <-time.After(time.Second):
		}
	}
	message := cmp.Or(g.panicMessage(), g.firstLoggedError(), output.Last(4), g.Console())
	if g.kernel != nil && lostKernel.MatchString(message) {
		select {
		case <-g.kernel.Done():
			return g.exitCause()
		case <-time.After(time.Second):
		}
	}
	return explainFailure(command[0], err, message)
}

// firstLoggedError returns the first message in runsc's error log. The first of runsc's processes to fail is the
// cause, and its output may go nowhere else.
func (g *guest) firstLoggedError() string {
	var first struct{ Msg string }
	_ = json.NewDecoder(strings.NewReader(g.readLog(errorLogName))).Decode(&first) // the log may be empty
	return tail.Clean(first.Msg)
}
