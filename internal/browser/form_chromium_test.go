//go:build unix

package browser

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"cubby/internal/guest/devtools"
)

// startChromium runs the host's browser, which can reach nothing but loopback. CUBBY_TEST_CHROMIUM names another build.
func startChromium(t *testing.T) *Browser {
	t.Helper()
	shell, _ := exec.LookPath("chromium-headless-shell") // the guest's default, where the host has it
	program, err := exec.LookPath(cmp.Or(os.Getenv("CUBBY_TEST_CHROMIUM"), shell, "chromium"))
	if err != nil {
		t.Skip("neither chromium-headless-shell nor chromium is on PATH")
	}
	folder, err := os.MkdirTemp("", "cubby-chromium")
	must(t, err)
	arguments := []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=" + folder, "--window-size=1280,720", "--site-per-process",
		"--no-first-run", "--password-store=basic", "--disable-gpu", "--disable-breakpad", "--no-proxy-server",
		"--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--disable-background-timer-throttling", "--disable-renderer-backgrounding",
		"--host-resolver-rules=MAP *.test 127.0.0.1, MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND",
	}
	if os.Geteuid() == 0 {
		arguments = append(arguments, "--no-sandbox")
	}
	theirInput, commands, err := os.Pipe()
	must(t, err)
	answers, theirOutput, err := os.Pipe()
	must(t, err)
	command := exec.Command(program, arguments...)
	command.ExtraFiles = []*os.File{theirInput, theirOutput}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, command.Start())
	must(t, errors.Join(theirInput.Close(), theirOutput.Close()))

	conn := devtools.New(devtools.WriteTo(commands))
	go func() {
		defer conn.End()
		devtools.ReadFrom(answers, conn.Deliver)
	}()
	t.Cleanup(func() {
		must(t, syscall.Kill(-command.Process.Pid, syscall.SIGKILL))
		_ = command.Wait() // it was killed
		<-conn.Ended()
		must(t, errors.Join(commands.Close(), answers.Close()))
		_ = os.RemoveAll(folder) // a process that is dying may still write there
	})
	return &Browser{root: conn.Root(), Close: func() {}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
