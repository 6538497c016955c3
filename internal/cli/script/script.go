// Package script turns a local file, or a list of arguments, into a command for a guest's shell.
package script

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"cubby/internal/sys/textfile"
)

const maxBytes = 64 << 20

// Script is a program ready to be copied into a guest.
type Script struct {
	// Name is the file's base name.
	Name    string
	Content []byte
	// runner is the shell text that goes before the script's path.
	runner string
}

// Load reads a script, undoes a Windows editor's encoding and line ends, and decides how to run it.
func Load(file string) (*Script, error) {
	content, err := read(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the script %s does not exist", file)
	}
	if err != nil {
		return nil, fmt.Errorf("read the script: %w", err)
	}
	// A byte order mark would hide a shebang.
	if content, err = textfile.Decode(content); err != nil {
		return nil, fmt.Errorf("read the script: %w", err)
	}
	// Only the first line decides, so a binary payload after a Unix header is left alone.
	if first, _, _ := bytes.Cut(content, []byte("\n")); bytes.HasSuffix(first, []byte("\r")) {
		content = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
	}
	s := &Script{Name: filepath.Base(file), Content: content}
	switch extension := strings.ToLower(filepath.Ext(file)); {
	case extension == ".py":
		s.runner = "python3 -u "
	case extension == ".js" || extension == ".mjs" || extension == ".cjs":
		s.runner = "node "
	case bytes.HasPrefix(content, []byte("#!")):
	case extension == ".sh":
		s.runner = `"$(command -v bash || echo sh)" `
	default:
		return nil, fmt.Errorf("cannot tell how to run %s; name it .py, .js, .mjs, .cjs or .sh, or start it with a #! line",
			file)
	}
	return s, nil
}

func read(file string) ([]byte, error) {
	source, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	content, err := io.ReadAll(io.LimitReader(source, maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxBytes {
		return nil, fmt.Errorf("%s is over %d MiB; pass data with --file", file, maxBytes>>20)
	}
	return content, nil
}

// Command returns the shell string that runs the script once it is in the absolute folder dir, and executable.
func (s *Script) Command(dir string, args []string) string {
	return "exec " + s.runner + Quote(append([]string{path.Join(dir, s.Name)}, args...))
}

// plainWord matches a word that needs no quotes. It excludes "=", or a first word could be read as an assignment.
var plainWord = regexp.MustCompile(`^[A-Za-z0-9_./:,@+-]+$`)

// Quote returns a shell string whose words are exactly args.
func Quote(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = arg
		if !plainWord.MatchString(arg) {
			words[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
