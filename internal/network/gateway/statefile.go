package gateway

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"cubby/internal/sys/seal"
)

// The versions of a stateFile. In the first, the lines follow the header in the clear.
const clearVersion, sealedVersion = 1, 2

// A stateFile is a list of lines in a gateway's state folder. It is encrypted, since a guest can
// put a cookie into a name. After a header, each write adds one record: its lines, sealed, in base64.
// It is never synced: a guest does not outlive the host's page cache.
type stateFile struct {
	path string
	// kind names the file in its header, and keeps its records from opening in another kind of file.
	kind string
	key  seal.Key
}

func (f stateFile) header(version int) string { return fmt.Sprintf("cubby %s %d\n", f.kind, version) }

func (f stateFile) purpose() string { return "gateway " + f.kind }

func (f stateFile) record(lines []string) string {
	sealed := f.key.Seal(f.purpose(), []byte(strings.Join(lines, "\n")))
	return base64.StdEncoding.EncodeToString(sealed) + "\n"
}

// read returns the lines. If the file is torn or damaged, it returns the lines before that point, and an error.
func (f stateFile) read() ([]string, error) {
	content, err := os.ReadFile(f.path)
	if err != nil {
		return nil, err
	}
	body, sealed := strings.CutPrefix(string(content), f.header(sealedVersion))
	if !sealed {
		var known bool
		if body, known = strings.CutPrefix(body, f.header(clearVersion)); !known {
			return nil, fmt.Errorf("%s is not in a known format", f.path)
		}
	}
	var lines []string
	for record := range strings.Lines(body) {
		// A torn line could name another host: shop.example.co for shop.example.com.
		text, whole := strings.CutSuffix(record, "\n")
		if !whole {
			return lines, fmt.Errorf("%s is cut short", f.path)
		}
		if sealed {
			if text, err = f.open(text); err != nil {
				return lines, fmt.Errorf("decrypt %s: %w", f.path, err)
			}
		}
		if text != "" {
			lines = append(lines, strings.Split(text, "\n")...)
		}
	}
	return lines, nil
}

func (f stateFile) open(record string) (string, error) {
	sealed, err := base64.StdEncoding.DecodeString(record)
	if err != nil {
		return "", err
	}
	text, err := f.key.Open(f.purpose(), sealed)
	return string(text), err
}

// append adds lines to a file that is whole. It fails on an unencrypted file, which the caller must rewrite.
func (f stateFile) append(lines []string) error {
	file, err := os.OpenFile(f.path, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	if f.hasVersion(file, sealedVersion) {
		_, err = file.WriteString(f.record(lines))
	} else {
		err = fmt.Errorf("%s is not encrypted", f.path)
	}
	return errors.Join(err, file.Close())
}

func (f stateFile) hasVersion(file io.ReaderAt, version int) bool {
	want := f.header(version)
	got := make([]byte, len(want))
	_, err := file.ReadAt(got, 0)
	return err == nil && string(got) == want
}

func (f stateFile) rewrite(lines []string) error {
	return f.replace(f.header(sealedVersion) + f.record(lines))
}

// replace swaps the file's content atomically, since a capture may copy the file at any moment.
func (f stateFile) replace(content string) error {
	draft := f.path + ".new"
	if err := os.WriteFile(draft, []byte(content), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, f.path)
}

// sealIfClear encrypts a file that is in the clear. Any other file is left alone.
func (f stateFile) sealIfClear() error {
	file, err := os.Open(f.path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	if !f.hasVersion(file, clearVersion) {
		return nil
	}
	lines, err := f.read()
	content := f.header(sealedVersion) + f.record(lines)
	if err != nil {
		content += "?" // a torn record, so that readers still know that lines are missing
	}
	return f.replace(content)
}

// SealStateFiles encrypts any unencrypted files in a gateway's state folder, as a machine or a snapshot from before
// an upgrade has. No gateway may be using them. After a failure they can still be read.
func (n *Network) SealStateFiles(stateDir string) {
	if stateDir == "" {
		return
	}
	for _, file := range []stateFile{newNamesFile(stateDir, n.key).file, contactsFile(stateDir, n.key)} {
		if err := file.sealIfClear(); err != nil {
			n.logger.Warn("cannot encrypt the names that a sandbox has used; its next new name tries again", "error", err)
		}
	}
}
