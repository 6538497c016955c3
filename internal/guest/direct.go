package guest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// plainBytes mean nothing to a shell.
const plainBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 _-./,:+@"

// shellWords are the shell's built-in commands, which may differ from the programs of the same name.
var shellWords = []string{
	"cd", "command", "echo", "kill", "printf", "pwd", "read", "test", "time", "type", "ulimit", "umask", "wait",
}

// withoutShell returns the program and arguments of a command that is only plain words, or "" for any command that
// might need a shell. Make has the same shortcut: a shell would only start the program, and takes longer than many do.
func withoutShell(cmd string, env []string) (program string, argv []string) {
	argv = strings.Fields(cmd)
	if len(argv) == 0 || strings.Trim(cmd, plainBytes) != "" {
		return "", nil
	}
	if strings.Contains(argv[0], "/") || slices.Contains(shellWords, argv[0]) {
		return "", nil
	}
	var search string
	for _, variable := range env {
		if strings.HasPrefix(variable, "BASH_") {
			return "", nil
		}
		if value, found := strings.CutPrefix(variable, "PATH="); found {
			search = value
		}
	}
	for _, dir := range filepath.SplitList(search) {
		if !filepath.IsAbs(dir) {
			break
		}
		if path := filepath.Join(dir, argv[0]); exists(path) {
			return path, argv
		}
	}
	return "", nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
