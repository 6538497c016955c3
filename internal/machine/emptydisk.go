package machine

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// FindExt4Tool returns the path of one of e2fsprogs' programs, which are not on an ordinary user's PATH.
func FindExt4Tool(name string) (string, error) {
	for _, dir := range []string{"", "/usr/sbin/", "/sbin/"} {
		if path, err := exec.LookPath(dir + name); err == nil {
			return path, nil
		}
	}
	return "", errors.New(name + " is not installed; run: sudo apt-get install e2fsprogs")
}

// MakeDisk makes an empty ext4 disk that is nearly all holes, so that copying it is cheap.
func MakeDisk(ctx context.Context, path string, sizeMB int) error {
	return format(ctx, path, sizeMB, "-O", "sparse_super2,^resize_inode", "-J", "size=16", "-E", lazily+",num_backup_sb=0")
}

// MakeVolumeDisk makes one that can grow while it is mounted, which sparse_super2 would rule out.
func MakeVolumeDisk(ctx context.Context, path string, sizeMB int) error {
	return format(ctx, path, sizeMB, "-b", "4096", "-O", "^resize_inode,meta_bg", "-J", fmt.Sprint("size=", min(16, max(4, sizeMB/16))), "-E", lazily)
}

// MakeDiskOf makes one that holds a folder's files.
func MakeDiskOf(ctx context.Context, path string, sizeMB int, folder string) error {
	return format(ctx, path, sizeMB, "-d", folder, "-E", lazily)
}

const lazily = "lazy_itable_init=1,lazy_journal_init=1,nodiscard"

func format(ctx context.Context, path string, sizeMB int, options ...string) error {
	mke2fs, err := FindExt4Tool("mke2fs")
	if err != nil {
		return err
	}
	arguments := append([]string{"-q", "-F", "-t", "ext4", "-T", "default", "-m", "0"}, options...)
	output, err := exec.CommandContext(ctx, mke2fs, append(arguments, path, fmt.Sprintf("%dM", sizeMB))...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("mke2fs: %w: %s", err, strings.TrimSpace(string(output)))
	}
	return nil
}
