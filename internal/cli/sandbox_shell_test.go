package cli

import (
	"io"
	"net/http"
	"os"
	"strconv"
	"syscall"
	"testing"

	"github.com/coder/websocket"
	"golang.org/x/sys/unix"

	"cubby/internal/cli/clierr"
	"cubby/internal/cli/fakeapi"
	"cubby/internal/cli/stdio"
)

// openPseudoTerminal returns a terminal, and the file at which a test types into it.
func openPseudoTerminal(h *cliHarness) (tty, master *os.File) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		h.t.Skipf("no pseudo-terminals: %v", err)
	}
	h.Must(unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	h.Must(err)
	tty, err = os.OpenFile("/dev/pts/"+strconv.Itoa(int(number)), os.O_RDWR|unix.O_NOCTTY, 0)
	h.Must(err)
	h.t.Cleanup(func() {
		h.Must(master.Close())
		h.Must(tty.Close())
	})
	return tty, master
}

func TestShellIsRawResizesAndRestoresAfterACut(t *testing.T) {
	h := newCLIHarness(t)
	t.Setenv("TERM", "vt100")
	tty, _ := openPseudoTerminal(h)
	fd := int(tty.Fd())
	echoes := func() bool {
		modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		return err == nil && modes.Lflag&unix.ECHO != 0
	}
	h.Must(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 80}))
	h.On("GET "+fakeapi.Sandbox+"/terminal", func(w http.ResponseWriter, r *http.Request) {
		h.expect(r.URL.RawQuery, "cols=80&rows=24&term=vt100")
		conn, err := websocket.Accept(w, r, nil)
		h.Must(err)
		h.Must(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 50, Col: 132}))
		h.Must(syscall.Kill(os.Getpid(), syscall.SIGWINCH))
		_, message, err := conn.Read(r.Context())
		h.Must(err)
		h.expect(string(message), `{"resize":{"rows":50,"cols":132}}`)
		if echoes() {
			t.Error("the terminal is not raw")
		}
		h.Must(conn.CloseNow())
	})
	cubby := &app{Streams: &stdio.Streams{Stdin: tty, Stdout: io.Discard, Stderr: io.Discard}}
	if code := cubby.execute(t.Context(), []string{"sandbox", "shell", "sb1"}); code != int(clierr.ExitOwnFailure) || !echoes() {
		t.Errorf("exit code %d; terminal restored: %v", code, echoes())
	}
}
