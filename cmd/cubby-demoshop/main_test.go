package main

import (
	"bufio"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const asProgram = "DEMOSHOP_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	os.Exit(m.Run())
}

// start runs this test binary as the program, and returns its output's lines.
func start(t *testing.T, args ...string) (*exec.Cmd, *bufio.Scanner) {
	t.Helper()
	program := exec.CommandContext(t.Context(), os.Args[0], args...)
	program.Env = append(os.Environ(), asProgram+"=1")
	output, err := program.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := program.Start(); err != nil {
		t.Fatal(err)
	}
	return program, bufio.NewScanner(output)
}

func wantExit(t *testing.T, program *exec.Cmd, code int) {
	t.Helper()
	if err := program.Wait(); program.ProcessState.ExitCode() != code {
		t.Errorf("%q: got %v, want exit code %d", program.Args[1:], err, code)
	}
}

func TestExitsAsTheCommandDoes(t *testing.T) {
	for script, code := range map[string]int{
		`grep -q CERTIFICATE "$CUBBY_TRUST_CA" && test "$SHOP_USER" = demo@shop.example`: 0,
		"exit 7":     7,
		"kill -9 $$": 137,
	} {
		program, _ := start(t, "--", "sh", "-c", script)
		wantExit(t, program, code)
	}
	program, _ := start(t, "--", filepath.Join(t.TempDir(), "missing"))
	wantExit(t, program, exitCannotRun)
}

func TestForwardsSignalsAndCleansUp(t *testing.T) {
	for _, sent := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		program, lines := start(t, "--", "sh", "-c", `echo "$CUBBY_TRUST_CA"; exec sleep 20`)
		if !lines.Scan() || program.Process.Signal(sent) != nil {
			t.Fatal("the command did not start")
		}
		wantExit(t, program, exitSignalBase+int(sent))
		if _, err := os.Stat(filepath.Dir(lines.Text())); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the temporary folder: %v", err)
		}
	}
}

func TestPrintsLinesThatAShellCanRead(t *testing.T) {
	stateDir := filepath.Join(t.TempDir(), "it's here")
	program, lines := start(t, "--state-dir", stateDir)
	script := ""
	for !strings.Contains(script, "CUBBY_TRUST_CA") && lines.Scan() {
		script += lines.Text() + "\n"
	}
	got, err := exec.Command("sh", "-c", script+`printf %s "$CUBBY_ALLOW_PRIVATE $CUBBY_TRUST_CA"`).Output()
	if want := "127.0.0.1/32 " + stateDir + "/ca.pem"; err != nil || string(got) != want {
		t.Errorf("got %q, %v from\n%s", got, err, script)
	}
	if err := program.Process.Signal(syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	wantExit(t, program, 0)
}
