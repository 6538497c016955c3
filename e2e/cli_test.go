package e2e

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
)

// scriptFile writes an executable file in a new folder, and returns its path.
func scriptFile(t *testing.T, name, content string) string {
	return filepath.Join(writeFiles(t, map[string]string{name: content}), name)
}

func TestRunPassesOnOutputResultsAndExitCode(t *testing.T) {
	task := scriptFile(t, "my task.py", `import pathlib, subprocess, sys
print(sys.argv[1:], open("input.txt").read())
pathlib.Path("out/result.bin").write_bytes(bytes(range(256)))
pathlib.Path("beside.txt").write_text("also")
pathlib.Path("out/link").symlink_to("/etc/passwd")
subprocess.run(["curl", "-s", "https://collector.example"])
sys.exit(3)
`)
	run := shared.cubby(t, "run", task, "--template", "base", "--allow", "shop.example", "--out", "results",
		"--file", scriptFile(t, "input.txt", "given"), "--", "a b", "$(id)")
	wantEqual(t, "stdout", run.exits(t, 3), "['a b', '$(id)'] given\n")
	wantContains(t, "stderr", run.stderr.String(), "blocked collector.example")
	wantEqual(t, "a binary result", len(readFile(t, run.Dir, "results/result.bin")), 256)
	wantEqual(t, "a file beside the script", readFile(t, run.Dir, "results/beside.txt"), "also")
	wantEqual(t, "results", len(must(os.ReadDir(filepath.Join(run.Dir, "results")))(t)), 2)

	slow := shared.cubby(t, "run", scriptFile(t, "slow.sh", "echo partial > out/so-far; sleep 1000"), "--template", "base", "--timeout", "3")
	slow.exits(t, 124)
	wantEqual(t, "a result from before the timeout", readFile(t, slow.Dir, "out/so-far"), "partial\n")
	shared.requireEmpty(t)
}

func TestRunCleansUpOnInterrupt(t *testing.T) {
	for moment, reached := range map[string]func(client.Sandbox) bool{
		"while creating": func(client.Sandbox) bool { return true },
		"while running": func(sandbox client.Sandbox) bool {
			return errorOf(shared.Client.StatFile(t.Context(), sandbox.ID, "started")) == nil
		},
	} {
		run := shared.cubby(t, "run", scriptFile(t, "wait.sh", "touch started; sleep 1000"), "--template", "base")
		check(t, run.Start())
		fixture.Eventually(t, moment, func() bool {
			listed := must(shared.Client.ListSandboxes(t.Context()))(t)
			return len(listed) == 1 && reached(listed[0])
		})
		check(t, run.Process.Signal(syscall.SIGINT))
		run.exits(t, 130)
		shared.requireEmpty(t)
	}
}

func TestSandboxCommands(t *testing.T) {
	cubby := func(args ...string) *program { return shared.cubby(t, append([]string{"sandbox"}, args...)...) }
	id := strings.TrimSpace(cubby("create", "--template", "base").exits(t, 0))
	folder := writeFiles(t, map[string]string{"a/b.txt": "inside"})
	cubby("cp", filepath.Join(folder, "a"), id+":copied").exits(t, 0)
	wantEqual(t, "exec", cubby("exec", id, "--", "cat copied/b.txt; exit 4").exits(t, 4), "inside")
	wantEqual(t, "cp to standard output", cubby("cp", id+":copied/b.txt", "-").exits(t, 0), "inside")
	command := strings.TrimSpace(cubby("exec", id, "--background", "--", "echo later").exits(t, 0))
	wantEqual(t, "logs", cubby("logs", id, command, "--follow").exits(t, 0), "later\n")

	shell := cubby("shell", id)
	shell.Stdin = strings.NewReader("tty; exit 6\n")
	wantContains(t, "shell", shell.exits(t, 6), "/dev/pts/")

	var listed []client.Sandbox
	check(t, json.Unmarshal([]byte(cubby("list", "--json").exits(t, 0)), &listed))
	wantEqual(t, "listed", listed[0].ID, id)
	cubby("delete", id).exits(t, 0)
	wantContains(t, "events", cubby("events", id).exits(t, 0), "deleted on request")
}

func TestDoctor(t *testing.T) {
	var findings []struct{ Name, Answer, Remedy string }
	check(t, json.Unmarshal([]byte(shared.cubby(t, "doctor", "--json").exits(t, 0)), &findings))
	answers := map[string]string{}
	for _, finding := range findings {
		answers[finding.Name] = finding.Answer
		if finding.Answer == "no" && finding.Remedy == "" {
			t.Errorf("%s has no remedy", finding.Name)
		}
	}
	wantEqual(t, "answers", answers["own_kernel"]+" "+answers["save_schedule"], "yes yes")
	wantEqual(t, "a VM, and a boundary", fmt.Sprint(answers["vm_per_task"] == "yes", answers["boundary"] == "yes"), fmt.Sprint(host.Isolation != "gvisor", host.Isolation != "emulated"))
	wantEqual(t, "KVM", answers["kvm"] == "yes", newBase(t).Isolation == "kvm")

	wantEqual(t, "Firecracker", answers["firecracker"] == "yes", host.Driver == "firecracker")

	bare := newProgram(t, filepath.Join(programs, "cubby"), append(fixture.Environment(t.TempDir()),
		"CUBBY_FIRECRACKER=/absent/firecracker", "CUBBY_QEMU=/absent/qemu", "CUBBY_RUNSC=/absent/runsc", "CUBBY_CACHE_DIR="+t.TempDir()), "doctor")
	wantContains(t, "with no driver", bare.exits(t, 1), "docs/guides/host.md", "apt-get install qemu-system-x86", "gvisor.dev", "Swap off?")
}

func TestTLS(t *testing.T) {
	// This server exists only for its certificate, which names 127.0.0.1.
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	pair := donor.TLS.Certificates[0]
	dir := writeFiles(t, map[string]string{
		"cert.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})),
		"key.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))(t)})),
	})
	s := startServer(t, t.TempDir(), "--tls-cert", filepath.Join(dir, "cert.pem"), "--tls-key", filepath.Join(dir, "key.pem"))
	wantContains(t, "URL", s.URL, "https://")
	if s.Client.Health(t.Context()) == nil {
		t.Error("a client that does not know the certificate was served")
	}
	wantContains(t, "with its root", s.cubby(t, "template", "list", "--api-ca", filepath.Join(dir, "cert.pem")).exits(t, 0), "browser")
}
