package machine

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// FindMke2fs returns the path of the program that formats disks, which is not on an ordinary user's PATH.
func FindMke2fs() (string, error) {
	for _, name := range []string{"mke2fs", "/usr/sbin/mke2fs", "/sbin/mke2fs"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("mke2fs is not installed; run: sudo apt-get install e2fsprogs")
}

// MakeDisk makes an empty ext4 disk that is nearly all holes, so that copying it is cheap.
func MakeDisk(ctx context.Context, path string, sizeMB int) error {
	return format(ctx, path, sizeMB, "-O", "sparse_super2,^resize_inode", "-J", "size=16", "-E", lazily+",num_backup_sb=0")
}

// MakeVolumeDisk makes one that can grow while it is mounted, which sparse_super2 would rule out.
func MakeVolumeDisk(ctx context.Context, path string, sizeMB int) error {
	return format(ctx, path, sizeMB, "-b", "4096", "-O", "^resize_inode,meta_bg", "-J", fmt.Sprint("size=", min(16, max(4, sizeMB/16))), "-E", lazily)
}

const lazily = "lazy_itable_init=1,lazy_journal_init=1,nodiscard"

func format(ctx context.Context, path string, sizeMB int, options ...string) error {
	mke2fs, err := FindMke2fs()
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
