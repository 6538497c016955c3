// Package safesave saves files whose names are not trusted, such as a site's downloads, in a user's folder.
package safesave

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"
)

const (
	maxNameBytes = 200
	// maxNameAttempts limits the search for an unused name.
	maxNameAttempts = 10_000
)

// ErrTooLarge is returned for a file that is over its size limit.
var ErrTooLarge = errors.New("over the limit")

// Save writes a file directly in dir, under an unused name that resembles the suggested name.
// If it fails, it leaves no file.
func Save(dir, suggested string, content io.Reader, limit int64) (path string, size int64, err error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", 0, err
	}
	file, err := createNew(dir, safeName(suggested))
	if err != nil {
		return "", 0, err
	}
	size, err = Copy(file, content, limit)
	if err = errors.Join(err, file.Close()); err != nil {
		return "", 0, errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), size, nil
}

// Copy is like [io.Copy], but fails with ErrTooLarge if there are more than limit bytes.
func Copy(to io.Writer, content io.Reader, limit int64) (int64, error) {
	size, err := io.Copy(to, io.LimitReader(content, limit+1))
	if size > limit {
		err = ErrTooLarge
	}
	return size, err
}

func createNew(dir, name string) (*os.File, error) {
	extension := filepath.Ext(name)
	stem := strings.TrimSuffix(name, extension)
	for n := 2; ; n++ {
		// O_EXCL also refuses to follow a link.
		file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if !errors.Is(err, fs.ErrExist) || n > maxNameAttempts {
			return file, err
		}
		name = fmt.Sprintf("%s-%d%s", stem, n, extension)
	}
}

// safeName returns a name that is not a path, a hidden file or a flag, and that needs no quoting in a shell.
func safeName(suggested string) string {
	name := strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mc, unicode.Mn) || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, suggested)
	if len(name) > maxNameBytes {
		// Keep the end, which has the extension.
		name = strings.ToValidUTF8(name[len(name)-maxNameBytes:], "")
	}
	return cmp.Or(strings.TrimLeft(name, "._-"), "download")
}
