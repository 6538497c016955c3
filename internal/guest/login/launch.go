package login

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// The image's launch script for Chromium has both of these values too.
const (
	// LaunchCommand is the first argument that makes the agent's program call Launch.
	LaunchCommand = "launch-browser"
	launchSocket  = "/dev/.cubby/browsers"
)

// These say how a launched browser's client reaches the browser. Each launch sends the agent four files: the browser's
// two DevTools pipes, and a pair between which the agent relays.
const (
	// byPipe means that the pair is the client's DevTools pipes.
	byPipe byte = 'p'
	// byPort means that the pair is the browser's standard error, which tells the client the port, and its destination.
	byPort byte = 'w'
)

// The descriptors on which Chromium reads DevTools commands and writes its answers.
const commandsFD, answersFD = 3, 4

// Launch replaces this process with the browser in argv, connected to the agent by a pair of pipes.
// It returns only on failure.
func Launch(argv []string) error {
	const pipeFlag = "--remote-debugging-pipe"
	isDebuggingFlag := func(argument string) bool { return strings.HasPrefix(argument, "--remote-debugging-") }
	// Remote debugging is never switched on here, since Chromium then refuses flags such as --screenshot.
	if !slices.ContainsFunc(argv, isDebuggingFlag) {
		return unix.Exec(argv[0], argv, os.Environ())
	}
	var commands, answers, messages [2]int
	if err := errors.Join(highPipe(&commands), highPipe(&answers), highPipe(&messages)); err != nil {
		return err
	}
	how := byPipe
	forAgent := []int{commands[1], answers[0], commandsFD, answersFD}
	forBrowser := map[int]int{commandsFD: commands[0], answersFD: answers[1]}
	if !slices.Contains(argv, pipeFlag) {
		how = byPort
		forAgent = []int{commands[1], answers[0], messages[0], unix.Stderr}
		forBrowser[unix.Stderr] = messages[1]
		argv = slices.Insert(argv, 1, pipeFlag)
	}
	if err := sendToAgent(how, forAgent); err != nil {
		return fmt.Errorf("ask for the sandbox's login: %w", err)
	}
	for number, fd := range forBrowser {
		if err := unix.Dup3(fd, number, 0); err != nil {
			return err
		}
	}
	return unix.Exec(argv[0], argv, os.Environ())
}

// highPipe makes a pipe whose descriptors are above the numbers that the browser is to be given.
func highPipe(ends *[2]int) error {
	const lowestFD = 10
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return err
	}
	for i, fd := range ends {
		high, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, lowestFD)
		if err != nil {
			return err
		}
		ends[i] = high
	}
	return nil
}

func sendToAgent(how byte, descriptors []int) error {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	connect := func() error { return unix.Connect(socket, &unix.SockaddrUnix{Name: launchSocket}) }
	if err := retryOnEINTR(connect); err != nil {
		return err
	}
	rights := unix.UnixRights(descriptors...)
	return retryOnEINTR(func() error { return unix.Sendmsg(socket, []byte{how}, rights, nil, 0) })
}

func retryOnEINTR(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
