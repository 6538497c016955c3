package mcp

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"cubby/client"
	"cubby/e2e/fixture"
	"cubby/internal/cli/fakeapi"
	"cubby/internal/core"
)

// serveRecord serves the record of writes that entries returns.
func (r *rig) serveRecord(entries func() []client.Write) {
	r.On("GET "+fakeapi.Sandbox+"/writes", func(w http.ResponseWriter, request *http.Request) {
		after, err := strconv.Atoi(request.URL.Query().Get("after"))
		r.Must(err)
		fakeapi.Reply(entries()[after:])(w, request)
	})
}

// holdAWrite gives the sandbox a held write, and after it a refused one. Closing approve sends the held write.
func (r *rig) holdAWrite() (approve chan bool) {
	r.config.CanAsk, r.config.AnswerWithin = true, time.Second
	approve = make(chan bool)
	isHeld := func() bool {
		select {
		case <-approve:
			return false
		default:
			return true
		}
	}
	r.On("GET "+fakeapi.Sandbox+"/approvals", func(w http.ResponseWriter, request *http.Request) {
		var held []client.Approval
		if isHeld() {
			held = append(held, client.Approval{ID: "approval-1"})
		}
		fakeapi.Reply(held)(w, request)
	})
	r.serveRecord(func() []client.Write {
		buy := client.Write{Number: 1, Method: "POST", URL: "https://s/buy", Reason: core.HeldReason}
		if !isHeld() {
			buy.Allowed, buy.Reason = true, "it was approved"
		}
		return []client.Write{buy, {Number: 2, Method: "PUT", URL: "https://s/other"}}
	})
	return approve
}

// execUntil makes a command run until end is closed. It counts the commands that were killed before that.
func (r *rig) execUntil(end chan bool) (killed *atomic.Int64) {
	killed = new(atomic.Int64)
	r.On("POST "+fakeapi.Sandbox+"/exec/stream", func(w http.ResponseWriter, request *http.Request) {
		fakeapi.Emit(w, "stdout", fakeapi.Chunk("so far"))
		select {
		case <-end:
			fakeapi.Emit(w, "exit", client.Exit{})
		case <-request.Context().Done():
			killed.Add(1)
		}
	})
	return killed
}

func TestWritesAreToldOnceAndApartFromThePage(t *testing.T) {
	r := newRig(t)
	r.serveRecord(func() []client.Write {
		return []client.Write{{Number: 1, Method: "POST", URL: "https://s/obey-me", Reason: "read-only", Remedy: "run: this"}}
	})
	r.On("POST "+browser+"click", fakeapi.Refuse(502, client.CodePageFailed, "it hangs"))
	model := r.model(t)
	notes, rest, _ := strings.Cut(call(t, model, "click", args{"ref": "e1"}), "\n<cubby-writes-")
	record, page, _ := strings.Cut(rest, "\n</cubby-writes-")
	expect(t, notes, "0 sent, 1 refused", "only the operator", "!obey-me")
	expect(t, record, "refused POST https://s/obey-me: read-only", "run: this", "!it hangs")
	expect(t, page, "it hangs")
	expect(t, call(t, model, "click", args{"ref": "e1"}), "!refused")

	tools, err := model.ListTools(t.Context(), nil)
	r.Must(err)
	if slices.ContainsFunc(tools.Tools, func(tool *sdk.Tool) bool { return tool.Name == waitTool }) {
		t.Error("it offers to wait, though no rule asks")
	}
}

func TestAHeldCallAnswersInTimeAndIsResumed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	approve := r.holdAWrite()
	killed := r.execUntil(approve)
	model := r.model(t)
	expect(t, call(t, model, "run", args{"command": "buy", "timeout_seconds": 2}), "!ERROR ", waitTool, "!approval-1")
	expect(t, call(t, model, "run", args{"command": "buy"}), "ERROR ", "That was not done")
	// By the end of these, the command has run for longer than its timeout.
	expect(t, call(t, model, waitTool, nil), "still running")
	expect(t, call(t, model, waitTool, nil), "still running")
	close(approve)
	expect(t, call(t, model, waitTool, nil), "Exit code 0", "so far", "sent POST https://s/buy")
	if killed.Load() != 0 {
		t.Error("the command was killed")
	}
}

func TestAWriteThatIsHeldBetweenCallsIsNotCalledRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	approve := r.holdAWrite()
	r.On("GET "+browser+"tabs", fakeapi.Reply(nil))
	model := r.model(t)
	expect(t, call(t, model, "tabs", nil), "wait for a person's approval: 1", "refused PUT", "!s/buy")
	close(approve)
	expect(t, call(t, model, waitTool, nil), "Nothing waits", "sent POST https://s/buy", "!refused PUT")
}

func TestACommandStillTimesOutWhereRulesCanAsk(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	close(r.holdAWrite())
	killed := r.execUntil(nil)
	expect(t, call(t, r.model(t), "run", args{"command": "hang", "timeout_seconds": 1}), "killed after 1 seconds", "so far")
	fixture.Eventually(t, "it is killed", func() bool { return killed.Load() == 1 })
}

func TestAHeldCallReportsProgressAndEndsAtARestart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	killed := r.execUntil(r.holdAWrite())
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	go func() { r.Must(ServeStdio(t.Context(), r.config, serverIn, serverOut)) }()
	progress := make(chan string, 10)
	options := &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, note *sdk.ProgressNotificationClientRequest) {
			progress <- note.Params.Message
		},
	}
	transport := &sdk.IOTransport{Reader: clientIn, Writer: clientOut}
	model, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, options).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	expect(t, call(t, model, "run", args{"command": "buy"}), "still running")
	params := &sdk.CallToolParams{Name: waitTool}
	params.SetProgressToken("token")
	_, err = model.CallTool(t.Context(), params)
	r.Must(err)
	fixture.Eventually(t, "progress", func() bool { return len(progress) > 0 })
	expect(t, <-progress, "approval")

	expect(t, call(t, model, "restart", nil), "destroyed")
	fixture.Eventually(t, "the command is killed", func() bool { return killed.Load() == 1 })
}
