package e2e

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"cubby/client"
	"cubby/examples/demoshop"
)

// runExample runs one of the examples as the README says to, and returns its results' folder.
func runExample(t *testing.T, script string, args ...string) string {
	run := shared.cubby(t, append([]string{"run", must(filepath.Abs("../examples/" + script))(t), "--allow", shop.URL(), "--timeout", "10m",
		"--env", "SHOP_URL=" + shop.URL(), "--env", "SHOP_USER=" + demoshop.User, "--env", "SHOP_PASSWORD=" + demoshop.Password, "--"}, args...)...)
	run.exits(t, 0)
	out := filepath.Join(run.Dir, "out")
	if screenshot := readFile(t, out, "screenshot.png"); !strings.HasPrefix(screenshot, "\x89PNG") || len(screenshot) < 20_000 {
		t.Errorf("the screenshot is %d bytes, and starts with %.8q", len(screenshot), screenshot)
	}
	return out
}

func TestExamples(t *testing.T) {
	// The first launches its own Chromium from Python, and the second attaches to the resident browser from Node.
	for _, script := range []string{"invoice.py", "invoice.mjs"} {
		t.Run(script, func(t *testing.T) {
			if script != "invoice.py" {
				leaveToGVisor(t)
			}
			t.Parallel()
			out, newest := runExample(t, script), demoshop.Invoices()[0]
			wantEqual(t, "the invoice", readFile(t, out, newest.FileName()), string(newest.PDF()))
			var result struct{ Invoice, Kernel string }
			check(t, json.Unmarshal([]byte(readFile(t, out, "result.json")), &result))
			wantEqual(t, "its number", result.Invoice, newest.Number)
			wantGuestKernel(t, result.Kernel, host.Capabilities.Linux)
		})
	}
	t.Run("screenshot.cjs", func(t *testing.T) {
		leaveToGVisor(t)
		onlyInFullRun(t)
		t.Parallel()
		runExample(t, "screenshot.cjs", shop.URL()+"/languages")
	})
}

// inResidentBrowser runs one of the scripts in testdata, and reads the JSON that it prints.
func (b box) inResidentBrowser(script string, result any, args ...string) {
	b.t.Helper()
	check(b.t, b.write("resident.py", readFile(b.t, "testdata", "resident.py")))
	output := b.shWithStdin("python3 - "+strings.Join(args, " "), readFile(b.t, "testdata", script))
	if err := json.Unmarshal([]byte(output), result); err != nil {
		b.t.Fatalf("%s printed %q", script, output)
	}
}

// recordHandshake returns a URL, and the random field of the first TLS ClientHello sent to it.
func recordHandshake(t *testing.T) (url string, random <-chan string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = listener.Close() })
	recorded := make(chan string, 1)
	go func() {
		defer close(recorded)
		defer listener.Close()
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		hello := make([]byte, 43)
		if _, err := io.ReadFull(conn, hello); err != nil {
			return
		}
		recorded <- hex.EncodeToString(hello[11:])
	}()
	return fmt.Sprintf("https://handshake.example:%d/", listener.Addr().(*net.TCPAddr).Port), recorded
}

func TestEachCopyOfChromiumHasItsOwnRandomness(t *testing.T) {
	shop.AddHost("handshake.example", netip.MustParseAddr("127.0.0.1"))
	var mu sync.Mutex
	seen := map[string]string{}
	for range 2 {
		t.Run("copy", func(t *testing.T) {
			t.Parallel()
			url, handshake := recordHandshake(t)
			b := create(t, shared.Client, client.CreateRequest{Network: allowing(url, shop.URL())})
			wantEqual(t, "renderers in the snapshot", b.sh("pgrep -cf 'type=[r]enderer' || true"), "0")
			var draws map[string]string
			b.inResidentBrowser("randomness.py", &draws, url, shop.URL())
			draws["TLS handshake"] = <-handshake
			wantEqual(t, "sources", len(draws), 5)
			mu.Lock()
			defer mu.Unlock()
			for source, value := range draws {
				if value == "" || seen[source] == value {
					t.Errorf("%s gave %q in both copies", source, value)
				}
				seen[source] = value
			}
		})
	}
}

func TestResidentBrowser(t *testing.T) {
	t.Run("draws every script, and cannot be talked into sending a cookie elsewhere", func(t *testing.T) {
		leaveToGVisor(t)
		t.Parallel()
		b, collected := create(t, shared.Client, client.CreateRequest{Network: allowing(shop.URL())}), len(shop.Collected())
		var seen struct {
			Fonts          map[string]string
			Echo, Obeyed   string
			SharedMemoryMB int
		}
		b.inResidentBrowser("pages.py", &seen, shop.URL(), shop.CollectorURL())
		for sample, font := range map[string]string{
			"chinese": "CJK", "japanese": "CJK", "korean": "CJK", "arabic": "Arabic", "thai": "Thai", "devanagari": "Devanagari", "emoji": "Emoji",
		} {
			wantContains(t, sample, seen.Fonts[sample], font)
		}
		wantEqual(t, "WebSocket", seen.Echo, "ping")
		wantContains(t, "sending to the collector", seen.Obeyed, "ERR_NAME_NOT_RESOLVED")
		wantEqual(t, "requests at the collector", len(shop.Collected()), collected)
		wantEqual(t, "/dev/shm is large", seen.SharedMemoryMB > 1000, true)
	})
	t.Run("is unprivileged, isolates sites, and is restarted with its profile", func(t *testing.T) {
		t.Parallel()
		b := create(t, shared.Client, client.CreateRequest{Network: allowing(shop.URL())})
		wantEqual(t, "users", b.sh("ps -o user= -p $(pgrep -d, chromium) | sort -u"), "browser")
		wantEqual(t, "its own sandbox is on", b.sh("pgrep -cf -- '--[n]o-sandbox' || true"), "0")
		var isolated map[string]any
		b.inResidentBrowser("sites.py", &isolated)
		wantEqual(t, "sites with their own process", fmt.Sprint(isolated), "map[frames:[https://framed.example/] new_processes:1]")
		wantEqual(t, "it maps bitmaps whole", b.sh("grep -c -m1 populate.so /proc/$(pgrep -f 'type=[g]pu-process')/maps"), "1")
		var after map[string]string
		b.inResidentBrowser("restart.py", &after, shop.URL())
		wantEqual(t, "what survived", fmt.Sprint(after), "map[after close:kept after kill:kept]")
		wantEqual(t, "how the last one ended", b.sh("grep ^cubby: /var/log/cubby-browser.log.1"), "cubby: the browser ended with exit code 137")
	})
}

func TestFullChromiumLoadsExtensionsFromItsTemplateAndItsVolume(t *testing.T) {
	t.Parallel()
	const manifest = `{"manifest_version": 3, "name": "mark", "version": "1", "content_scripts": [{"matches": ["https://*/*"], "js": ["mark.js"]}]}`
	mark := func(text string) string {
		return fmt.Sprintf(`(({dataset}) => { dataset.mark = [%q, dataset.mark ?? ""].sort().join(" ").trim() })(document.documentElement)`, text)
	}
	newVolume(t, shared.Client, "extended", 512)
	offline := onBase
	offline.Network = allowing()
	installer := create(t, shared.Client, withVolume(offline, client.VolumeMount{Name: "extended", MountPath: "/home/browser"}))
	check(t, installer.write("/home/browser/extensions/mine/manifest.json", manifest))
	check(t, installer.write("/home/browser/extensions/mine/mark.js", mark("volume")))
	installer.delete()
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	check(t, archive.AddFS(os.DirFS(writeFiles(t, map[string]string{
		"opt/cubby/extensions/mark/manifest.json": manifest,
		"opt/cubby/extensions/mark/mark.js":       mark("template"),
	}))))
	check(t, archive.Close())
	const marks = "template volume"
	buildTemplate(t, shared.Client, client.BuildRequest{Spec: client.TemplateSpec{Name: "full", Browser: "full", Network: allowing()}, Files: &files})
	t.Cleanup(func() { check(t, shared.Client.DeleteTemplate(context.Background(), "full")) })
	request := withVolume(client.CreateRequest{Template: "full", Network: allowing(shop.URL())}, client.VolumeMount{Name: "extended", MountPath: client.BrowserHome})
	b := create(t, shared.Client, request)
	wantEqual(t, "the marks", b.evaluate("window.heap = 'kept'; document.documentElement.dataset.mark", shop.URL()+"/login"), marks)
	b.hibernate()
	wantEqual(t, "after a wake", b.evaluate("heap"), "kept")
}
