package login

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/proto/devtools"
)

// listenForLaunches accepts the connections that Launch makes, from now on.
func (m *Manager) listenForLaunches() error {
	listener, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(
		os.MkdirAll(filepath.Dir(launchSocket), 0o711),
		os.RemoveAll(launchSocket),
		unix.Bind(listener, &unix.SockaddrUnix{Name: launchSocket}),
		os.Chmod(launchSocket, 0o600),
		unix.Listen(listener, 64),
	); err != nil {
		return errors.Join(err, unix.Close(listener))
	}
	go func() {
		for {
			socket, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC)
			if err != nil {
				time.Sleep(10 * time.Millisecond) // a guest that is short of descriptors may recover
				continue
			}
			go m.serveLaunch(socket)
		}
	}()
	return nil
}

// receiveFiles reads the message that sendToAgent sends, and closes the socket.
func receiveFiles(socket int) (how byte, files []*os.File) {
	defer func() { _ = unix.Close(socket) }() // nothing was written to it
	word, rights := make([]byte, 1), make([]byte, unix.CmsgSpace(4*4))
	var size int
	// Errors are ignored here: any failure leaves too few files, which the caller checks.
	_ = retryOnEINTR(func() (err error) {
		_, size, _, _, err = unix.Recvmsg(socket, word, rights, unix.MSG_CMSG_CLOEXEC)
		return err
	})
	messages, _ := unix.ParseSocketControlMessage(rights[:size])
	for _, message := range messages {
		descriptors, _ := unix.ParseUnixRights(&message)
		for _, fd := range descriptors {
			// Closing a non-blocking file ends a read of it.
			// The last file stays blocking: it is only written, and the script may share it.
			if len(files) < 3 {
				_ = unix.SetNonblock(fd, true)
			}
			files = append(files, os.NewFile(uintptr(fd), "browser"))
		}
	}
	return word[0], files
}

// serveLaunch blocks a script's client until its browser has the login, and then relays until the browser ends.
// If the browser cannot be given the login, closing the pipes ends it, so the script fails and does not run logged out.
func (m *Manager) serveLaunch(socket int) {
	how, files := receiveFiles(socket)
	defer func() {
		for _, file := range files {
			_ = file.Close() // these are pipes
		}
	}()
	if len(files) != 4 {
		return
	}
	commands, answers, from, to := files[0], files[1], files[2], files[3]
	r := &relay{conn: devtools.New(devtools.WriteTo(commands)), toClient: devtools.WriteTo(to)}
	go func() {
		defer r.conn.End()
		devtools.ReadFrom(answers, r.fromBrowser)
	}()
	b, err := m.attach(r.conn, false)
	switch {
	case how == byPort:
		if err != nil {
			err = errors.Join(err, commands.Close())
			_, _ = fmt.Fprintln(to, "cubby: give this browser the sandbox's login:", err) // the script may have gone
		}
		_, _ = io.Copy(to, from) // it ends with the browser
	case err == nil:
		r.begin(b)
		go func() {
			defer commands.Close()
			devtools.ReadFrom(from, r.fromClient)
		}()
		<-r.conn.Ended()
	}
}
