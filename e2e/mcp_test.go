package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"image/png"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"cubby/client"
	"cubby/e2e/fixture"
	"cubby/examples/demoshop"
)

// officePages has a long page, a table to download, and a form that shows the file that it is given.
func officePages(w http.ResponseWriter, r *http.Request) {
	var page strings.Builder
	switch r.URL.Path {
	case "/long":
		for i := range 1500 {
			fmt.Fprintf(&page, "<p>This is paragraph %d.</p>", i)
		}
	case "/table":
		w.Header().Set("Content-Disposition", `attachment; filename="table.csv"`)
		page.WriteString(inUTF16("\ufeffitem,price\r\ncafé,3\r\n"))
	default:
		page.WriteString(`<p><input type=file onchange="files[0].text().then(text => this.after(text))"><a href=/table>Table</a>`)
	}
	_, _ = w.Write([]byte(page.String())) // the test checks what arrives
}

func TestMCPOverStdio(t *testing.T) {
	t.Parallel()
	store, office, barred := newTestShop("mcp-shop"), newSite("mcp-office.example", officePages), newSite("mcp-barred.example", blank)
	c, key := shared.tenant(t, "mcp-stdio")
	secret, out := "tok-"+rand.Text(), t.TempDir()
	putSecret(t, c, "TOKEN", secret, store.url)
	process := mcpAs(t, key, "--allow", store.url+","+office.url, "--secret", "TOKEN", "--out", out)
	model := process.overStdio(t)
	wantSandboxes(t, c, 0)

	t.Run("it logs in, reads the orders and fetches an invoice", func(t *testing.T) {
		m, invoice := model.in(t), demoshop.Invoices()[0]
		page := m.call("open", toolArgs{"url": store.url + "/orders"}, "URL: "+store.url+"/login")
		m.call("type", toolArgs{"ref": m.ref(`textbox "Email"`, page), "text": demoshop.User}, "changes are shown", demoshop.User)
		m.call("type", toolArgs{"ref": m.ref(`textbox "Password"`, page), "text": demoshop.Password})
		m.call("press", toolArgs{"key": "Enter"}, "URL: "+store.url+"/orders")
		m.call("read", nil, "# Your orders", invoice.Number, invoice.Total)
		m.call("click", toolArgs{"ref": m.ref(`link "Download PDF"`, m.call("snapshot", nil))}, "Downloads begun: 1", invoice.FileName())
		m.call("download", toolArgs{"id": m.find(`id=(\S+)`, m.call("downloads", nil))}, "Saved as: "+filepath.Join(out, invoice.FileName()))
		wantEqual(t, "the invoice", readFile(t, out, invoice.FileName()), string(invoice.PDF()))
		_, rest := m.result("screenshot", nil, false)
		picture := must(png.Decode(bytes.NewReader(rest[0].(*sdk.ImageContent).Data)))(t)
		wantEqual(t, "the picture is of a page", picture.Bounds().Dx() >= 800, true)
	})
	t.Run("long pages and output come in pieces", func(t *testing.T) {
		m := model.in(t)
		tab := m.find(`Tab: (\S+)`, m.call("open", toolArgs{"url": office.url + "/long", "new_tab": true}, "only the start"))
		first := m.call("read", nil, "part 1 of 2", "paragraph 0.")
		m.call("read", toolArgs{"part": 2}, "paragraph 1499.")
		m.fails("read", toolArgs{"part": 3}, "the last is part 2")
		output := m.call("run", toolArgs{"command": "seq 200000; exit 3"}, "Exit code 3", "\n1\n2\n", "\n200000\n", "left out")
		wantEqual(t, "they are bounded", max(len(first), len(output)) < 22_000, true)
		m.call("tabs", nil, "/long")
		wantEqual(t, "the tab is still open", strings.Contains(m.call("tabs", toolArgs{"close": tab}, "/orders"), "/long"), false)
	})
	t.Run("the policy and the secret hold", func(t *testing.T) {
		m := model.in(t)
		m.fails("open", toolArgs{"url": barred.url}, "only the operator")
		m.fails("open", toolArgs{"url": barred.url, "allow": []string{barred.url}}, "allow")
		m.call("run", toolArgs{"command": "curl -s " + barred.url + " || echo refused"}, "refused")
		wantEqual(t, "requests to the barred host", len(barred.requests()), 0)
		m.call("run", toolArgs{"command": `env; curl -s -H "Authorization: $TOKEN" ` + store.url + "/parrot"}, "TOKEN=cubby_standin_", "<p>****")
		wantEqual(t, "the shop got the secret", anyHas(store.requests(), secret), true)
	})
	t.Run("a cancelled command is killed", func(t *testing.T) {
		b := box{wantSandboxes(t, c, 1)[0], t, c}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go func() { // it fails, being cancelled
			_, _ = model.CallTool(ctx, &sdk.CallToolParams{Name: "run", Arguments: toolArgs{"command": "sleep 1000", "timeout_seconds": 600}})
		}()
		fixture.Eventually(t, "it runs", func() bool { return b.sh(countSleepProcesses) == "1" })
		cancel()
		fixture.Eventually(t, "it is killed", func() bool { return b.sh(countSleepProcesses) == "0" })
	})

	first := wantSandboxes(t, c, 1)[0]
	_, cdpToken, _ := strings.Cut(first.CDPURL, "token=")
	check(t, c.DeleteSandbox(t.Context(), first.ID))
	model.fails("read", nil, "The sandbox is gone")
	model.call("downloads", nil, "downloads: 0")
	second := wantSandboxes(t, c, 1)[0]
	check(t, model.Close())
	wantSandboxes(t, c, 0)
	shared.requireGone(t, second.ID)
	for _, hidden := range []string{secret, key, cdpToken} {
		wantNoneHas(t, map[string]string{"the results": model.heard.String(), "the log": process.stderr.String()}, hidden)
	}
}

func TestMCPOverHTTPIsLoggedInAndSeparatesClients(t *testing.T) {
	t.Parallel()
	store, office := newTestShop("mcp-account"), newSite("mcp-desk.example", officePages)
	c, key := shared.tenant(t, "mcp-http")
	request := store.request()
	request.Network = allowing(store.url, office.url)
	newProfile(t, c, "shop", request)
	tokenless := mcpAs(t, key, "--listen", "127.0.0.1:0")
	tokenless.exits(t, 1)
	wantContains(t, "with no token and no terminal", tokenless.stderr.String(), "set CUBBY_MCP_TOKEN")
	process := mcpAs(t, key, "--profile", "shop", "--file", privateFile(t, "note.txt", "from the operator"))
	transport := process.overHTTP(t)
	ann, bob := connectMCP(t, transport), connectMCP(t, transport)
	wantEqual(t, "it has a shell", ann.has("run"), false)
	ann.call("read", nil, "# Your orders")

	ann.call("open", toolArgs{"url": office.url})
	ann.call("click", toolArgs{"selector": "a"})
	ann.call("download", nil, "table.csv", "item,price\ncafé,3")
	ann.call("upload", toolArgs{"selector": "input", "path": "note.txt"})
	fixture.Eventually(t, "the page has the file", func() bool { return strings.Contains(ann.call("read", nil), "from the operator") })
	state := box{wantSandboxes(t, c, 1)[0], t, c}.sh("echo $CUBBY_STORAGE_STATE")
	ann.fails("upload", toolArgs{"selector": "input", "path": state}, "Only a download")
	ann.fails("open", toolArgs{"url": "file://" + state})
	ann.fails("open", toolArgs{"url": "javascript:document.write(document.cookie)"})
	ann.fails("open", toolArgs{"url": "http://localhost:9222/json/version"}, "off limits")

	bob.call("downloads", nil, "downloads: 0")
	wantSandboxes(t, c, 2)
	wantNoneHas(t, map[string]string{"the results": ann.heard.String()}, store.session())
	check(t, ann.Close())
	fixture.Eventually(t, "her sandbox is gone", func() bool { return len(must(c.ListSandboxes(t.Context()))(t)) == 1 })

	store.ExpireSessions()
	bob.call("open", toolArgs{"url": store.url + "/orders"}, "The login to the site has ended")
	bob.call("restart", nil)
	wantSandboxes(t, c, 0)
	bob.call("read", nil, "# Your orders")

	check(t, process.Process.Signal(syscall.SIGTERM))
	wantEqual(t, "its standard output", process.exits(t, 0), "")
	wantSandboxes(t, c, 0)
}

func TestAnMCPSandboxLivesAsLongAsItsProcess(t *testing.T) {
	t.Parallel()
	c, key := shared.tenant(t, "mcp-pause")
	process := mcpAs(t, key, "--template", "base", "--ttl", "12s")
	process.overStdio(t).call("run", toolArgs{"command": "true"}, "Exit code 0")
	b := box{wantSandboxes(t, c, 1)[0], t, c}
	wantEqual(t, "its TTL", b.TTLSeconds, 12)
	isIdle := func() bool { return must(c.GetLifecycle(t.Context(), b.ID))(t).IdleSeconds > 0 }
	fixture.Eventually(t, "its TTL runs", isIdle)
	fixture.Eventually(t, "that restarts with no call", func() bool { return !isIdle() })
	check(t, process.Process.Kill())
	must(c.ChangeLifecycle(t.Context(), b.ID, client.LifecycleChange{TTLSeconds: new(1)}))(t)
	wantEqual(t, "its end", b.awaitEnd().Type, "expired")
}
