package connect

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"cubby/client"
	"cubby/internal/sys/local"
)

// TestMain lets the test binary stand in for `cubby serve --on-demand`.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != "serve" {
		os.Exit(m.Run())
	}
	if err := serveOnDemand(os.Args[len(os.Args)-1]); err != nil {
		fmt.Println("cubby:", err)
		os.Exit(1)
	}
}

func serveOnDemand(dataDir string) error {
	fmt.Println("starting")
	if os.Getenv("CUBBY_DRIVER") == "broken" {
		return errors.New("no such driver")
	}
	if _, err := local.LockDataDir(dataDir); err != nil {
		return err
	}
	err := errors.Join(local.SaveKey(dataDir, "saved"), local.Announce(dataDir, local.Server{
		URL:      httptest.NewServer(echoKey).URL,
		OnDemand: true,
		Settings: map[string]string{"allow-private": os.Getenv("CUBBY_ALLOW_PRIVATE")},
	}))
	for retired := false; err == nil && !retired; time.Sleep(20 * time.Millisecond) {
		_, retired = local.TryRetire(dataDir)
	}
	return err
}

// echoKey answers /v1/me with the key that it was sent, and all else with nothing.
var echoKey = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	var answer any
	if r.URL.Path == "/v1/me" {
		answer = client.Key{Label: strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")}
	}
	_ = json.NewEncoder(w).Encode(answer) // the client reports a broken answer
})

func isolate(t *testing.T) (dataDir string) {
	dataDir = filepath.Join(t.TempDir(), "data")
	t.Setenv("CUBBY_DATA_DIR", dataDir)
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	return dataDir
}

func keySent(t *testing.T, opts Options) string {
	t.Helper()
	conn, err := Open(t.Context(), opts)
	if err != nil {
		return err.Error()
	}
	defer conn.Close()
	me, err := conn.Me(t.Context())
	if err != nil {
		return err.Error()
	}
	return me.Label
}

func TestConcurrentCLIsShareOneServerThatThenExits(t *testing.T) {
	dataDir := isolate(t)
	conns := make([]*Conn, 6)
	var opening sync.WaitGroup
	for i := range conns {
		opening.Go(func() {
			var err error
			if conns[i], err = Open(t.Context(), Options{}); err != nil {
				t.Error(err)
			}
		})
	}
	opening.Wait()
	if t.Failed() {
		return
	}
	for _, conn := range conns {
		if me, err := conn.Me(t.Context()); err != nil || me.Label != "saved" {
			t.Errorf("got %+v, %v", me, err)
		}
		conn.Close()
	}
	if log, err := os.ReadFile(logPath(dataDir)); string(log) != "starting\n" || local.Locked(dataDir) {
		t.Fatalf("log %q, %v; still running: %v", log, err, local.Locked(dataDir))
	}
}

func TestCLIsThatComeAndGoAlwaysGetAServer(t *testing.T) {
	isolate(t)
	var users sync.WaitGroup
	for user := range 3 {
		users.Go(func() {
			for range 5 {
				if got := keySent(t, Options{}); got != "saved" {
					t.Error(got)
				}
				time.Sleep(time.Duration(user) * 15 * time.Millisecond)
			}
		})
	}
	users.Wait()
}

func TestFailedStartShowsTheCause(t *testing.T) {
	isolate(t)
	got := keySent(t, Options{Settings: map[string]string{"driver": "broken"}})
	if !strings.HasPrefix(got, "the server could not start: no such driver (log: ") {
		t.Fatal(got)
	}
}

func TestSettingsAreNeverIgnored(t *testing.T) {
	isolate(t)
	allow := func(list string) Options { return Options{Settings: map[string]string{"allow-private": list}} }
	conn, err := Open(t.Context(), allow("a,b"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	remote := allow("a,b")
	remote.API, remote.Key = "http://remote.invalid", "given"
	for _, opts := range []Options{allow("a"), remote} {
		if got := keySent(t, opts); !strings.Contains(got, "would be ignored") {
			t.Errorf("%+v: %s", opts, got)
		}
	}
	if got := keySent(t, allow("b,a")); got != "saved" {
		t.Error(got)
	}
}

func TestSavedKeyGoesOnlyToTheAnnouncedServer(t *testing.T) {
	dataDir := isolate(t)
	own, other := httptest.NewTLSServer(echoKey), httptest.NewServer(echoKey)
	defer own.Close()
	defer other.Close()
	if _, err := Existing(t.Context(), Options{FallbackURL: other.URL}); !errors.Is(err, ErrNoServer) {
		t.Errorf("fallback without a key: %v", err)
	}
	if got := keySent(t, Options{FallbackURL: other.URL, Key: "given"}); got != "given" {
		t.Errorf("fallback: %s", got)
	}
	if _, err := os.Stat(dataDir); err == nil {
		t.Error("made a data folder without needing one")
	}

	release, err := local.LockDataDir(dataDir)
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	certFile := filepath.Join(dataDir, "cert.pem")
	pin := func(der []byte) error {
		return os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600)
	}
	if err := errors.Join(pin(own.Certificate().Raw), local.SaveKey(dataDir, "saved"),
		local.Announce(dataDir, local.Server{URL: own.URL, CertFile: certFile})); err != nil {
		t.Fatal(err)
	}
	for want, opts := range map[string]Options{
		"saved":      {API: own.URL + "/"},
		"given":      {Key: "given"},
		"no API key": {API: other.URL},
	} {
		if got := keySent(t, opts); !strings.HasPrefix(got, want) {
			t.Errorf("%+v: %s", opts, got)
		}
	}
	if err := pin([]byte("another")); err != nil || !strings.Contains(keySent(t, Options{}), "not the one in") {
		t.Errorf("accepted another certificate (%v)", err)
	}
}

func TestLogIsBounded(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(logPath(dir), append(make([]byte, maxLogBytes), "end"...), 0o600); err != nil {
		t.Fatal(err)
	}
	trimLog(dir)
	current, err := os.ReadFile(logPath(dir))
	old, oldErr := os.ReadFile(logPath(dir) + ".1")
	if err != nil || oldErr != nil || len(current) != 0 || len(old) != maxLogBytes || !strings.HasSuffix(string(old), "end") {
		t.Fatalf("%d and %d bytes; %v, %v", len(current), len(old), err, oldErr)
	}
}
