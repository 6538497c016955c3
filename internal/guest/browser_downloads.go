package guest

import (
	"bytes"
	"encoding/binary"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/downloads"
	"cubby/internal/guest/proto/wire"
)

// downloaded lists the resident browser's downloads. It outlives the browser's restarts.
var downloaded = downloads.List{Dir: wire.DownloadsDir}

// shareDownloadFolders gives each of Playwright's new download folders to the browser's user.
//
// A script that attaches to the resident browser runs as root, makes a private
// folder in /tmp, and tells the browser to download there. Every download would fail.
func shareDownloadFolders() error {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return err
	}
	watch := os.NewFile(uintptr(fd), "inotify")
	if _, err := unix.InotifyAddWatch(fd, "/tmp", unix.IN_CREATE); err != nil {
		closeAll(watch)
		return err
	}
	go func() {
		buffer := make([]byte, 4096)
		for {
			size, err := watch.Read(buffer)
			if err != nil {
				return
			}
			for events := buffer[:size]; len(events) >= unix.SizeofInotifyEvent; {
				end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(events[12:]))
				name := string(bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00"))
				if strings.HasPrefix(name, "playwright-artifacts-") {
					giveToBrowser("/tmp/" + name)
				}
				events = events[end:]
			}
		}
	}()
	return nil
}

// giveToBrowser makes the browser's user the owner of a folder. It follows no link, since the browser can write /tmp.
func giveToBrowser(path string) {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return
	}
	defer dir.Close()
	_ = dir.Chown(browserUID, browserUID) // the script sees its download fail
}
