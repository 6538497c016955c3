package transfer

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// Digests holds the SHA-256 of uploaded files, by guest path.
type Digests map[string][sha256.Size]byte

// Upload copies a local file or folder to guestPath, and records each file in sent.
// It follows a link only if that is localPath itself, because a link inside a folder
// could give the guest a file that the user never meant to share.
func (c *Copier) Upload(ctx context.Context, localPath, guestPath string, sent Digests) error {
	info, err := os.Stat(localPath)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return c.uploadFile(ctx, localPath, guestPath, sent)
	}
	// The trailing separator makes the walk enter a linked folder.
	return filepath.WalkDir(localPath+string(filepath.Separator), func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		relative, err := filepath.Rel(localPath, file)
		if err != nil {
			return err
		}
		switch target := path.Join(guestPath, filepath.ToSlash(relative)); {
		case entry.IsDir():
			return c.Client.MakeDir(ctx, c.SandboxID, target)
		case entry.Type().IsRegular():
			return c.uploadFile(ctx, file, target, sent)
		}
		c.skip(file, "it is a link or a special file")
		return nil
	})
}

func (c *Copier) uploadFile(ctx context.Context, localPath, guestPath string, sent Digests) error {
	file, err := os.Open(localPath)
	if err != nil {
		return err
	}
	defer closeReader(file)
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return c.Send(ctx, file, guestPath, info.Mode().Perm(), sent)
}

// Send writes content to guestPath, and records its digest in sent.
func (c *Copier) Send(ctx context.Context, content io.Reader, guestPath string, mode fs.FileMode, sent Digests) error {
	if c.ForBrowser {
		mode |= 0o444
	}
	hash := sha256.New()
	if _, err := c.Client.WriteFile(ctx, c.SandboxID, guestPath, io.TeeReader(content, hash), mode); err != nil {
		return fmt.Errorf("copy in %s: %w", guestPath, err)
	}
	sent[guestPath] = [sha256.Size]byte(hash.Sum(nil))
	return nil
}
