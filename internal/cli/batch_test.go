package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"cubby/client"
	"cubby/internal/cli/batch"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/fakeapi"
	"cubby/internal/cli/interrupt"
	"cubby/internal/cli/stdio"
	"cubby/internal/cli/task"
)

func newBatchHarness(t *testing.T, script func(w http.ResponseWriter, r *http.Request, req client.ExecRequest) client.Exit) *cliHarness {
	h := newCLIHarness(t)
	h.write("a.sh", "")
	h.On(execStreamRoute, func(w http.ResponseWriter, r *http.Request) {
		var req client.ExecRequest
		h.Must(json.NewDecoder(r.Body).Decode(&req))
		fakeapi.Emit(w, "exit", script(w, r, req))
	})
	return h
}

func succeed(http.ResponseWriter, *http.Request, client.ExecRequest) client.Exit {
	return client.Exit{}
}

func (h *cliHarness) summary() (summary batch.Summary) {
	content, err := os.ReadFile("out/summary.json")
	h.Must(err)
	h.Must(json.Unmarshal(content, &summary))
	return summary
}

func (h *cliHarness) expectStatuses(want string) batch.Summary {
	h.t.Helper()
	summary := h.summary()
	var got []string
	for _, record := range summary.Tasks {
		got = append(got, string(record.Status))
	}
	if strings.Join(got, " ") != want {
		h.t.Errorf("the tasks are %v, want %s", got, want)
	}
	return summary
}

// onCreates answers the first creates as given, and the rest with a sandbox.
func (h *cliHarness) onCreates(first ...http.HandlerFunc) *atomic.Int32 {
	var calls atomic.Int32
	h.On(createRoute, func(w http.ResponseWriter, r *http.Request) {
		if n := int(calls.Add(1)); n <= len(first) {
			first[n-1](w, r)
		} else {
			giveSandbox(w, r)
		}
	})
	return &calls
}

var giveSandbox = fakeapi.Reply(client.Sandbox{ID: fakeapi.SandboxID})

func TestBatchGivesEachRowToItsTaskAsData(t *testing.T) {
	h := newBatchHarness(t, func(w http.ResponseWriter, _ *http.Request, req client.ExecRequest) client.Exit {
		fakeapi.Emit(w, "stdout", fakeapi.Chunk(req.Cmd))
		fakeapi.Emit(w, "stderr", fakeapi.Chunk(fmt.Sprint(req.Env)))
		return client.Exit{}
	})
	h.write("in.csv", "id;Full name\r\n\r\n007;$(id) 'x' {id}\r\n")
	stdout, stderr := h.cubby(0, "batch", "a.sh", "-i", "in.csv", "--", "--id={id}", "{full NAME}", "{{id}}", `{"a":1}`)
	logs := fakeapi.Tree(t, "out/0001")
	h.expect(logs["stdout.log"], `a.sh '--id=007' '$(id) '\''x'\'' {id}' '{id}' '{"a":1}'`)
	h.expect(logs["stderr.log"], `CUBBY_INPUT:{"id":"007","Full name":"$(id) 'x' {id}"}`, "CUBBY_INPUT_ID:007", "CUBBY_INPUT_FULL_NAME:$(id)", "CUBBY_TASK:1", "CUBBY_TASK_COUNT:1")
	h.expect(stdout, "1 of 1 succeeded")
	if h.expect(stderr, "task 1 (line 3) started", "[1/1] task 1 (line 3) succeeded", "not a security boundary"); strings.ContainsAny(stderr, "\r\x1b$") {
		t.Errorf("a log got a terminal's codes, or a row: %q", stderr)
	}
}

func TestBatchLosesNoRowToAHeader(t *testing.T) {
	var ran []string
	h := newBatchHarness(t, func(_ http.ResponseWriter, _ *http.Request, req client.ExecRequest) client.Exit {
		ran = append(ran, req.Env["CUBBY_INPUT"])
		return client.Exit{}
	})
	h.write("ids.csv", "1001\n1002\n1003\n")
	h.expect(h.expectOutput(int(clierr.ExitOwnFailure), "batch a.sh -i ids.csv", ""), "line 1", "not a header", "--no-header")
	h.line(0, "batch a.sh -j 1 -i ids.csv --no-header -- {1}")
	h.write("fruit.csv", "Fruit\n\xdf\xe1\xeb\xee\xea\xee\nTotal\n")
	h.line(0, "batch a.sh -i fruit.csv -o fruit --encoding windows-1251 --totals skip -- {fruit}")
	if got := strings.Join(ran, " "); got != `1001 1002 1003 {"Fruit":"Яблоко"}` {
		t.Errorf("ran %s", got)
	}
}

func TestBatchContinuesAfterEachKindOfFailure(t *testing.T) {
	var h *cliHarness
	h = newBatchHarness(t, func(w http.ResponseWriter, _ *http.Request, req client.ExecRequest) client.Exit {
		h.Put("out/stdout.log", "a result")
		switch req.Env["CUBBY_TASK"] {
		case "2":
			return client.Exit{ExitCode: 256}
		case "3":
			return client.Exit{LoggedOut: true, Login: "renewed"}
		case "4":
			return client.Exit{ExitCode: 124, TimedOut: true}
		case "5":
			fakeapi.Emit(w, "error", client.ErrorBody{Code: client.CodeSandboxEnded, Message: "it was \x1b[2Jdeleted"})
		case "6":
			fakeapi.Emit(w, "stdout", fakeapi.Chunk(strings.Repeat("x", 1<<20+1)))
		case "7":
			fakeapi.Emit(w, "stdout", fakeapi.Chunk("half"))
			panic(http.ErrAbortHandler)
		}
		return client.Exit{}
	})
	h.onCreates(fakeapi.Refuse(http.StatusBadGateway, client.CodeGuestFailed, "it crashed"))
	stdout, stderr := h.line(int(clierr.ExitFailure), "batch a.sh --count 8 -j 1 --max-copy-mb 1 --quiet")
	summary := h.expectStatuses("failed failed failed failed failed failed failed succeeded")
	for i, want := range []string{"it crashed", "exit code 256", "cannot be trusted", "timed out", "deleted", "stdout.log is full", "outcome is unknown"} {
		h.expect(summary.Tasks[i].Error, want)
		h.expect(stdout, want)
		h.expect(stderr, want)
	}
	if h.expect(stdout, "1 of 8 succeeded, 7 failed", "out/0002", "--resume"); strings.Contains(stdout+stderr, "\x1b") || strings.Contains(stderr, "started") {
		t.Errorf("printed %q and %q", stdout, stderr)
	}
	h.expectTree("out/0003/results", map[string]string{"stdout.log": "a result"})
}

func TestBatchWaitsForCapacity(t *testing.T) {
	h := newBatchHarness(t, succeed)
	h.onCreates(fakeapi.Refuse(429, client.CodeHostBusy, "no room"), fakeapi.Refuse(429, client.CodeQuotaExceeded, "no room"),
		giveSandbox, fakeapi.Refuse(409, client.CodeProfileBusy, "no room"))
	stdout, stderr := h.line(0, "batch a.sh a.sh -j 1 --json")
	h.expect(stderr, "no room")
	if saved := fakeapi.Tree(t, "out")[batch.SummaryFile]; stdout != saved {
		t.Errorf("printed %s, saved %s", stdout, saved)
	}
	h.expect(stdout, `"version": 1`, `"succeeded": 2`)
}

func TestBatchStopsAtAnErrorThatAffectsEveryTask(t *testing.T) {
	crash := fakeapi.Refuse(502, client.CodeGuestFailed, "it crashed")
	for want, c := range map[string]struct {
		creates  []http.HandlerFunc
		statuses string
	}{
		"CUBBY_API_KEY":               {[]http.HandlerFunc{fakeapi.Refuse(401, client.CodeUnauthorized, "wrong key")}, "not_run not_run not_run not_run"},
		"saved as out/login-required": {[]http.HandlerFunc{refuseLogin}, "not_run not_run not_run not_run"},
		"--max-wait":                  {[]http.HandlerFunc{fakeapi.Refuse(429, client.CodeHostBusy, "no room")}, "not_run not_run not_run not_run"},
		"in a row":                    {[]http.HandlerFunc{crash, crash, crash}, "failed failed failed not_run"},
	} {
		h := newBatchHarness(t, succeed)
		h.On("GET "+shopPath+"/screenshot", replyWith("PNG"))
		calls := h.onCreates(c.creates...)
		_, stderr := h.line(int(clierr.ExitOwnFailure), "batch a.sh --count 4 --max-wait 0")
		h.expect(stderr, want)
		if summary := h.expectStatuses(c.statuses); summary.Stopped == "" || int(calls.Load()) != len(c.creates) {
			t.Errorf("%s: %d creates, stopped by %q", want, calls.Load(), summary.Stopped)
		}
		// With no results in the way, the same command can be given again.
		h.line(0, "batch a.sh --count 4 -j 1")
		if _, err := os.Stat("out/" + task.LoginScreenshot); err == nil {
			t.Error("the old picture is among the new results")
		}
	}
}

func TestBatchIsInterruptedThenResumed(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	var ran []string
	h := newBatchHarness(t, func(w http.ResponseWriter, r *http.Request, req client.ExecRequest) client.Exit {
		ran = append(ran, req.Env["CUBBY_INPUT"])
		fakeapi.Emit(w, "stdout", fakeapi.Chunk(req.Env["CUBBY_INPUT"]))
		if len(ran) == 3 {
			cancel(interrupt.Signal(syscall.SIGINT))
			<-r.Context().Done()
		}
		return client.Exit{ExitCode: strings.Count(req.Env["CUBBY_INPUT"], "bad")}
	})
	var stdout, stderr bytes.Buffer
	cubby := &app{Streams: &stdio.Streams{Stdin: strings.NewReader("a\nbad\nc\nd"), Stdout: &stdout, Stderr: &stderr}}
	if code := cubby.execute(ctx, strings.Fields("batch a.sh -i - -j 1")); code != 130 {
		t.Errorf("exit code %d: %s", code, &stderr)
	}
	h.expect(stdout.String(), "1 of 4 succeeded, 1 failed, 1 interrupted, 1 not run")
	h.expect(h.expectStatuses("succeeded failed interrupted not_run").Stopped, "interrupted")

	h.stdin = "other\nb"
	h.expect(h.expectOutput(int(clierr.ExitOwnFailure), "batch a.sh -i -", ""), "earlier batch")
	h.expect(h.expectOutput(int(clierr.ExitOwnFailure), "batch a.sh -i - --resume", ""), "task 1 (line 1) succeeded with another")
	h.stdin = "a\nb\nc\nd\ne"
	for range 2 {
		h.line(0, "batch ./a.sh -i - -j 1 --resume")
	}
	h.expect(strings.Join(ran, " ")+".", "a bad c b c d e.")
	h.expectTree("out/0002", map[string]string{"stdout.log": "b", "stderr.log": "", "cubby.log": ""})
	if kept, _ := filepath.Glob("out/earlier/*/000[23]/stdout.log"); len(kept) != 2 {
		t.Errorf("kept of the first try: %v", kept)
	}
}

func TestTwoBatchesCannotShareAFolder(t *testing.T) {
	var h *cliHarness
	h = newBatchHarness(t, func(http.ResponseWriter, *http.Request, client.ExecRequest) client.Exit {
		h.expect(h.expectOutput(int(clierr.ExitOwnFailure), "batch a.sh --resume", ""), "another batch is writing")
		return client.Exit{}
	})
	_, stderr := h.line(0, "batch a.sh --volume data")
	h.expect(stderr, "one writer", "at most 1 at a time")
}

func TestBatchMistakesCreateNothing(t *testing.T) {
	h := newBatchHarness(t, succeed)
	h.write("in.csv", "id,url\n1,a\n2\n")
	h.write("in.jsonl", `{"id":1}`+"\n"+`{"no":"`+strings.Repeat("'", 32_000)+`"}`)
	for line, want := range map[string]string{
		"-- a.sh":                             "name a script",
		"a.sh gone.py":                        "gone.py does not exist",
		"a.sh -i in.csv":                      "in.csv: line 3: ",
		"a.sh -i gone":                        "gone: no such file",
		"a.sh -i .":                           "is a directory",
		"a.sh -i -":                           "standard input: it has no rows",
		"a.sh -i in.jsonl -- {id}":            "line 2: an argument has {id}, but this row's fields are: no",
		"a.sh -i in.jsonl -- {} {}":           "line 2: this row makes the script's arguments too long",
		"a.sh x -i in.csv":                    "put -- before it",
		"a.sh -i in.csv --count 2":            "contradict",
		"a.sh --count 10001":                  "at most 10000",
		"a.sh -j 0":                           "1 or more",
		"a.sh -j 257":                         "at most 256",
		"a.sh --format csv":                   "need --input",
		"a.sh -i in.csv --format xml":         "use lines, csv",
		"a.sh -i in.csv --delimiter ab":       "use one of",
		"a.sh -i - --cookies -":               "both be standard input",
		"a.sh -i in.csv --header --no-header": "contradict",
		"a.sh -i in.jsonl --no-header":        "are for csv and tsv",
		"a.sh -i in.csv --encoding x":         "such as windows-1252",
		"a.sh --out .":                        "is not empty",
	} {
		h.expect(h.expectOutput(int(clierr.ExitOwnFailure), "batch "+line, ""), want, "\n")
	}
	_, created := h.Received(createRoute)
	if _, err := os.Stat("out"); created || err == nil {
		t.Errorf("made a sandbox (%v), or the folder", created)
	}
}
