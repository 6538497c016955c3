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

// enterImage lasts until its input ends. Its mounts go with it.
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
	input  io.Closer
}

func openBareBrowser(ctx context.Context, server *rig) (*bareBrowser, error) {
	root, err := fixture.Image(image.Browser)
	if err != nil {
		return nil, err
	}
	b := &bareBrowser{dir: filepath.Join(server.Home, "bare-browser"), env: []string{"HOME=/root", "LANG=C.UTF-8", "PATH=/usr/bin:/bin:/usr/sbin:/sbin"}}
	for name, value := range root.Env {
		b.env = append(b.env, name+"="+value)
	}
	b.holder = exec.CommandContext(ctx, "unshare", "--mount", "--net", "sh", "-c", enterImage, root.Root())
	b.holder.Dir, b.holder.Stderr = b.dir, os.Stderr
	input, inputErr := b.holder.StdinPipe()
	output, outputErr := b.holder.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, os.RemoveAll(b.dir), os.Mkdir(b.dir, 0o755), b.holder.Start()); err != nil {
		return nil, err
	}
	b.input = input
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		return nil, errors.Join(errors.New("the bare Chromium needs root, to mount the image"), b.close())
	}
	return b, nil
}

// run runs a Python script.
func (b *bareBrowser) run(ctx context.Context, script string, output io.Writer, arguments ...string) error {
	cmd := exec.CommandContext(ctx, "nsenter", append([]string{
		fmt.Sprint("--target=", b.holder.Process.Pid), "--mount", "--net", "chroot", filepath.Join(b.dir, "root"), "python3", "-",
	}, arguments...)...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = b.env, strings.NewReader(script), output, os.Stderr
	return cmd.Run()
}

func (b *bareBrowser) close() error {
	return errors.Join(b.input.Close(), b.holder.Wait(), os.RemoveAll(b.dir))
}
