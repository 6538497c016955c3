package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"cubby/client"
	"cubby/internal/cli/interrupt"
	"cubby/internal/cli/readable"
	"cubby/internal/cli/script"
	"cubby/internal/cli/transfer"
)

// maxScriptFileBytes only limits how much is read. The server enforces the real limit.
const maxScriptFileBytes = 16 << 20

// loadScript returns a login or logout script with its files and variables. It is empty if file is.
func (f *loginFlags) loadScript(ctx context.Context, file nonEmpty) (client.Script, error) {
	if file == "" {
		return client.Script{}, nil
	}
	// Interruptible, because a file may be a pipe that never ends.
	return interrupt.Call(ctx, func() (packed client.Script, err error) {
		loaded, err := script.Load(string(file))
		if err != nil {
			return packed, err
		}
		packed = client.Script{Cmd: loaded.Command(transfer.Workspace, nil), Files: map[string]string{}}
		if err := addText(packed.Files, loaded.Name, string(file), loaded.Content); err != nil {
			return packed, err
		}
		for _, flag := range f.files {
			if err := addScriptFile(packed.Files, flag); err != nil {
				return packed, err
			}
		}
		packed.Env, err = parseEnv(f.env)
		return packed, err
	})
}

func addScriptFile(files map[string]string, flag string) error {
	file, err := parseInput(flag)
	if err != nil {
		return err
	}
	name, inWorkspace := strings.CutPrefix(file.Guest, transfer.Workspace+"/")
	if !inWorkspace {
		return fmt.Errorf("--file %s: a profile's files go under %s", flag, transfer.Workspace)
	}
	source, err := os.Open(file.Local)
	if err != nil {
		return fmt.Errorf("--file: %w", err)
	}
	defer source.Close()
	content, err := io.ReadAll(io.LimitReader(source, maxScriptFileBytes+1))
	if err != nil {
		return fmt.Errorf("--file: %w", err)
	}
	return addText(files, name, file.Local, content)
}

// addText adds a file to a script. It refuses binary content, which JSON would silently damage.
func addText(files map[string]string, name, local string, content []byte) error {
	switch _, taken := files[name]; {
	case taken:
		return fmt.Errorf("two files would be %s/%s; name another place with --file LOCAL:GUEST",
			transfer.Workspace, name)
	case len(content) > maxScriptFileBytes:
		return fmt.Errorf("%s is over %s; build it into the profile's template", local, readable.Bytes(maxScriptFileBytes))
	case !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0:
		return fmt.Errorf("%s is not UTF-8 text; build it into the profile's template", local)
	}
	files[name] = string(content)
	return nil
}
