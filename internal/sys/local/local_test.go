package local

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDataDirPrecedence(t *testing.T) {
	t.Setenv("HOME", "/home/ann")
	for _, c := range []struct{ own, xdg, want string }{
		{"/srv/cubby", "/xdg", "/srv/cubby"},
		{"", "/xdg", "/xdg/cubby"},
		{"", "relative", "/home/ann/.local/share/cubby"},
	} {
		t.Setenv("CUBBY_DATA_DIR", c.own)
		t.Setenv("XDG_DATA_HOME", c.xdg)
		if got, err := DataDir(); err != nil || got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestOnlyTheLockHoldersAnnouncementCounts(t *testing.T) {
	dir := t.TempDir()
	must(t, Announce(dir, Server{URL: "http://crashed.invalid"}))
	if _, ok := Running(dir); ok || Locked(dir) {
		t.Fatal("believed a file with no lock behind it")
	}
	release, err := LockDataDir(dir)
	must(t, err)
	if _, ok := Running(dir); ok || !Locked(dir) {
		t.Fatal("a starting server must be locked but not running")
	}
	must(t, Announce(dir, Server{URL: "http://current.invalid"}))
	if got, ok := Running(dir); !ok || got.URL != "http://current.invalid" || got.PID != os.Getpid() {
		t.Fatalf("got %+v, %v", got, ok)
	}
	release()
	if _, ok := Running(dir); ok || Locked(dir) {
		t.Fatal("still running after release")
	}
}

func TestSecondServerIsToldTheHolder(t *testing.T) {
	dir := t.TempDir()
	release, err := LockDataDir(dir)
	must(t, err)
	defer release()
	if _, err := LockDataDir(dir); err == nil || !strings.Contains(err.Error(), "process "+strconv.Itoa(os.Getpid())) {
		t.Fatalf("got %v", err)
	}
	if !Locked(dir) {
		t.Fatal("the refused server dropped the holder's lock")
	}
}

func TestProbingNeverBlocksAServer(t *testing.T) {
	dir := t.TempDir()
	var probes sync.WaitGroup
	done := make(chan struct{})
	defer probes.Wait()
	defer close(done)
	probes.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				Running(dir)
				Locked(dir)
			}
		}
	})
	for range 500 {
		release, err := LockDataDir(dir)
		must(t, err)
		release()
	}
}

func TestHoldingAndRetiringExcludeEachOther(t *testing.T) {
	dir := t.TempDir()
	first, err := HoldServer(dir)
	must(t, err)
	second, err := HoldServer(dir)
	must(t, err)
	first()
	if _, ok := TryRetire(dir); ok || !Held(dir) {
		t.Fatal("retired while held")
	}
	second()
	retired, ok := TryRetire(dir)
	if !ok || Held(dir) {
		t.Fatal("cannot retire when unused")
	}
	held := make(chan error)
	go func() {
		release, err := HoldServer(dir)
		if err == nil {
			release()
		}
		held <- err
	}()
	select {
	case err := <-held:
		t.Fatalf("held a retiring server (%v)", err)
	case <-time.After(50 * time.Millisecond):
	}
	retired()
	must(t, <-held)
}

func TestKeyIsPrivateAndPerDataFolder(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	parent := t.TempDir()
	alias := filepath.Join(t.TempDir(), "alias")
	must(t, os.Symlink(parent, alias))
	must(t, SaveKey(filepath.Join(alias, "data"), "secret"))
	if got, err := LoadKey(filepath.Join(parent, "data")); err != nil || got != "secret" {
		t.Fatalf("got %q, %v", got, err)
	}
	if _, err := LoadKey(parent); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("another folder's key: %v", err)
	}
	path, err := KeyPath(filepath.Join(parent, "data"))
	must(t, err)
	info, err := os.Stat(path)
	must(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Fatalf("mode %v", info.Mode())
	}
}
