package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

// scripted answers each POST with the next of its steps, and then with the last again.
type scripted struct {
	steps []http.HandlerFunc

	mu               sync.Mutex
	tries, abandoned []string
}

func (s *scripted) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a short body fails the test that compares it
	s.mu.Lock()
	if key, ok := strings.CutPrefix(r.URL.Path, "/v1/calls/"); ok && r.Method == http.MethodDelete {
		s.abandoned = append(s.abandoned, key)
		s.mu.Unlock()
		return
	}
	step := s.steps[min(len(s.tries), len(s.steps)-1)]
	s.tries = append(s.tries, r.Header.Get("Idempotency-Key")+" "+string(body))
	s.mu.Unlock()
	step(w, r)
}

// expect checks that there was one call. Zero tries is any number but one.
func (s *scripted) expect(t *testing.T, tries int, abandoned bool) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	key, _, _ := strings.Cut(s.tries[0], " ")
	for _, try := range s.tries {
		if key == "" || try != s.tries[0] {
			t.Errorf("the tries differ, or have no key: %q", s.tries)
		}
	}
	if (tries > 0 && len(s.tries) != tries) || (tries == 0 && len(s.tries) == 1) || (strings.Join(s.abandoned, " ") == key) != abandoned {
		t.Errorf("tried %q, and abandoned %q", s.tries, s.abandoned)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		say(w, "%s", body)
	}
}

func TestAPostIsRetriedUntilItGetsAResponse(t *testing.T) {
	half := func(w http.ResponseWriter, r *http.Request) {
		say(w, `{"id":"s`)
		hangUp(w, r)
	}
	for _, first := range []http.HandlerFunc{hangUp, half, answer(502, "<html>"), answer(504, "")} {
		s := &scripted{steps: []http.HandlerFunc{first, answer(503, `{"error":"starting","code":"not_ready"}`), answer(201, `{"id":"s1"}`)}}
		c := serve(t, s.serve)
		if got, err := c.CreateSandbox(t.Context(), CreateRequest{Template: "base"}); err != nil || got.ID != "s1" {
			t.Errorf("got %+v, %v", got, err)
		}
		s.expect(t, 3, false)
		must(t, errOf(c.CreateSandbox(t.Context(), CreateRequest{Template: "base"})))
		if s.tries[3] == s.tries[0] {
			t.Error("two calls had one key")
		}
	}
}

func TestAResponseEndsTheRetries(t *testing.T) {
	replayed := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Idempotent-Replayed", "true")
		answer(429, `{"error":"no room","code":"host_busy"}`)(w, r)
	}
	for code, step := range map[string]http.HandlerFunc{
		CodeHostBusy:       replayed,
		CodeGuestFailed:    answer(502, `{"error":"it died","code":"guest_failed"}`),
		CodeOutcomeUnknown: answer(409, `{"error":"lost","code":"outcome_unknown"}`),
	} {
		s := &scripted{steps: []http.HandlerFunc{hangUp, step}}
		if _, err := serve(t, s.serve, WithCreateRetry(time.Minute)).CreateSandbox(t.Context(), CreateRequest{}); ErrorCode(err) != code {
			t.Errorf("got %v, want %s", err, code)
		}
		s.expect(t, 2, code == CodeOutcomeUnknown)
	}
}

func TestACallIsAbandonedWhenTheRetriesRunOut(t *testing.T) {
	for window, tries := range map[time.Duration]int{0: 1, 200 * time.Millisecond: 0} {
		s := &scripted{steps: []http.HandlerFunc{hangUp}}
		err := serve(t, s.serve, WithRetryWindow(window)).Pause(t.Context(), "s")
		if !errors.Is(err, ErrUnreachable) || !strings.Contains(err.Error(), "may have taken effect") {
			t.Errorf("got %v", err)
		}
		s.expect(t, tries, true)
	}
}

func TestACancelledCallIsAbandoned(t *testing.T) {
	for _, earlier := range [][]http.HandlerFunc{nil, {hangUp}} {
		ctx, cancel := context.WithCancel(t.Context())
		s := &scripted{steps: append(earlier, func(_ http.ResponseWriter, r *http.Request) {
			cancel()
			<-r.Context().Done()
		})}
		if _, err := serve(t, s.serve).Exec(ctx, "s", ExecRequest{Cmd: "x"}); !errors.Is(err, context.Canceled) || errors.Is(err, ErrUnreachable) {
			t.Errorf("got %v", err)
		}
		s.expect(t, len(s.steps), true)
	}
}

func TestAStreamIsRetriedOnlyBeforeItBegins(t *testing.T) {
	s := &scripted{steps: []http.HandlerFunc{hangUp, func(w http.ResponseWriter, r *http.Request) {
		emit(w, "stdout", StreamChunk{"YQ==", 1})
		hangUp(w, r)
	}}}
	if _, err := serve(t, s.serve).ExecStream(t.Context(), "s", ExecRequest{Cmd: "x"}, nil, nil); !errors.Is(err, ErrStreamCut) {
		t.Errorf("got %v", err)
	}
	s.expect(t, 2, false)
}

func TestEachCommonFailureMatchesOneError(t *testing.T) {
	refuse := func(status int, code string) http.HandlerFunc {
		return answer(status, `{"error":"no","code":"`+code+`"}`)
	}
	kinds := []error{ErrUnreachable, ErrStreamCut, ErrUnauthorized, ErrSandboxGone, ErrBusy}
	for i, c := range []struct {
		step http.HandlerFunc
		want error
	}{
		{hangUp, ErrUnreachable},
		{func(w http.ResponseWriter, r *http.Request) { say(w, `{"id`); hangUp(w, r) }, ErrStreamCut},
		{refuse(401, CodeUnauthorized), ErrUnauthorized},
		{refuse(404, CodeNotFound), ErrSandboxGone},
		{refuse(409, CodeSandboxEnded), ErrSandboxGone},
		{refuse(429, CodeQuotaExceeded), ErrBusy},
		{refuse(503, CodeNotReady), ErrBusy},
		{refuse(404, CodeFileNotFound), nil},
		{answer(404, "not Cubby"), nil},
	} {
		_, err := serve(t, c.step).GetSandbox(t.Context(), "s")
		for _, kind := range kinds {
			if errors.Is(err, kind) != errors.Is(c.want, kind) {
				t.Errorf("%d: got %v, want %v", i, err, c.want)
			}
		}
	}
	if err := serve(t, refuse(404, CodeNotFound)).DeleteKey(t.Context(), "k"); errors.Is(err, ErrSandboxGone) {
		t.Errorf("a missing key was taken for a sandbox: %v", err)
	}
}

func TestAServerThatWasNeverReachedIsNotWaitedFor(t *testing.T) {
	down, untrusted := httptest.NewServer(nil), httptest.NewTLSServer(nil)
	down.Close()
	defer untrusted.Close()
	for address, advice := range map[string]string{down.URL: "cubby serve", untrusted.URL: "CUBBY_API_CA"} {
		c, err := New(address, testKey, WithRetryWindow(time.Hour))
		must(t, err)
		if _, err := c.CreateSandbox(t.Context(), CreateRequest{}); !errors.Is(err, ErrUnreachable) || !strings.Contains(err.Error(), advice) {
			t.Errorf("got %v", err)
		}
	}
}
