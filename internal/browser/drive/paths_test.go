package drive

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"testing"

	"cubby/internal/guest/proto/wire"
)

func TestUploadsStayOutOfTheBrowsersFiles(t *testing.T) {
	links := map[string]string{
		"/workspace/link.txt": "a.txt", "/workspace/home": "/home", "/workspace/state.json": "../dev/.cubby/storage-state.json",
		"/workspace/other": "/home/other", "/workspace/up.db": "other/../browser/profile/c.db", "/workspace/loop": "loop",
		"/dev/fd": "/proc/self/fd",
	}
	// Any other name is a file if it has a dot in its middle, or else a folder.
	stat := func(_ context.Context, name string) (wire.File, error) {
		if target, ok := links[name]; ok {
			return wire.File{Mode: fs.ModeSymlink, Target: wire.Bytes(target)}, nil
		}
		if strings.Index(path.Base(name), ".") > 0 {
			return wire.File{Size: 7}, nil
		}
		return wire.File{Mode: fs.ModeDir}, nil
	}
	for name, want := range map[string]string{
		"/workspace/a.txt": "7 <nil>", "/workspace/link.txt": "7 <nil>", "/dev/shm/a.txt": "7 <nil>", "/home/browser2/a.txt": "7 <nil>",
		wire.BrowserProfile + "/c.db": "logins", wire.LoginFile: "logins", "/proc/1/root/a.txt": "logins", "/dev/fd/3": "logins",
		"/workspace/home/browser/profile/c.db": "logins", "/workspace/state.json": "logins", "/workspace/up.db": "logins",
		"/workspace": "not a plain file", "/workspace/loop": "not a plain file", "/workspace/a.txt/b.txt": "not a plain file",
	} {
		if got := fmt.Sprint(uploadSize(t.Context(), stat, name)); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", name, got, want)
		}
	}
}
