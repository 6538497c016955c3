package image

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"cubby/internal/sys/tail"
)

// InstallBuildTools is the command that installs what building an image needs.
const InstallBuildTools = "sudo apt-get install mmdebstrap debian-archive-keyring uidmap"

const progressInterval = 5 * time.Second

func buildDebian(ctx context.Context, recipe Recipe, dir string, progress func(string)) error {
	if _, err := exec.LookPath("mmdebstrap"); err != nil {
		return errors.New("mmdebstrap is not installed; run: " + InstallBuildTools)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	staging, err := os.MkdirTemp("", "cubby-recipe-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	if err := stageRecipe(recipe, staging); err != nil {
		return err
	}
	progress(fmt.Sprintf("Building the %s image from Debian %s. This takes a few minutes, once.", recipe.Name, suite))
	err = writeRoot(dir, func(root io.Writer) error {
		return pipe(
			func(archive io.Writer) error { return runMmdebstrap(ctx, recipe, staging, archive, progress) },
			func(archive io.Reader) error { return splitKernel(archive, root, dir) },
		)
	})
	if err != nil {
		return err
	}
	_, err = commit(dir, recipe.env)
	return err
}

// stageRecipe copies the recipe's files to a folder where mmdebstrap's subordinate user can read them.
func stageRecipe(recipe Recipe, staging string) error {
	files := map[string][]byte{}
	for _, name := range slices.Concat(recipe.scripts, recipe.files) {
		files[name] = recipeFile(name)
	}
	rootsPath := cmp.Or(os.Getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt")
	if roots, err := os.ReadFile(rootsPath); err == nil {
		files["host-roots.pem"] = roots
	}
	if err := os.Chmod(staging, 0o755); err != nil {
		return err
	}
	for name, content := range files {
		if err := saveShared(filepath.Join(staging, name), bytes.NewReader(content)); err != nil {
			return err
		}
	}
	return nil
}

func runMmdebstrap(ctx context.Context, recipe Recipe, staging string, archive io.Writer, progress func(string)) error {
	args := []string{
		"--mode=unshare", "--variant=apt", "--format=tar", "--verbose", "--architectures=amd64",
		"--include=" + strings.Join(recipe.packages, ","),
		`--aptopt=Acquire::Languages "none"`, `--aptopt=Acquire::Retries "3"`,
		"--dpkgopt=force-unsafe-io", "--dpkgopt=path-exclude=/usr/share/man/*",
		`--customize-hook=mkdir "$1/tmp/recipe" && cp "$CUBBY_RECIPE"/* "$1/tmp/recipe"`,
	}
	for _, script := range recipe.scripts {
		args = append(args, `--customize-hook=HOME=/root chroot "$1" sh /tmp/recipe/`+script)
	}
	args = append(args, `--customize-hook=rm -rf "$1/tmp/recipe" "$1/etc/resolv.conf" "$1/etc/hostname"`, suite, "-")

	var log tail.Buffer
	var shown time.Time
	lines := &tail.Lines{Emit: func(line string) {
		if time.Since(shown) > progressInterval {
			shown = time.Now()
			progress("  " + line[:min(len(line), 110)])
		}
	}}
	cmd := exec.CommandContext(ctx, "mmdebstrap", args...)
	cmd.Dir = "/"
	cmd.Env = append(buildEnvironment(), "CUBBY_RECIPE="+staging)
	cmd.Stdout, cmd.Stderr = archive, io.MultiWriter(&log, lines)
	// Cancelling interrupts the whole process group, as a terminal would, so that mmdebstrap cleans up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }
	cmd.WaitDelay = 30 * time.Second
	err := cmd.Run()
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("mmdebstrap: %w: %s", err, log.Last(10))
}

// buildEnvironment passes on proxy and mirror settings, and keeps the server's
// secrets from the packages' scripts.
func buildEnvironment() []string {
	env := []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin:" + os.Getenv("PATH"), "LANG=C.UTF-8"}
	for _, name := range []string{
		"TMPDIR", "HOME", "USER", "PIP_INDEX_URL", "npm_config_registry", "NPM_CONFIG_REGISTRY",
		"http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY",
	} {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// splitKernel copies an archive to root, except for the kernel's files in /boot/cubby, which it saves in dir.
func splitKernel(archive io.Reader, root io.Writer, dir string) error {
	reader, writer := tar.NewReader(archive), tar.NewWriter(root)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return writer.Close()
		}
		if err != nil {
			return err
		}
		name := path.Clean(header.Name)
		switch {
		case name == "." || name == "boot/cubby":
		case path.Dir(name) == "boot/cubby":
			err = saveShared(filepath.Join(dir, path.Base(name)), reader)
		default:
			err = copyEntry(writer, header, reader)
		}
		if err != nil {
			return err
		}
	}
}

func copyEntry(archive *tar.Writer, header *tar.Header, content io.Reader) error {
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}

// saveShared writes a file that every user can read.
func saveShared(path string, content io.Reader) error {
	file, err := createShared(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
