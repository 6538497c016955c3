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

// control is one short conversation with QEMU's monitor, in QMP.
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
	if err = conn.SetDeadline(time.Now().Add(controlLimit)); err == nil {
		err = c.call("qmp_capabilities", nil, nil)
	}
	if err != nil {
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

func (c *control) callWith(rights []byte, name string, arguments map[string]any, result any) error {
	request, err := json.Marshal(struct {
		Execute   string         `json:"execute"`
		Arguments map[string]any `json:"arguments,omitempty"`
	}{name, arguments})
	if err == nil {
		_, _, err = c.conn.WriteMsgUnix(request, rights, nil)
	}
	var answer json.RawMessage
	for err == nil && answer == nil {
		answer, err = c.read()
	}
	if err == nil && result != nil {
		err = json.Unmarshal(answer, result)
	}
	if err != nil {
		return fmt.Errorf("QEMU's %s: %w", name, err)
	}
	return nil
}

// read takes one message, and returns nil for one that answers no call.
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

// migrate moves the devices' state through a socket, while transfer works its
// other end. Memory stays out of it: that is in its own file.
func (c *control) migrate(command string, transfer func(stream *os.File) error) error {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours := os.NewFile(uintptr(pair[0]), "migration")
	transferred := make(chan error, 1)
	go func() { transferred <- errors.Join(transfer(ours), ours.Close()) }()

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
	err = c.call(command, map[string]any{"uri": "fd:state"}, nil)
	for err == nil && c.migration != "completed" {
		if c.migration == "failed" {
			return errors.New("QEMU could not move the devices' state")
		}
		_, err = c.read()
	}
	if err != nil {
		return err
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
		// QEMU may hang up before the stream's trailer; its own verdict is what counts.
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
		return errors.Join(err, os.WriteFile(path, state, 0o600))
	})
}
