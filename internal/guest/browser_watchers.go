package guest

import (
	"bytes"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// scanInterval is short compared with the time that a browser takes to start.
const scanInterval = 150 * time.Millisecond

// watchers has the address of each of the resident browser's clients that only watches.
var watchers sync.Map

// followBrowsers sends the browsers' DevTools ports, and sends them again after each change, until the server hangs up.
// It scans the processes only when the listening sockets have changed.
func (*agent) followBrowsers(c *call) error {
	left := make(chan struct{})
	go func() {
		defer close(left)
		_, _ = io.Copy(io.Discard, c.socket) // the server sends nothing, and hangs up
	}()
	var known map[uint16]string
	for {
		table, _ := os.ReadFile("/proc/net/tcp") // the kernel always has it
		if sockets := listeningSockets(string(table)); known == nil || !maps.Equal(sockets, known) {
			known = sockets
			if err := c.reply(devToolsPorts(string(table))); err != nil {
				return err
			}
		}
		select {
		case <-left:
			return nil
		case <-c.gone:
			return nil
		case <-time.After(scanInterval):
		}
	}
}

// devToolsPorts returns, in order, the ports on which a browser accepts DevTools clients.
// The table is the text of /proc/net/tcp.
func devToolsPorts(table string) (ports []uint16) {
	held := map[string]bool{}
	processes, _ := filepath.Glob("/proc/[0-9]*") // the pattern is valid
	for _, process := range processes {
		// Each of these reads fails only for a process that has ended.
		argv, _ := os.ReadFile(process + "/cmdline")
		if !bytes.Contains(argv, []byte("--remote-debugging-port")) || bytes.Contains(argv, []byte("--type=")) {
			continue
		}
		descriptors, _ := filepath.Glob(process + "/fd/*")
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(descriptor)
			held[target] = true
		}
	}
	for port, inode := range listeningSockets(table) {
		if held["socket:["+inode+"]"] {
			ports = append(ports, port)
		}
	}
	slices.Sort(ports)
	return ports
}
