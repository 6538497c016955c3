// Package ext4 runs the host's e2fsprogs to make ext4 file systems in files.
package ext4

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// LazyInit is the value for mke2fs's -E that leaves tables and journal unwritten, so that the file stays sparse.
const LazyInit = "lazy_itable_init=1,lazy_journal_init=1,nodiscard"

// FindTool returns the path of one of e2fsprogs' programs, which are not on an ordinary user's PATH.
func FindTool(name string) (string, error) {
	for _, dir := range []string{"", "/usr/sbin/", "/sbin/"} {
		if path, err := exec.LookPath(dir + name); err == nil {
			return path, nil
		}
	}
	return "", errors.New(name + " is not installed; run: sudo apt-get install e2fsprogs")
}

// Format makes a file system with no reserved blocks in the file at path. The options are further ones for mke2fs.
func Format(ctx context.Context, path string, sizeMB int, options ...string) error {
	mke2fs, err := FindTool("mke2fs")
	if err != nil {
		return err
	}
	arguments := append([]string{"-q", "-F", "-t", "ext4", "-T", "default", "-m", "0"}, options...)
	arguments = append(arguments, path, fmt.Sprintf("%dM", sizeMB))
	output, err := exec.CommandContext(ctx, mke2fs, arguments...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("mke2fs: %w: %s", err, strings.TrimSpace(string(output)))
	}
	return nil
}
