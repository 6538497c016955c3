package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
)

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	return data
}

func TestExecTakesCwdEnvAndStdin(t *testing.T) {
	b := create(t, shared.Client, client.CreateRequest{Template: "base", Env: map[string]string{"A": "sandbox", "B": "sandbox"}})
	wantEqual(t, "defaults", b.sh(`echo "$(pwd) $(id -u) $A $CUBBY_SANDBOX_ID"; cat`), "/workspace 0 sandbox "+b.ID)
	const awkward = "$(touch /x) `id` 'a' \"b\"\n\\ é"
	result := b.exec(client.ExecRequest{
		Cmd: `printf '%s|%s|%s|' "$PWD" "$A" "$B"; cat; echo oops >&2; exit 7`, Cwd: "/etc", Env: map[string]string{"B": awkward}, Stdin: "input",
	})
	wantEqual(t, "stdout", result.Stdout, "/etc|sandbox|"+awkward+"|input")
	wantEqual(t, "stderr", result.Stderr, "oops\n")
	wantEqual(t, "exit code", result.ExitCode, 7)
	wantEqual(t, "after a signal", b.exec(client.ExecRequest{Cmd: "kill -TERM $$"}).ExitCode, 143)
	wantEqual(t, "an unknown program", b.exec(client.ExecRequest{Cmd: "no-such-program"}).ExitCode, 127)
	// Plain words are run with no shell, which must not show.
	b.sh(`echo 'echo no shebang' > /usr/local/bin/bare; chmod +x /usr/local/bin/bare; touch /usr/local/bin/locked`)
	wantEqual(t, "plain words", b.sh("printenv PWD  A")+" "+b.sh("bare"), "/workspace\nsandbox no shebang")
	wantEqual(t, "a file that cannot be run", b.exec(client.ExecRequest{Cmd: "locked"}).ExitCode, 126)
	wantEqual(t, "a closed pipe kills quietly", b.sh("yes 2>&1 | head -1"), "y")
	wantEqual(t, "unread stdin", b.shWithStdin("echo done", strings.Repeat("x", 4<<20)), "done")
	wantError(t, errorOf(b.c.Exec(t.Context(), b.ID, client.ExecRequest{Cmd: "true", Cwd: "/absent"})), 400, client.CodeInvalidRequest, `"/absent"`)
}

func TestOutputIsByteExact(t *testing.T) {
	b, data := newBase(t), randomBytes(6<<20)
	request := client.ExecRequest{Cmd: "tee /dev/stderr", Stdin: string(data)}
	result := b.exec(request)
	if result.Stdout != string(data) || result.Stderr != string(data) || result.Truncated {
		t.Errorf("buffered: %d and %d bytes of %d, %+v", len(result.Stdout), len(result.Stderr), len(data), result.Exit)
	}
	var stdout, stderr bytes.Buffer
	exit := must(b.c.ExecStream(t.Context(), b.ID, request, &stdout, &stderr))(t)
	if !bytes.Equal(stdout.Bytes(), data) || !bytes.Equal(stderr.Bytes(), data) || exit.Truncated {
		t.Errorf("streamed: %d and %d bytes of %d, %+v", stdout.Len(), stderr.Len(), len(data), exit)
	}
}

func TestTextStreamNeverSplitsACharacter(t *testing.T) {
	b := newBase(t)
	reply := shared.send(t, shared.Key, http.MethodPost, "/v1/sandboxes/"+b.ID+"/exec/stream",
		`{"cmd": "printf 'a\\xf0\\x9f'; sleep 0.5; printf '\\x99\\x82b'"}`)
	var text, last string
	for frame := range strings.SplitSeq(strings.TrimSpace(reply.body), "\n\n") {
		if event, data, found := strings.Cut(frame, "\ndata: "); found {
			var chunk client.StreamChunk
			check(t, json.Unmarshal([]byte(data), &chunk))
			text, last = text+chunk.Chunk, event
		}
	}
	wantEqual(t, "text", text, "a🙂b")
	wantEqual(t, "last event", last, "event: exit")
}

func TestMuchOutputIsBounded(t *testing.T) {
	b := newBase(t)
	result := b.exec(client.ExecRequest{Cmd: "head -c 64M /dev/zero; echo finished >&2"})
	wantEqual(t, "kept", len(result.Stdout), 8<<20)
	wantEqual(t, "truncated", result.Truncated, true)
	wantEqual(t, "the other stream", result.Stderr, "finished\n")

	// With nobody reading, a background command runs to its end, and its newest output is kept.
	command := b.start("head -c 64M /dev/zero; echo finished")
	fixture.Eventually(t, "it ends", func() bool { return must(b.c.GetCommand(t.Context(), b.ID, command.ID))(t).Exit != nil })
	var kept bytes.Buffer
	position := must(b.c.ReadOutput(t.Context(), b.ID, command.ID, client.OutputOptions{Stdout: &kept}))(t)
	if kept.Len() > 4<<20 || !bytes.HasSuffix(kept.Bytes(), []byte("finished\n")) || !position.Exit.Truncated {
		t.Errorf("kept %d bytes, %+v", kept.Len(), position.Exit)
	}
}

// escapingProcesses starts sleepers that leave the process group, the session and their parent.
const escapingProcesses = `sleep 1001 & setsid sleep 1002 & (nohup setsid sh -c 'trap "" TERM HUP; sleep 1003' >/dev/null 2>&1 &)
until [ "$(pgrep -cx sleep)" -ge 3 ]; do :; done; echo started; sleep 1004`

const countSleepProcesses = "pgrep -cf '^sleep 100' || true"

func TestTimeoutEndsAllThatTheCommandStarted(t *testing.T) {
	b := newBase(t)
	b.sh("setsid tail -f /dev/null >/dev/null 2>&1 &")
	result := b.exec(client.ExecRequest{Cmd: escapingProcesses, TimeoutSeconds: 5})
	if !result.TimedOut || result.ExitCode != 124 || result.Stdout != "started\n" {
		t.Errorf("got %+v", result)
	}
	wantEqual(t, "sleepers", b.sh(countSleepProcesses), "0")
	wantEqual(t, "another command's daemon", b.sh("pgrep -cx tail"), "1")
	wantEqual(t, "an ordinary 124", b.exec(client.ExecRequest{Cmd: "exit 124"}).TimedOut, false)
}

func TestChildThatHoldsStdoutDoesNotHangTheCall(t *testing.T) {
	b := newBase(t)
	result := b.exec(client.ExecRequest{Cmd: "(until [ -e go ]; do sleep 0.1; done; head -c 1M /dev/zero && touch survived) & echo parent", TimeoutSeconds: 100})
	if result.Stdout != "parent\n" || result.TimedOut {
		t.Errorf("got %+v", result)
	}
	b.sh("touch go; until [ -e survived ]; do sleep 0.1; done")
}

func TestHangingUpKillsTheCommand(t *testing.T) {
	b := newBase(t)
	for name, call := range map[string]func(context.Context) error{
		"buffered": func(ctx context.Context) error {
			return errorOf(b.c.Exec(ctx, b.ID, client.ExecRequest{Cmd: escapingProcesses}))
		},
		"streamed": func(ctx context.Context) error {
			return errorOf(b.c.ExecStream(ctx, b.ID, client.ExecRequest{Cmd: escapingProcesses}, io.Discard, io.Discard))
		},
	} {
		ctx, hangUp := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() { ended <- call(ctx) }()
		fixture.Eventually(t, name+" runs", func() bool { return b.sh(countSleepProcesses) == "4" })
		hangUp()
		if <-ended == nil {
			t.Errorf("%s: a cancelled call succeeded", name)
		}
		fixture.Eventually(t, name+" is killed", func() bool { return b.sh(countSleepProcesses) == "0" })
	}
}

func TestBackgroundCommands(t *testing.T) {
	b, ctx := newBase(t), t.Context()
	command := b.start("echo one; until [ -e go ]; do sleep 0.1; done; echo two; exit 5")
	var output bytes.Buffer
	var position client.OutputPosition
	fixture.Eventually(t, "it prints", func() bool {
		position = must(b.c.ReadOutput(ctx, b.ID, command.ID, client.OutputOptions{Stdout: &output, Offset: position.Offset}))(t)
		return output.Len() > 0
	})
	wantEqual(t, "exit while running", position.Exit, nil)
	b.sh("touch go")
	position = must(b.c.FollowOutput(ctx, b.ID, command.ID, client.OutputOptions{Stdout: &output, Offset: position.Offset}))(t)
	wantEqual(t, "output", output.String(), "one\ntwo\n")
	wantEqual(t, "exit code", position.Exit.ExitCode, 5)

	sleepers := b.start(escapingProcesses)
	fixture.Eventually(t, "they run", func() bool { return b.sh(countSleepProcesses) == "4" })
	statuses := map[string]string{}
	for _, listed := range must(b.c.ListCommands(ctx, b.ID))(t) {
		statuses[listed.ID] = listed.Status
	}
	wantEqual(t, "statuses", statuses[command.ID]+" "+statuses[sleepers.ID], "exited running")
	check(t, b.c.KillCommand(ctx, b.ID, sleepers.ID))
	wantEqual(t, "sleepers", b.sh(countSleepProcesses), "0")
	wantEqual(t, "a killed command's code", must(b.c.FollowOutput(ctx, b.ID, sleepers.ID, client.OutputOptions{}))(t).Exit.ExitCode, 137)
	wantError(t, b.c.KillCommand(ctx, b.ID, "cmd-absent"), 404, client.CodeCommandNotFound)
	wantError(t, errorOf(b.c.ReadOutput(ctx, b.ID, command.ID, client.OutputOptions{Offset: 999})), 400, client.CodeInvalidRequest, "offset 999")
}

func TestStreamCutByDeletionIsAnError(t *testing.T) {
	b := newBase(t)
	reader, writer := io.Pipe()
	go func() {
		_, _ = reader.Read(make([]byte, 64))
		_ = b.c.DeleteSandbox(t.Context(), b.ID)
	}()
	_, err := b.c.ExecStream(t.Context(), b.ID, client.ExecRequest{Cmd: "echo started; sleep 1000"}, writer, io.Discard)
	wantError(t, err, 0, client.CodeSandboxEnded, "deleted on request")
}

func TestTerminal(t *testing.T) {
	b := newBase(t)
	terminal := must(b.c.OpenTerminal(t.Context(), b.ID, client.TerminalOptions{Size: client.TerminalSize{Rows: 30, Cols: 100}}))(t)
	defer terminal.Close()
	var screen []byte
	typeUntil := func(keys, want string) {
		t.Helper()
		must(terminal.Write([]byte(keys)))(t)
		for buffer := make([]byte, 4096); !bytes.Contains(screen, []byte(want)); {
			size, err := terminal.Read(buffer)
			screen = append(screen, buffer[:size]...)
			if err != nil {
				t.Fatalf("waiting for %q: %v\n%s", want, err, screen)
			}
		}
	}
	typeUntil("stty size\n", "30 100")
	check(t, terminal.Resize(client.TerminalSize{Rows: 41, Cols: 132}))
	typeUntil("stty size; sleep 1000\n", "41 132")
	fixture.Eventually(t, "it sleeps", func() bool { return b.sh(countSleepProcesses) == "1" })
	typeUntil("\x03", "")
	fixture.Eventually(t, "it is interrupted", func() bool { return b.sh(countSleepProcesses) == "0" })
	typeUntil("echo code-$?\n", "code-130")
	must(terminal.Write([]byte("exit 9\n")))(t)
	must(io.ReadAll(terminal))(t)
	wantEqual(t, "exit code", terminal.Exit().ExitCode, 9)

	dropped := must(b.c.OpenTerminal(t.Context(), b.ID, client.TerminalOptions{Cmd: "sleep 1000"}))(t)
	fixture.Eventually(t, "it sleeps", func() bool { return b.sh(countSleepProcesses) == "1" })
	check(t, dropped.Close())
	fixture.Eventually(t, "closing the terminal ends it", func() bool { return b.sh(countSleepProcesses) == "0" })
}
