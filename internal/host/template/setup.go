package template

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"cubby/internal/core"
	"cubby/internal/machine/image"
	"cubby/internal/sys/tail"
)

// installPackages is a script that installs the packages named in $PACKAGES.
const installPackages = `set -e
if command -v apt-get >/dev/null; then
	apt-get update -q
	DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends $PACKAGES
	apt-get clean
	rm -rf /var/lib/apt/lists/*
elif command -v apk >/dev/null; then
	apk add --no-cache $PACKAGES
else
	echo "the image has neither apt-get nor apk; install the packages under run" >&2
	exit 1
fi`

// endLeftovers is a script that stops what the set-up left running, so that no file changes while it is saved.
const endLeftovers = `for group in /sys/fs/cgroup/commands/*/; do
	case $(cat /proc/self/cgroup)/ in *"${group#/sys/fs/cgroup}") ;; *) echo 1 >"$group/cgroup.kill" ;; esac
done 2>/dev/null; true`

// setUp applies a spec's files, packages and commands in a guest booted from root, and returns an image of the result.
func (b *builder) setUp(ctx context.Context, job *Job, spec Spec, root image.Image) (result image.Image, err error) {
	rules, err := b.config.Egress.WatchBuild(ctx, job.plan.Tenant, spec.Network)
	if err != nil {
		return result, err
	}
	defer rules.Close()
	t := job.plan
	t.Browser = core.NoBrowser
	// What is installed ends up in the image, so the template's own disk is no bound on it.
	size := core.Size{CPU: t.Size.CPU, MemoryMB: max(t.Size.MemoryMB, 1024), DiskMB: image.MaxRootBytes >> 20}
	job.log("Booting a sandbox for the set-up")
	err = b.withBuildVM(ctx, job, root, size, rules, func(ctx context.Context, vm buildVM) error {
		if _, err := vm.configure(ctx, root, t, b.config.Roots, vm.trustInBundle); err != nil {
			return err
		}
		if err := vm.applySpec(ctx, spec); err != nil {
			return errors.Join(err, vm.firstBlockedHost())
		}
		if len(b.config.Roots) > 0 {
			if err := vm.distrust(ctx, b.config.Roots); err != nil {
				return err
			}
		}
		job.log("Saving the file system")
		result, err = b.newImage(job, root, root.Env, func(archive io.Writer) error {
			return vm.Agent.ExportRoot(ctx, archive, image.MaxRootBytes)
		})
		return err
	})
	return result, err
}

// applySpec copies a spec's files, installs its packages and runs its commands, in that order.
func (vm buildVM) applySpec(ctx context.Context, spec Spec) error {
	if spec.Files != "" {
		vm.job.log("Copying files")
		if err := vm.copyFiles(ctx, spec.Files); err != nil {
			return fmt.Errorf("files: %w", err)
		}
	}
	if names := strings.Join(spec.Packages, " "); names != "" {
		vm.job.log("Installing " + tail.Clean(names))
		env := map[string]string{"PACKAGES": names}
		if err := vm.run(ctx, "installing the packages", installPackages, env, nil); err != nil {
			return err
		}
	}
	for index, cmd := range spec.Run {
		// The command itself stays out of the log: it may hold a token.
		what := fmt.Sprintf("command %d of %d", index+1, len(spec.Run))
		vm.job.log("Running " + what)
		if err := vm.run(ctx, what, "set -e\n"+cmd, nil, nil); err != nil {
			return err
		}
	}
	return vm.run(ctx, "ending the set-up's processes", endLeftovers, nil, nil)
}

// firstBlockedHost returns an error that names the first host that the gateway refused, or nil if it refused none.
// That is a likely cause of a failed step.
func (vm buildVM) firstBlockedHost() error {
	for _, entry := range vm.Gateway.Log() {
		if !entry.Allowed {
			return fmt.Errorf("the set-up could not reach %s: %s", entry.Host, entry.Reason)
		}
	}
	return nil
}

// copyFiles unpacks a tar archive on the host into the guest's root.
func (vm buildVM) copyFiles(ctx context.Context, archivePath string) error {
	file, err := os.Open(archivePath)
	if err != nil {
		return err
	}
	defer file.Close()
	archive := tar.NewReader(bufio.NewReader(file))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("they are not a whole tar archive: %w", err)
		}
		target := path.Join("/", header.Name)
		switch header.Typeflag {
		case tar.TypeDir:
			_, err = vm.Agent.Mkdir(ctx, target)
		case tar.TypeReg:
			_, err = vm.Agent.WriteFile(ctx, target, archive, header.Size, header.FileInfo().Mode().Perm())
		case tar.TypeSymlink:
			env := map[string]string{"LINK": target, "TARGET": header.Linkname}
			err = vm.run(ctx, "ln", `mkdir -p "${LINK%/*}/" && ln -sfn -- "$TARGET" "$LINK"`, env, nil)
		case tar.TypeXGlobalHeader:
		default:
			err = fmt.Errorf("%q is not a file, a folder or a symbolic link", target)
		}
		if err != nil {
			return err
		}
	}
}
