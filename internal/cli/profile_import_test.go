package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"cubby/client"
	"cubby/e2e/fixture/suite"
	"cubby/internal/browser/cookies"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/fakeapi"
)

// storingPage keeps a value that names its host in each kind of storage. It then reports that, or goes on to ?next.
const storingPage = `<link rel=icon href=data:,><script>
const host = location.hostname;
localStorage.token = "local of " + host;
sessionStorage.token = "session of " + host;
const opening = indexedDB.open("auth");
opening.onupgradeneeded = () => opening.result.createObjectStore("tokens").put("database of " + host, "token");
opening.onsuccess = () => {
  const next = new URLSearchParams(location.search).get("next");
  if (next) location.replace(next); else fetch("/stored");
};
</script>`

// startChromium runs this machine's Chromium, in which shop.example.com and every host under .test lead to the site.
// It returns the debugging port and path.
func startChromium(h *cliHarness, site *httptest.Server, firstURL string) (port, path string) {
	program, err := exec.LookPath("chromium")
	if err != nil {
		suite.Skip(h.t, "this machine has no chromium to import from")
	}
	folder, err := os.MkdirTemp("", "cubby-chromium-")
	h.Must(err)
	args := []string{
		"--headless", "--remote-debugging-port=0", "--user-data-dir=" + folder, "--no-first-run", "--no-proxy-server",
		"--disable-background-networking", "--disable-component-update", "--password-store=basic", "--disable-gpu",
		fmt.Sprintf("--host-resolver-rules=MAP *.test %s, MAP shop.example.com %[1]s, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", site.Listener.Addr()),
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	chromium := exec.Command(program, append(args, firstURL)...)
	chromium.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	err = chromium.Start()
	if err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() {
		h.Must(syscall.Kill(-chromium.Process.Pid, syscall.SIGKILL))
		_ = chromium.Wait() // it reports the kill
		h.await("the removal of Chromium's folder", func() bool { return os.RemoveAll(folder) == nil })
	})
	h.await("Chromium's port", func() bool {
		content, _ := os.ReadFile(filepath.Join(folder, "DevToolsActivePort")) // missing until Chromium listens
		port, path, _ = strings.Cut(string(content), "\n")
		return path != ""
	})
	return port, path
}

// askChromium makes a request of the debugging port, and decodes the answer.
func askChromium(h *cliHarness, method, address string, answer any) {
	request, err := http.NewRequestWithContext(h.t.Context(), method, address, nil)
	h.Must(err)
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		h.t.Fatal(err)
	}
	defer reply.Body.Close()
	h.Must(json.NewDecoder(reply.Body).Decode(answer))
}

func openTabs(h *cliHarness, port string) (tabs []string) {
	var targets []struct{ ID, Type, URL string }
	askChromium(h, http.MethodGet, "http://127.0.0.1:"+port+"/json/list", &targets)
	for _, target := range targets {
		if target.Type == "page" {
			tabs = append(tabs, target.ID+" "+target.URL)
		}
	}
	slices.Sort(tabs)
	return tabs
}

// withoutDiscovery serves a browser's WebSocket as Chrome does after chrome://inspect/#remote-debugging.
func withoutDiscovery(h *cliHarness, port, path string) (address string) {
	routes := http.NewServeMux()
	routes.Handle("/devtools/browser", &httputil.ReverseProxy{Transport: &http.Transport{}, Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL = &url.URL{Scheme: "http", Host: "127.0.0.1:" + port, Path: path}
	}})
	server := httptest.NewServer(routes)
	h.t.Cleanup(server.Close)
	return server.URL
}

func TestImportFromChromeTakesOnlyTheProfilesSites(t *testing.T) {
	h := newCLIHarness(t)
	var requests, stored atomic.Int32
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.URL.Path == "/stored" {
			stored.Add(1)
			return
		}
		host, _, _ := strings.Cut(r.Host, ":")
		http.SetCookie(w, &http.Cookie{Name: "id", Value: "cookie-of-" + host, HttpOnly: true})
		w.Header().Set("Content-Type", "text/html")
		replyWith(storingPage)(w, r)
	}))
	t.Cleanup(site.Close)
	// The first two hosts end up with no tab. The shop has a public name, for which Chromium tries https first.
	port, path := startChromium(h, site, "http://id.test:8080/?next=http://a.cdn.test/?next=http://shop.example.com/")
	askChromium(h, http.MethodPut, "http://127.0.0.1:"+port+"/json/new?http://bank.test/", new(any))
	h.await("both tabs", func() bool { return stored.Load() == 2 })
	tabsBefore, requestsBefore := openTabs(h, port), requests.Load()

	// Chromium turns http into https for every host under .dev.
	h.On("GET "+shopPath, fakeapi.Reply(client.Profile{Sites: []string{"shop.example.com", "*.cdn.test", "unused.dev"}}))
	imports := make(chan []byte, 8)
	h.On("PUT "+shopPath+"/cookies", func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		h.Must(err)
		imports <- body
		fakeapi.Reply(client.CookieImport{})(w, r)
	})
	for _, address := range []string{port, "ws://127.0.0.1:" + port + path, withoutDiscovery(h, port, path)} {
		stderr := h.expectOutput(0, "profile import shop --url http://id.test:8080 --from-browser "+address, "")
		if t.Failed() || strings.Contains(stderr, "could not") {
			t.Fatal(stderr)
		}
		expectOnlyTheShopsLogin(h, <-imports)
	}
	if tabs := openTabs(h, port); !slices.Equal(tabs, tabsBefore) || requests.Load() != requestsBefore {
		t.Errorf("tabs %q became %q, and the sites got %d requests", tabsBefore, tabs, requests.Load()-requestsBefore)
	}

	h.On("GET /v1/profiles/other", fakeapi.Reply(client.Profile{Sites: []string{"unused.test"}}))
	h.expect(h.expectOutput(int(clierr.ExitFailure), "profile import other --from-browser "+port, ""), "no cookies or storage of unused.test")
}

func expectOnlyTheShopsLogin(h *cliHarness, sent []byte) {
	if strings.Contains(string(sent), "bank") {
		h.t.Errorf("another site's data was sent: %s", sent)
	}
	file, err := cookies.Parse(sent, "", time.Now())
	h.Must(err)
	parsed, err := json.Marshal(file.State)
	h.Must(err)
	h.expect(string(parsed), "session of shop.example.com")
	for _, host := range []string{"shop.example.com", "id.test", "a.cdn.test"} {
		h.expect(string(parsed), "cookie-of-"+host, "local of "+host, "database of "+host)
	}
}

func TestImportMistakesReachNoBrowser(t *testing.T) {
	h := newCLIHarness(t)
	browser := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("reached the browser") }))
	defer browser.Close()
	h.On("GET "+shopPath, fakeapi.Reply(client.Profile{Name: "shop"}))
	fromBrowser := fmt.Sprintf("--from-browser %s ", browser.URL)
	for flags, want := range map[string]string{
		"":                         "either a FILE or --from-browser",
		fromBrowser + "jar":        "either a FILE or --from-browser",
		"--from-browser chrome":    "such as 9222",
		fromBrowser:                "an --allow or a --start-url",
		fromBrowser + "--url shop": "a whole URL",
	} {
		h.expect(h.expectOutput(int(clierr.ExitFailure), "profile import shop "+flags, ""), want)
	}
}
