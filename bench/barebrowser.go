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
	"strings"

	"cubby/e2e/fixture"
	"cubby/internal/machine/image"
)

// enterImage mounts the image, and runs until its input ends. The mounts end with the script.
const enterImage = `set -e; mkdir -p image upper work root
mount -o loop,ro "$0" image
mount -t overlay -o lowerdir=image,upperdir=upper,workdir=work,volatile overlay root
mount -t proc proc root/proc; mount -t sysfs sysfs root/sys; mount --rbind /dev root/dev
echo ready; exec cat`

// bareBrowser runs the guest image's own Chromium and Playwright as plain processes of the host, with no network.
type bareBrowser struct {
	dir    string
	env    []string
	holder *exec.Cmd
	// input keeps the holder running until it is closed.
	input io.Closer
}

func openBareBrowser(ctx context.Context, server *testbed) (*bareBrowser, error) {
	root, err := fixture.Image(image.Browser)
	if err != nil {
		return nil, err
	}
	b := &bareBrowser{
		dir: filepath.Join(server.Home, "bare-browser"),
		env: []string{"HOME=/root", "LANG=C.UTF-8", "PATH=/usr/bin:/bin:/usr/sbin:/sbin"},
	}
	for name, value := range root.Env {
		b.env = append(b.env, name+"="+value)
	}
	if err := os.RemoveAll(b.dir); err != nil {
		return nil, err
	}
	if err := os.Mkdir(b.dir, 0o755); err != nil {
		return nil, err
	}
	b.holder = exec.CommandContext(ctx, "unshare", "--mount", "--net", "sh", "-c", enterImage, root.Root())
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
	return b, nil
}

// run runs a Python script.
func (b *bareBrowser) run(ctx context.Context, script string, output io.Writer, arguments ...string) error {
	target := fmt.Sprint("--target=", b.holder.Process.Pid)
	python := []string{target, "--mount", "--net", "chroot", filepath.Join(b.dir, "root"), "python3", "-"}
	cmd := exec.CommandContext(ctx, "nsenter", append(python, arguments...)...)
	cmd.Env = b.env
	cmd.Stdin = strings.NewReader(script)
	cmd.Stdout = output
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("run a script on the bare Chromium: %w", err)
	}
	return nil
}

func (b *bareBrowser) close() error {
	closeErr := b.input.Close()
	waitErr := b.holder.Wait()
	return errors.Join(closeErr, waitErr, os.RemoveAll(b.dir))
}
