package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"cubby/e2e/fixture"
	"cubby/internal/machine/image"
)

// enterImage mounts the image $0, makes its Chromium trust the certificate $1, and runs until its input ends.
// The mounts end with the script. /tmp is the host's, because Playwright makes the browser's folders there.
const enterImage = `set -e; mkdir -p image upper work root
mount -o loop,ro "$0" image
mount -t overlay -o lowerdir=image,upperdir=upper,workdir=work,volatile overlay root
mount -t proc proc root/proc; mount -t sysfs sysfs root/sys; mount --rbind /dev root/dev; mount --bind /tmp root/tmp
mkdir -p root/root/.pki/nssdb
chroot root certutil -d sql:/root/.pki/nssdb -N --empty-password
chroot root certutil -d sql:/root/.pki/nssdb -A -a -t C,, -n shop <"$1"
echo ready; exec cat`

// launchInImage is the program that Playwright launches. It takes the holder's PID and the image's folder.
// It skips the image's own launcher, so that Chromium gets Playwright's flags, which turn background networking off.
// Only the benchmark's sites have an address.
const launchInImage = `#!/bin/sh
HOME=/root exec nsenter --target=%d --mount chroot '%s' /usr/lib/chromium/chromium-headless-shell \
	--no-proxy-server --host-resolver-rules='MAP *.example 127.0.0.1, MAP * ~NOTFOUND' "$@"
`

// bareBrowser is the local browser: the guest image's own Chromium, as a plain process of the host.
type bareBrowser struct {
	dir    string
	holder *exec.Cmd
	// input keeps the holder running until it is closed.
	input io.Closer
}

func openBareBrowser(ctx context.Context, server *testbed) (*bareBrowser, error) {
	root, err := fixture.Image(image.Browser)
	if err != nil {
		return nil, err
	}
	b := &bareBrowser{dir: filepath.Join(server.Home, "bare-browser")}
	if err := os.RemoveAll(b.dir); err != nil {
		return nil, err
	}
	if err := os.Mkdir(b.dir, 0o755); err != nil {
		return nil, err
	}
	b.holder = exec.CommandContext(ctx, "unshare", "--mount", "sh", "-c", enterImage, root.Root(), server.shop.CAPath())
	b.holder.Dir = b.dir
	b.holder.Stderr = os.Stderr
	b.input, err = b.holder.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := b.holder.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := b.holder.Start(); err != nil {
		return nil, fmt.Errorf("enter the browser image: %w", err)
	}
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		return nil, errors.Join(errors.New("the bare Chromium needs root, to mount the image"), b.close())
	}
	launcher := fmt.Sprintf(launchInImage, b.holder.Process.Pid, filepath.Join(b.dir, "root"))
	if err := os.WriteFile(b.program(), []byte(launcher), 0o755); err != nil {
		return nil, errors.Join(err, b.close())
	}
	return b, nil
}

// program is the path to give Playwright as the browser's executable.
func (b *bareBrowser) program() string { return filepath.Join(b.dir, "chromium") }

func (b *bareBrowser) close() error {
	closeErr := b.input.Close()
	waitErr := b.holder.Wait()
	return errors.Join(closeErr, waitErr, os.RemoveAll(b.dir))
}
