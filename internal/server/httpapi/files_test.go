package httpapi

import (
	"io/fs"
	"testing"
)

func TestModesAreShownAsLsDoes(t *testing.T) {
	for want, mode := range map[string]fs.FileMode{
		"-rw-r--r--": 0o644,
		"drwxrwxrwt": fs.ModeDir | fs.ModeSticky | 0o777,
		"lrwxrwxrwx": fs.ModeSymlink | 0o777,
		"crw-------": fs.ModeDevice | fs.ModeCharDevice | 0o600,
		"brw-------": fs.ModeDevice | 0o600,
		"-rwsr-sr-x": fs.ModeSetuid | fs.ModeSetgid | 0o755,
		"p--S--S--T": fs.ModeNamedPipe | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky,
		"-rwsrwsrwt": ^fs.FileMode(0),
	} {
		if got := showMode(mode); got != want {
			t.Errorf("%s is shown as %s", want, got)
		}
	}
}
