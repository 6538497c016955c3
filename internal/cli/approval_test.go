package cli

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"cubby/client"
	"cubby/internal/cli/fakeapi"
	"cubby/internal/cli/stdio"
)

const (
	decideRoute    = "POST /v1/approvals/a1"
	approvalsRoute = "GET " + fakeapi.Sandbox + "/approvals"
	approveAdvice  = "cubby approval approve a1"
)

var heldPurchase = client.Approval{
	ID: "a1", Method: "POST", URL: "https://s/buy", Fields: map[string]any{"qty": "9"},
	Rule: &client.WriteRule{Method: "POST", URL: "https://s/buy"},
}

func TestDecisionsCarryTheRuleToRemember(t *testing.T) {
	h := newCLIHarness(t)
	h.On("/v1/approvals/a1", fakeapi.Reply(heldPurchase))
	const own = `"remember":{"method":"POST","url":"https://s/buy"}`
	for line, want := range map[string]string{
		"approve a1":               `{"decision":"approve"}`,
		"approve a1 --remember":    `{"decision":"approve",` + own + `}`,
		"approve a1 --for-profile": `{"decision":"approve",` + own + `,"remember_for":"profile"}`,
		"deny a1 --rule /buy":      `{"decision":"deny","remember":{"url":"/buy"}}`,
	} {
		h.expectOutput(0, "approval "+line, "")
		h.expectBody(decideRoute, want)
	}
	h.On("GET /v1/approvals/a2", fakeapi.Reply(client.Approval{ID: "a2"}))
	h.expect(h.expectOutput(1, "approval approve a2 --remember", ""), "offers no rule")
}

// heldRun is `cubby run` at a terminal, with a script that waits for one held request.
type heldRun struct {
	*cliHarness
	keyboard *os.File
	screen   lockedBuffer
	decided  atomic.Bool
	// output takes what the script is to print.
	output chan string
	code   chan int
}

func startHeldRun(t *testing.T, role, typedAhead string) *heldRun {
	r := &heldRun{cliHarness: newCLIHarness(t), output: make(chan string), code: make(chan int, 1)}
	r.write("a.sh", "")
	r.On("GET /v1/me", fakeapi.Reply(client.Key{Role: role}))
	r.On(createRoute, fakeapi.Reply(client.Sandbox{ID: fakeapi.SandboxID, Writes: &client.Writes{Default: "ask"}}))
	r.On(approvalsRoute, func(w http.ResponseWriter, request *http.Request) {
		held := []client.Approval{heldPurchase}
		if r.decided.Load() {
			held = nil
		}
		fakeapi.Reply(held)(w, request)
	})
	r.On(decideRoute, func(w http.ResponseWriter, request *http.Request) {
		r.decided.Store(true)
		fakeapi.Reply(nil)(w, request)
	})
	r.On(execStreamRoute, func(w http.ResponseWriter, _ *http.Request) {
		for text := range r.output {
			fakeapi.Emit(w, "stdout", fakeapi.Chunk(text))
		}
		fakeapi.Emit(w, "exit", client.Exit{})
	})
	tty, keyboard := openPseudoTerminal(r.cliHarness)
	r.keyboard = keyboard
	go func() { _, _ = io.Copy(&r.screen, keyboard) }() // it ends when the terminal is closed
	r.press(typedAhead)
	cubby := &app{Streams: &stdio.Streams{Stdin: tty, Stdout: tty, Stderr: tty}}
	go func() { r.code <- cubby.execute(t.Context(), []string{"run", "a.sh", "--ask"}) }()
	t.Cleanup(func() {
		close(r.output)
		<-r.code
	})
	return r
}

func (r *heldRun) press(keys string) {
	_, err := r.keyboard.WriteString(keys)
	r.Must(err)
}

func (r *heldRun) awaitShown(text string) {
	r.await(text, func() bool { return strings.Contains(r.screen.String(), text) })
}

// awaitQuestion returns the number that approves.
func (r *heldRun) awaitQuestion() string {
	r.awaitShown("press Enter")
	return regexp.MustCompile(`type (\d+) to approve`).FindStringSubmatch(r.screen.String())[1]
}

func TestOnlyTheQuestionsNumberApproves(t *testing.T) {
	r := startHeldRun(t, "", "n\n")
	number := r.awaitQuestion()
	r.expect(r.screen.String(), `"qty" = "9"`, "send POST https://s/buy?")
	r.output <- "over the question"
	r.press("y\n")
	r.awaitShown("that is not an answer")
	if r.decided.Load() {
		t.Error("it was decided by what was typed ahead, or by a y")
	}
	r.press(number + "r\n")
	r.awaitShown("over the question")
	r.expectBody(decideRoute, `{"decision":"approve","remember":{"method":"POST","url":"https://s/buy"}}`)
	before, _, _ := strings.Cut(r.screen.String(), "over the question")
	r.expect(before, "approved POST https://s/buy")
}

func TestTheQuestionCanBeDenied(t *testing.T) {
	r := startHeldRun(t, "", "")
	r.awaitQuestion()
	r.press("n\n")
	r.awaitShown("denied POST")
	r.expectBody(decideRoute, `{"decision":"deny"}`)
}

func TestTheQuestionEndsWhenAnotherDecides(t *testing.T) {
	r := startHeldRun(t, "", "")
	r.awaitQuestion()
	r.output <- "deferred"
	r.decided.Store(true)
	r.awaitShown("no longer asking about a1")
	r.awaitShown("deferred")
}

func TestTheNumberCannotBeFoundByTrial(t *testing.T) {
	r := startHeldRun(t, "", "")
	r.press("1\n2\n3\n" + r.awaitQuestion() + "\n")
	r.awaitShown(approveAdvice)
	if r.decided.Load() {
		t.Error("the fourth answer counted")
	}
}

func TestAnAgentsKeyIsNotAsked(t *testing.T) {
	r := startHeldRun(t, client.AgentRole, "")
	r.awaitShown(approveAdvice)
	if strings.Contains(r.screen.String(), "press Enter") {
		t.Error(r.screen.String())
	}
}

func TestABrowserCommandSaysThatItWaitsAndWhatItWrote(t *testing.T) {
	h := newCLIHarness(t)
	var polls atomic.Int64
	h.On(approvalsRoute, func(w http.ResponseWriter, r *http.Request) {
		polls.Add(1)
		fakeapi.Reply([]client.Approval{heldPurchase})(w, r)
	})
	h.On("POST "+fakeapi.Sandbox+"/browser/click", func(w http.ResponseWriter, r *http.Request) {
		h.await("three polls", func() bool { return polls.Load() >= 3 })
		fakeapi.Reply(client.Page{URL: "https://s/", Writes: someWrites})(w, r)
	})
	stderr := h.expectOutput(0, "browser click sb1 button", "https://s/\n")
	h.expect(stderr, "waiting for approval", approveAdvice, "sent POST https://s/cart", "refused POST https://s/buy")
}
