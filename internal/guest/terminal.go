package guest

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/ioctl"
	"cubby/internal/guest/proto/wire"
)

// openTerminal runs a command on a pseudo-terminal. Unlike other commands it
// ends with its connection, as a shell does when its line drops.
func (a *agent) openTerminal(c *call) error {
	if c.Start == nil {
		return failf(wire.CauseInvalid, "a command is missing")
	}
	master, slave, err := openPseudoTerminal(c.Start.Terminal)
	if err != nil {
		return fmt.Errorf("open a terminal: %w", err)
	}
	cmd, exited, err := a.launch(c, [3]*os.File{slave, slave, slave}, true)
	closeAll(slave)
	if err != nil {
		closeAll(master)
		return err
	}
	reader := cmd.output.follow(0)
	defer reader.leave()
	go cmd.supervise(exited, source{wire.KindStdout, master})
	hungUp := make(chan struct{})
	go func() {
		defer close(hungUp)
		c.feedTerminal(master)
	}()
	go func() {
		// Keys that nothing reads block the feeder, which then cannot see the hang-up.
		select {
		case <-hungUp:
		case <-c.gone:
		}
		reader.leave()
		if cmd.state().Exit == nil {
			_ = cmd.group.kill() // nobody is left to tell
		}
	}()
	c.Follow = true
	return c.sendOutput(cmd, reader)
}

// feedTerminal passes on keys and sizes until the server hangs up.
func (c *call) feedTerminal(master *os.File) {
	for {
		kind, payload, err := c.ReadFrame()
		if err != nil {
			return
		}
		// These fail once the shell has ended, which the output side reports.
		var size wire.TerminalSize
		if kind == wire.KindData {
			_, _ = master.Write(payload)
		} else if wire.Decode(payload, &size) == nil {
			_ = resize(master, size)
		}
	}
}

func openPseudoTerminal(size wire.TerminalSize) (master, slave *os.File, err error) {
	master, err = os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	var number int
	err = ioctl.WithFD(master, func(fd int) (err error) {
		number, err = unix.IoctlGetInt(fd, unix.TIOCGPTN)
		return errors.Join(err, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	})
	if err := errors.Join(err, resize(master, size)); err != nil {
		closeAll(master)
		return nil, nil, err
	}
	slave, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		closeAll(master)
		return nil, nil, err
	}
	return master, slave, nil
}

func resize(master *os.File, size wire.TerminalSize) error {
	return ioctl.WithFD(master, func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Cols})
	})
}
