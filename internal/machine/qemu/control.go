package qemu

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	controlLimit    = 2 * time.Minute
	maxControlBytes = 1 << 20
)

// control is a short-lived connection to QEMU's monitor, which speaks QMP.
type control struct {
	conn    *net.UnixConn
	decoder *json.Decoder
	unwatch func() bool
	// migration is the status in the latest MIGRATION event.
	migration string
}

func dialControl(ctx context.Context, dir string) (*control, error) {
	conn, err := inFolder(dir, func(short string) (*net.UnixConn, error) {
		return net.DialUnix("unix", nil, &net.UnixAddr{Name: filepath.Join(short, controlSocket)})
	})
	if err != nil {
		return nil, fmt.Errorf("reach QEMU's monitor: %w", errors.Unwrap(err))
	}
	c := &control{conn: conn, decoder: json.NewDecoder(io.LimitReader(conn, maxControlBytes))}
	c.unwatch = context.AfterFunc(ctx, func() { _ = conn.Close() }) // fails the call in progress
	if err := conn.SetDeadline(time.Now().Add(controlLimit)); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	if err := c.call("qmp_capabilities", nil, nil); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *control) Close() error {
	if !c.unwatch() {
		return nil
	}
	return c.conn.Close()
}

func (c *control) call(name string, arguments map[string]any, result any) error {
	return c.callWith(nil, name, arguments, result)
}

// callWith is call that also passes the file descriptors in rights.
func (c *control) callWith(rights []byte, name string, arguments map[string]any, result any) error {
	if err := c.roundTrip(rights, name, arguments, result); err != nil {
		return fmt.Errorf("QEMU's %s: %w", name, err)
	}
	return nil
}

func (c *control) roundTrip(rights []byte, name string, arguments map[string]any, result any) error {
	request, err := json.Marshal(struct {
		Execute   string         `json:"execute"`
		Arguments map[string]any `json:"arguments,omitempty"`
	}{name, arguments})
	if err != nil {
		return err
	}
	if _, _, err := c.conn.WriteMsgUnix(request, rights, nil); err != nil {
		return err
	}
	var answer json.RawMessage
	for answer == nil {
		answer, err = c.read()
		if err != nil {
			return err
		}
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal(answer, result)
}

// read reads one message. It returns nil for a message that is not an answer, such as an event.
func (c *control) read() (json.RawMessage, error) {
	var message struct {
		Return json.RawMessage
		Error  *struct{ Desc string }
		Event  string
		Data   struct{ Status any }
	}
	if err := c.decoder.Decode(&message); err != nil {
		return nil, err
	}
	if message.Error != nil {
		return nil, errors.New(message.Error.Desc)
	}
	if message.Event == "MIGRATION" {
		c.migration = fmt.Sprint(message.Data.Status)
	}
	return message.Return, nil
}

// migrate moves the devices' state through a socket pair, while transfer reads or writes our end. Memory is left out,
// because it has its own file.
func (c *control) migrate(command string, transfer func(stream *os.File) error) error {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours := os.NewFile(uintptr(pair[0]), "migration")
	transferred := make(chan error, 1)
	go func() {
		err := transfer(ours)
		transferred <- errors.Join(err, ours.Close())
	}()

	err = c.callWith(syscall.UnixRights(pair[1]), "getfd", map[string]any{"fdname": "state"}, nil)
	if err = errors.Join(err, syscall.Close(pair[1])); err != nil {
		return err
	}
	if err := c.call("migrate-set-capabilities", map[string]any{"capabilities": []map[string]any{
		{"capability": "x-ignore-shared", "state": true},
		{"capability": "events", "state": true},
	}}, nil); err != nil {
		return err
	}
	if err := c.call(command, map[string]any{"uri": "fd:state"}, nil); err != nil {
		return err
	}
	for c.migration != "completed" {
		if c.migration == "failed" {
			return errors.New("QEMU could not move the devices' state")
		}
		if _, err := c.read(); err != nil {
			return err
		}
	}
	return <-transferred
}

// loadDevices finishes a restore, and lets the guest run.
func (c *control) loadDevices(path string) error {
	state, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := c.migrate("migrate-incoming", func(stream *os.File) error {
		// QEMU may hang up before the stream's trailer, so only its MIGRATION event says whether the load worked.
		_, _ = stream.Write(state)
		return nil
	}); err != nil {
		return fmt.Errorf("load %s: %w", path, err)
	}
	return c.call("cont", nil, nil)
}

// saveDevices stops the guest, and saves all but its memory and its disk.
func (c *control) saveDevices(path string) error {
	if err := c.call("stop", nil, nil); err != nil {
		return err
	}
	return c.migrate("migrate", func(stream *os.File) error {
		state, err := io.ReadAll(stream)
		if err != nil {
			return err
		}
		return os.WriteFile(path, state, 0o600)
	})
}
