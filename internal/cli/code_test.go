package cli

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/codeprompt"
	"cubby/internal/cli/fakeapi"
	"cubby/internal/cli/stdio"
)

const (
	giveCodeRoute = "POST " + shopPath + "/code"
	loginRoute    = "POST " + shopPath + "/login"
	codePrompt    = "type it here and press Enter"
	codeAdvice    = "to give it: cubby profile code shop"
)

// codeHarness serves the profile shop, whose login asks for codes until it is given 123456.
type codeHarness struct {
	*cliHarness
	request atomic.Pointer[client.CodeRequest]
	stderr  lockedBuffer
}

// newCodeHarness makes a route log the profile in before it gives its answer.
func newCodeHarness(t *testing.T, route string, answer any) *codeHarness {
	h := &codeHarness{cliHarness: newCLIHarness(t)}
	h.write("a.sh", "")
	h.onExec(client.Exit{}, func() {})
	profile := func() client.Profile { return client.Profile{Name: "shop", CodeRequest: h.request.Load()} }
	h.On("GET "+shopPath, func(w http.ResponseWriter, r *http.Request) { fakeapi.Reply(profile())(w, r) })
	h.On("GET /v1/profiles", func(w http.ResponseWriter, r *http.Request) { fakeapi.Reply([]client.Profile{{}, profile()})(w, r) })
	h.On("GET "+fakeapi.Sandbox, fakeapi.Reply(shopFork))
	if route != createRoute {
		h.On(createRoute, fakeapi.Reply(shopFork))
	}
	h.On(route, func(w http.ResponseWriter, r *http.Request) {
		h.ask()
		h.await("the code", func() bool { return h.request.Load() == nil })
		fakeapi.Reply(answer)(w, r)
	})
	h.On(giveCodeRoute, func(w http.ResponseWriter, r *http.Request) {
		var given client.Code
		h.Must(json.NewDecoder(r.Body).Decode(&given))
		if given.Code == "123456" {
			h.request.Store(nil)
		} else {
			h.ask()
		}
		fakeapi.Reply(profile())(w, r)
	})
	return h
}

func (h *codeHarness) ask() {
	h.request.Store(&client.CodeRequest{URL: "https://s/code", Prompt: "See your\x1b[2J mail", ExpiresAt: time.Now().Add(time.Minute)})
}

// start runs a command in the background. The function that it returns waits for the command to succeed.
func (h *codeHarness) start(stdin io.Reader, line string) (wait func()) {
	code := make(chan int, 1)
	cubby := &app{Streams: &stdio.Streams{Stdin: stdin, Stdout: io.Discard, Stderr: &h.stderr}}
	go func() { code <- cubby.execute(h.t.Context(), strings.Fields(line)) }()
	return func() {
		got := <-code
		if got != 0 {
			h.t.Errorf("%s: exit code %d; stderr: %s", line, got, &h.stderr)
		}
	}
}

func (h *codeHarness) awaitSaid(text string, times int) {
	h.await(text, func() bool { return strings.Count(h.stderr.String(), text) == times })
}

func (h *codeHarness) typeInto(file *os.File, text string) {
	_, err := file.WriteString(text)
	h.Must(err)
}

func TestEveryCommandThatWaitsForALoginAsksForItsCode(t *testing.T) {
	for line, route := range map[string]string{
		"profile login shop":               loginRoute,
		"profile check shop":               "POST " + shopPath + "/check",
		"run a.sh --profile shop --quiet":  createRoute,
		"run a.sh --profile shop":          checkLoginRoute,
		"batch a.sh --profile shop":        createRoute,
		"batch a.sh --from-snapshot s":     checkLoginRoute,
		"sandbox create --profile shop":    createRoute,
		"sandbox create --from-snapshot s": createRoute,
		"sandbox wake sb1":                 "POST " + fakeapi.Sandbox + "/wake",
		"sandbox check-login sb1":          checkLoginRoute,
	} {
		t.Run(line, func(t *testing.T) {
			h := newCodeHarness(t, route, shopFork)
			tty, keyboard := openPseudoTerminal(h.cliHarness)
			wait := h.start(tty, line)
			h.awaitSaid(codePrompt, 1)
			h.typeInto(keyboard, "123456\n")
			wait()
			h.expect(h.stderr.String(), "profile shop needs a one-time code", "https://s/code", "See your")
			if said := h.stderr.String(); strings.Contains(said, "123456") || strings.Contains(said, "\x1b") {
				t.Errorf("said %q", said)
			}
		})
	}
}

func TestAWrongCodeIsAskedForAgain(t *testing.T) {
	h := newCodeHarness(t, loginRoute, shopFork)
	tty, keyboard := openPseudoTerminal(h.cliHarness)
	h.typeInto(keyboard, "typed too early\n")
	wait := h.start(tty, "profile login shop")
	h.awaitSaid(codePrompt, 1)
	h.typeInto(keyboard, "\n000000\n")
	h.awaitSaid(codePrompt, 2)
	h.expectBody(giveCodeRoute, `{"code":"000000"}`)
	h.typeInto(keyboard, "123456\n")
	wait()
}

func TestThePromptEndsWhenTheCodeArrivesAnotherWay(t *testing.T) {
	h := newCodeHarness(t, loginRoute, shopFork)
	tty, keyboard := openPseudoTerminal(h.cliHarness)
	wait := h.start(tty, "profile login shop")
	h.awaitSaid(codePrompt, 1)
	h.line(0, "profile code shop 123456")
	wait()
	h.expect(h.stderr.String(), "no longer asking")
	h.typeInto(keyboard, "ls\n")
	line, err := (&stdio.Streams{Stdin: tty}).ReadLine(t.Context())
	if line != "ls" {
		t.Errorf("the shell would get %q, %v", line, err)
	}
}

func TestWithNoTerminalTheCommandToRunIsNamedOnce(t *testing.T) {
	h := newCodeHarness(t, createRoute, shopFork)
	wait := h.start(strings.NewReader("123456\n"), "run a.sh --profile shop --quiet")
	h.awaitSaid(codeAdvice, 1)
	time.Sleep(3 * codeprompt.PollInterval)
	if body, sent := h.Received(giveCodeRoute); sent {
		t.Errorf("took standard input for a code: %s", body)
	}
	h.request.Store(nil)
	wait()
	h.expect(h.stderr.String(), codeAdvice)
}

func TestProfileLoginTakesPipedCodes(t *testing.T) {
	h := newCodeHarness(t, loginRoute, shopFork)
	stdin, pipe, err := os.Pipe()
	h.Must(err)
	defer stdin.Close()
	defer pipe.Close()
	h.typeInto(pipe, "000000\r\n\ufeff123456\r\n")
	h.start(stdin, "profile login shop")()
	h.expectBody(giveCodeRoute, `{"code":"123456"}`)
}

func TestProfileCodeAndForgetPasskeys(t *testing.T) {
	h := newCLIHarness(t)
	h.On(giveCodeRoute, fakeapi.Reply(client.Profile{}))
	h.On("POST /v1/profiles/bank/code", fakeapi.Refuse(http.StatusConflict, client.CodeConflict, "no login waits"))
	h.On("DELETE "+shopPath+"/passkeys", fakeapi.Reply(client.Profile{}))
	h.expect(h.expectOutput(int(clierr.ExitFailure), "profile code shop", ""), "the code is empty")
	h.expect(h.expectOutput(int(clierr.ExitFailure), "profile code shop 123 456", ""), "quote a code")
	h.expect(h.expectOutput(int(clierr.ExitFailure), "profile code bank 1", ""), "no login waits")
	h.stdin = "\ufeff 42 \r\nmore\n"
	h.expectOutput(0, "profile code shop", "")
	h.expectBody(giveCodeRoute, `{"code":"42"}`)
	h.expectOutput(0, "profile forget-passkeys shop", "")
	h.expectRequest("DELETE " + shopPath + "/passkeys")
}
