package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"cubby/internal/core"
	"cubby/internal/core/coretest"
	"cubby/internal/sys/seal"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newTestMember returns a member that has no database, and knows the given hosts. Its data key repeats keyLetter.
func newTestMember(t *testing.T, name, keyLetter string, hosts ...core.Host) *Member {
	t.Helper()
	key, err := seal.Parse([]byte(strings.Repeat(keyLetter, 32)))
	check(t, err)
	readHosts := func(context.Context) ([]core.Host, error) { return hosts, nil }
	m, err := newMember(t.Context(), Config{Name: name, Key: key}, readHosts)
	check(t, err)
	t.Cleanup(m.Close)
	check(t, m.Refresh(t.Context()))
	return m
}

// serveHost starts a host on loopback, and returns it with the record by which other hosts reach it.
func serveHost(t *testing.T, name string, api http.Handler) (*Member, core.Host) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	m := newTestMember(t, name, "k")
	var serving sync.WaitGroup
	serving.Go(func() { m.Serve(t.Context(), listener, api) })
	t.Cleanup(serving.Wait)
	return m, core.Host{Name: name, Address: listener.Addr().String()}
}

func shapeOf[Request, Result any](t *testing.T, call Call[Request, Result]) string {
	return "# " + call.Name + "\n" + coretest.Shape[Request](t, "request") + coretest.Shape[Result](t, "result")
}

// Hosts of two releases work together, so a field may be added to a call, but none may change.
func TestCallsDoNotChange(t *testing.T) {
	shapes := shapeOf(t, deleteCall) + shapeOf(t, forkCall) + shapeOf(t, releaseVolumeCall) + shapeOf(t, noticesCall)
	coretest.Golden(t, "testdata/calls.txt", shapes)
}

func TestTheEnvelopeOfACallDoesNotChange(t *testing.T) {
	m := newTestMember(t, "a", "k")
	releaseVolumeCall.Handle(m, func(_ context.Context, id string) (nothing, error) {
		if id == "busy" {
			return nothing{}, core.Errorf(core.CodeNotReady, "in use")
		}
		return nothing{}, nil
	})
	for request, want := range map[string]string{
		`"free"`: `{"result":{}}`,
		`"busy"`: `{"result":{},"code":"not_ready","message":"in use"}`,
	} {
		w := httptest.NewRecorder()
		m.link.serveCall(w, httptest.NewRequest(http.MethodPost, "/peer/1/release%20volume", strings.NewReader(request)))
		if got := strings.TrimSpace(w.Body.String()); got != want {
			t.Errorf("the reply to %s is %s", request, got)
		}
	}
}

func TestACallReturnsItsResultOrItsError(t *testing.T) {
	there, record := serveHost(t, "there", nil)
	greet := Call[string, string]{Name: "greet"}
	greet.Handle(there, func(_ context.Context, name string) (string, error) {
		switch name {
		case "refused":
			return "", core.Errorf(core.CodeConflict, "no")
		case "broken":
			return "", errors.New("disk")
		}
		return "hello " + name, nil
	})
	here := newTestMember(t, "here", "k", record, core.Host{Name: "here"}, core.Host{Name: "lost", Lost: true})
	if got := greet.AskOthers(t.Context(), here, "ann"); len(got) != 1 || got["there"] != "hello ann" {
		t.Errorf("the others said %v", got)
	}
	if _, err := greet.Do(t.Context(), here, "there", "refused"); core.CodeOf(err) != core.CodeConflict {
		t.Errorf("a refusal became %v", err)
	}
	if _, err := greet.Do(t.Context(), here, "there", "broken"); err == nil || err.Error() != "on host there: disk" {
		t.Errorf("an internal error became %v", err)
	}
	if _, err := greet.Do(t.Context(), here, "lost", "ann"); core.CodeOf(err) != core.CodeNotReady {
		t.Errorf("a lost host gave %v", err)
	}
	stranger := newTestMember(t, "stranger", "x", record)
	if got, err := greet.Do(t.Context(), stranger, "there", "ann"); err == nil {
		t.Errorf("a host with another data key got %q", got)
	}
}

func TestAForwardedRequestReachesTheAPIAndNeverACall(t *testing.T) {
	there, record := serveHost(t, "there", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, fmt.Sprint(wasForwarded(r.Context()), " ", r.Header.Get("X-Forwarded-Host")))
	}))
	noticesCall.Handle(there, func(context.Context, nothing) (nothing, error) { return nothing{}, nil })
	here := newTestMember(t, "here", "k", record)
	w := httptest.NewRecorder()
	r := httptest.NewRequest(http.MethodPost, callPrefix+noticesCall.Name, strings.NewReader("{}"))
	check(t, here.Forward(w, r, "there", "https://cubby.example"))
	if got := w.Body.String(); got != "true cubby.example" {
		t.Errorf("the reply is %q", got)
	}
	looping := r.WithContext(context.WithValue(t.Context(), hopsKey{}, maxHops))
	if err := here.Forward(httptest.NewRecorder(), looping, "there", ""); core.CodeOf(err) != core.CodeNotReady {
		t.Errorf("after %d hops: %v", maxHops, err)
	}
}
