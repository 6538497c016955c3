package recording

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"cubby/internal/browser/watch"
	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
)

func newTestRecording(t *testing.T) (a *activeRecording, dir string) {
	dir = t.TempDir()
	w := must(openWriter(dir, key, 1<<20, diskHasRoom))
	t.Cleanup(func() { check(t, w.close()) })
	return newActiveRecording(&Recorder{}, core.Recording{}, w), dir
}

func TestNothingFromAPrivatePeriodIsRecorded(t *testing.T) {
	a, dir := newTestRecording(t)
	a.private = true
	duringTakeover := watch.Frame{JPEG: []byte("a password"), Since: time.Now().Add(-time.Second)}
	a.addPageEvent(watch.Happening{Kind: watch.Navigated, URL: "https://bank.example/"})
	a.acceptFrameLocked(duringTakeover)
	a.flushFrameLocked()

	a.setPrivate(false)
	a.flushFrameLocked()
	// A frame of the private period may arrive after that period has ended.
	a.acceptFrameLocked(duringTakeover)
	a.flushFrameLocked()
	if moments := read(t, dir); len(moments) != 0 {
		t.Fatalf("recorded %+v", moments)
	}

	a.acceptFrameLocked(watch.Frame{JPEG: []byte("a page"), Since: time.Now()})
	a.flushFrameLocked()
	a.addPageEvent(watch.Happening{Kind: watch.Navigated, URL: "https://shop.example/"})
	if moments := read(t, dir); len(moments) != 2 || moments[0].Type != typeFrame || moments[1].Type != typeNavigation {
		t.Errorf("after the private period, recorded %+v", moments)
	}
}

func TestACommandIsShortenedAndItsExitIsRecordedOnce(t *testing.T) {
	a, dir := newTestRecording(t)
	a.commandBegan("id", "x"+strings.Repeat("é", maxCmdBytes))
	a.commandEnded("id", wire.Exit{Code: 3})
	a.commandEnded("id", wire.Exit{Code: 3})
	a.commandEnded("unknown", wire.Exit{})
	moments := read(t, dir)
	if len(moments) != 2 || moments[1].Type != typeExit || *moments[1].ExitCode != 3 {
		t.Fatalf("recorded %+v", moments)
	}
	text := moments[0].Text
	if len(text) > maxCmdBytes+len("…") || !strings.HasSuffix(text, "é…") || strings.ContainsRune(text, utf8.RuneError) {
		t.Errorf("the command is recorded as %d bytes: %q", len(text), text)
	}
}
