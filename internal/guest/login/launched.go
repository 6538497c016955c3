package login

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/proto/devtools"
)

// listenForLaunches serves Launch from now on.
func (k *Keeper) listenForLaunches() error {
	listener, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(
		os.MkdirAll(filepath.Dir(launchSocket), 0o711), os.RemoveAll(launchSocket),
		unix.Bind(listener, &unix.SockaddrUnix{Name: launchSocket}), os.Chmod(launchSocket, 0o600), unix.Listen(listener, 64),
	); err != nil {
		return errors.Join(err, unix.Close(listener))
	}
	go func() {
		for {
			if socket, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC); err == nil {
				go k.serveLaunch(socket)
			} else {
				time.Sleep(10 * time.Millisecond) // a guest that is short of descriptors may recover
			}
		}
	}()
	return nil
}

func receiveFiles(socket int) (how byte, files []*os.File) {
	defer func() { _ = unix.Close(socket) }() // nothing was written to it
	word, rights := make([]byte, 1), make([]byte, unix.CmsgSpace(4*4))
	var size int
	// After any failure there are too few files.
	_ = uninterrupted(func() (err error) {
		_, size, _, _, err = unix.Recvmsg(socket, word, rights, unix.MSG_CMSG_CLOEXEC)
		return err
	})
	messages, _ := unix.ParseSocketControlMessage(rights[:size])
	for _, message := range messages {
		descriptors, _ := unix.ParseUnixRights(&message)
		for _, fd := range descriptors {
			// So that closing one ends a read of it. The last may be shared with the script, and is only written.
			if len(files) < 3 {
				_ = unix.SetNonblock(fd, true)
			}
			files = append(files, os.NewFile(uintptr(fd), "browser"))
		}
	}
	return word[0], files
}

// serveLaunch keeps a script's browser from its client until that has the login, and attends it to its end.
// Closing the pipes ends a browser that could not be given the login, so the script fails rather than runs logged out.
func (k *Keeper) serveLaunch(socket int) {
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
	b, err := k.attend(r.conn, false)
	switch {
	case how == byPort:
		if err != nil {
			_, _ = fmt.Fprintln(to, "cubby: give this browser the sandbox's login:", errors.Join(err, commands.Close()))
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

// relay shares a browser's pipes between its client and the agent.
type relay struct {
	conn *devtools.Conn

	mu       sync.Mutex
	toClient func([]byte) error
	// browser is nil until the client may speak.
	browser *browser
	// creating has the ids of the client's requests for a new context.
	creating []int
}

func (r *relay) begin(b *browser) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.browser = b
}

func (r *relay) pass(text []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.browser != nil {
		_ = r.toClient(text) // a client that has gone has closed its other pipe too
	}
}

// later holds one message back for some work, and not the rest: the client may have to answer for that work to finish.
func (r *relay) later(work func(context.Context) error, send func()) {
	go func() {
		defer send()
		ctx, cancel := context.WithTimeout(context.Background(), workLimit)
		defer cancel()
		_ = work(ctx) // the login's next check finds out
	}()
}

func (r *relay) fromBrowser(text []byte) {
	if r.conn.Owns(text) {
		r.conn.Deliver(text)
		return
	}
	var answer struct {
		Result struct{ BrowserContextID string }
	}
	if id, isAnswer := devtools.AnswerID(text); isAnswer && r.wasCreating(id) && json.Unmarshal(text, &answer) == nil && answer.Result.BrowserContextID != "" {
		// Now, since a client can use a context's cookies without ever opening a page.
		r.later(r.browser.contextOf(answer.Result.BrowserContextID).seed, func() { r.pass(text) })
		return
	}
	r.pass(text)
}

func (r *relay) wasCreating(id int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	count := len(r.creating)
	r.creating = slices.DeleteFunc(r.creating, func(other int) bool { return other == id })
	return len(r.creating) < count
}

func (r *relay) fromClient(text []byte) {
	forward := func() { _ = r.conn.Forward(text) } // the browser's end is noticed on its other pipe
	var command devtools.Message
	if head := text[:min(len(text), 128)]; bytes.Contains(head, []byte(`"Target.`)) || bytes.Contains(head, []byte(`"Browser.`)) {
		_ = json.Unmarshal(text, &command) // the browser refuses what is malformed
	}
	switch rules, _ := r.browser.keeper.currentRules(); command.Method {
	case "Target.createBrowserContext":
		r.mu.Lock()
		r.creating = append(r.creating, command.ID)
		r.mu.Unlock()
	case "Target.closeTarget", "Target.disposeBrowserContext", "Browser.close":
		if rules.Follow {
			r.later(r.browser.harvest, forward)
			return
		}
		if r.browser.keeper.Tag() != "" {
			r.later(r.browser.noteTaskChanges, forward)
			return
		}
	}
	forward()
}
