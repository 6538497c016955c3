//go:build unix

package drive

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	cdppage "github.com/chromedp/cdproto/page"
	"github.com/coder/websocket"

	"cubby/client"
	"cubby/e2e/fixture/chromium"
	"cubby/internal/browser/cdpcall"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/pending"
)

// startSite serves the page that a URL's query has, and a few slow resources. It returns the site's address.
func startSite(t *testing.T) string {
	t.Helper()
	mux := http.NewServeMux()
	mux.HandleFunc("/page", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		const start = `<!doctype html><link rel=icon href="data:,"><script>done = () => document.title = "done"</script>`
		_, _ = io.WriteString(w, start+r.FormValue("html"))
	})
	mux.HandleFunc("/done", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<!doctype html><title>done</title>")
	})
	mux.HandleFunc("/slow", func(http.ResponseWriter, *http.Request) { time.Sleep(80 * time.Millisecond) })
	news := make(chan struct{}, 1)
	mux.HandleFunc("/post", func(http.ResponseWriter, *http.Request) { news <- struct{}{} })
	mux.HandleFunc("/poll", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-news:
			time.Sleep(80 * time.Millisecond)
		case <-r.Context().Done():
		}
	})
	mux.HandleFunc("/worker.js", func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(500 * time.Millisecond)
		w.Header().Set("Content-Type", "text/javascript")
		_, _ = io.WriteString(w, "postMessage(0)")
	})
	mux.HandleFunc("/file", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Disposition", "attachment")
		_, _ = io.WriteString(w, "text")
	})
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		socket, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		kind, message, _ := socket.Read(r.Context()) // the test misses the echo
		time.Sleep(80 * time.Millisecond)
		_ = socket.Write(r.Context(), kind, message) // as above
		_ = socket.CloseNow()
	})
	site := httptest.NewServer(mux)
	t.Cleanup(site.Close)
	return "http://site.localhost" + strings.TrimPrefix(site.URL, "http://127.0.0.1")
}

// trackedTab is a tab that has the agent's tracker.
type trackedTab struct {
	devtools.Page
	root devtools.Session
	site string
}

func openTrackedTab(t *testing.T, root devtools.Session, site string) trackedTab {
	t.Helper()
	page, err := root.OpenPage(t.Context(), "", false)
	must(t, err)
	script := cdppage.AddScriptToEvaluateOnNewDocumentParams{Source: pending.Tracker}
	must(t, cdpcall.Run(t.Context(), page, cdppage.AddScriptToEvaluateOnNewDocument, script))
	return trackedTab{page, root, site}
}

// newCall starts a call on the tab, which knows nothing of earlier calls.
func (tracked trackedTab) newCall(t *testing.T) *tab {
	return watchPage(t, tracked.root, tracked.Page)
}

func (tracked trackedTab) load(t *testing.T, source string) *tab {
	t.Helper()
	in := tracked.newCall(t)
	must(t, in.navigate(tracked.site+"/page?html="+url.QueryEscape(source)))
	return in
}

// click loads a page, and clicks theButton in another call.
func (tracked trackedTab) click(t *testing.T, source string) *tab {
	t.Helper()
	tracked.load(t, source)
	in := tracked.newCall(t)
	must(t, in.clickOn(client.ClickRequest{Element: theButton}))
	return in
}

var theButton = client.Element{Selector: "#it"}

func button(script string) string { return `<button id=it onclick="` + script + `">Go</button>` }

func reportOf(t *testing.T, in *tab) client.Page {
	t.Helper()
	page, err := in.report(in)
	must(t, err)
	return page
}

// wantDone fails if a call has ended early, and before its page was done.
// On a busy host a page may need longer than any call waits, and then it only has to finish some time.
func wantDone(t *testing.T, in *tab) {
	t.Helper()
	hasWaitedInFull := in.Progress().Quiet
	for start := time.Now(); reportOf(t, in).Title != "done"; time.Sleep(pollInterval) {
		if !hasWaitedInFull || time.Since(start) > 30*time.Second {
			t.Fatalf("the page is not done; the call has waited in full: %v", hasWaitedInFull)
		}
	}
}

// runCase runs a subtest in a tab that no other subtest uses meanwhile.
type runCase func(name string, test func(*testing.T, trackedTab))

func TestWhenACallReturns(t *testing.T) {
	t.Parallel()
	site := startSite(t)
	root := chromium.Start(t)
	must(t, root.Ask(t.Context(), "Browser.setDownloadBehavior", devtools.Params{"behavior": "deny"}, nil))
	// The cases mostly wait, so a few run side by side.
	free := make(chan trackedTab, 4)
	for range cap(free) {
		free <- openTrackedTab(t, root, site)
	}
	plain := trackedTab{openTab(t, root).Page.Page, root, site}
	var group sync.WaitGroup
	run := func(name string, test func(*testing.T, trackedTab)) {
		tracked := <-free
		group.Go(func() {
			t.Run(name, func(t *testing.T) { test(t, tracked) })
			free <- tracked
		})
	}
	waitsForWhatAClickStarted(run)
	waitsForWhatALoadStarted(run)
	waitsForDownloads(run)
	findsIdlePages(run)
	run("a long poll", waitsForAnAnswer(`void fetch("poll").then(done)`, `fetch('post')`))
	run("a worker", waitsForAnAnswer(`worker = new Worker("data:,postMessage(0); onmessage = () => setTimeout(postMessage, 80, 0)");
		new Promise((started) => worker.onmessage = started)`, `worker.onmessage = done; worker.postMessage(0)`))
	run("a worker's script", waitsForAWorkersScript)
	run("a moving element", waitsForAnElementToStop)
	run("what the page sees", func(t *testing.T, tracked trackedTab) { leavesThePageAsItWas(t, tracked, plain) })
	group.Wait()
	// This case listens to the whole browser, so it runs alone.
	t.Run("a pop-up", func(t *testing.T) { waitsForAPopup(t, <-free) })
}

func waitsForWhatAClickStarted(run runCase) {
	const repeat = `let left = 5; const step = () => left-- ? again(step) : done(); step()`
	for name, source := range map[string]string{
		"a timer":           button(`setTimeout(done, 80)`),
		"a debounce":        button(`clearTimeout(setTimeout(done, 5)); setTimeout(() => fetch('slow').then(done), 300)`),
		"a kept setTimeout": `<script>const later = setTimeout; setTimeout = null</script>` + button(`later(done, '80')`),
		"a chain":           button(`setTimeout(() => fetch('slow').then(() => setTimeout(() => setTimeout(done, 30), 30)), 30)`),
		"nested timers":     button(`const again = setTimeout; ` + repeat),
		"an interval":       button(`let n = 0, id = setInterval(() => ++n == 3 && (clearInterval(id), done()), 25)`),
		"animation frames":  button(`const again = requestAnimationFrame; ` + repeat),
		"idle callbacks":    button(`const again = (f) => requestIdleCallback(f, {timeout: 100}); again(() => again(done))`),
		"window messages":   button(`const again = (f) => { onmessage = f; postMessage(0) }; ` + repeat),
		"a posted task":     button(`scheduler.postTask(done, {delay: 80})`),
		"messages": button(`const {port1, port2} = new MessageChannel(), again = (f) => { port1.onmessage = f;
			for (const end = performance.now() + 10; performance.now() < end;); port2.postMessage(0) }; ` + repeat),
		"a transition": `<p id=p style="transition: opacity 80ms" ontransitionend="done()">Text</p>` +
			button(`p.style.opacity = 0`),
		"a shadow transition": `<p id=p></p><script>const root = p.attachShadow({mode: "closed"});
			root.innerHTML = '<b style="transition: opacity 80ms" ontransitionend="done()">Text</b>'</script>` +
			button(`root.firstChild.style.opacity = 0`),
		"an observer": `<p id=p hidden>Text</p><script>new IntersectionObserver(([seen]) =>
			seen.isIntersecting && fetch("slow").then(done)).observe(p)</script>` + button(`p.hidden = false`),
		"a smooth scroll": `<body style="height: 900px"><script>onscrollend = done</script>` +
			button(`window.scrollTo({top: 30, behavior: 'smooth'})`),
		"an image":   button(`Object.assign(new Image(), {onerror: done}).src = 'slow'`),
		"a redirect": button(`setTimeout(() => location = 'done', 80)`),
		"a form":     `<form action=done>` + button(``),
		"going back": `<script>history.pushState(0, ""); onpopstate = done</script>` + button(`history.back()`),
		"a database": button(`indexedDB.open('shop').onsuccess = done`),
		"a socket": `<script>const socket = new WebSocket("echo"); socket.onmessage = done</script>` +
			button(`socket.send('hello')`),
		"a frame":                      `<iframe srcdoc="<script>go = () => setTimeout(parent.done, 80)</script>"></iframe>` + button(`frames[0].go()`),
		"a document without a tracker": button(`const finish = done; document.open(); document.close(); setTimeout(finish, 80)`),
	} {
		run(name, func(t *testing.T, tracked trackedTab) { wantDone(t, tracked.click(t, source)) })
	}
}

// waitsForAnAnswer runs a script between two calls, so that neither sees its request. Then it clicks.
func waitsForAnAnswer(script, onClick string) func(*testing.T, trackedTab) {
	return func(t *testing.T, tracked trackedTab) {
		in := tracked.load(t, button(onClick))
		must(t, in.Ask(in.ctx, "Network.disable", nil, nil))
		must(t, in.Ask(in.ctx, "Runtime.evaluate", devtools.Params{"expression": script, "awaitPromise": true}, nil))
		in = tracked.newCall(t)
		must(t, in.clickOn(client.ClickRequest{Element: theButton}))
		wantDone(t, in)
	}
}

// A worker's script has no event for its end, and must not keep the page from becoming quiet.
func waitsForAWorkersScript(t *testing.T, tracked trackedTab) {
	in := tracked.load(t, `<script>new Worker("worker.js").onmessage = done; new Worker("data:,")</script>`)
	if progress := in.Progress(); !progress.Quiet {
		t.Errorf("the call has given up on the page: %+v", progress)
	}
	wantDone(t, in)
}

func waitsForAnElementToStop(t *testing.T, tracked trackedTab) {
	const dodge = `onmouseover="onmouseover = null; setTimeout(() => style.marginTop = '200px', 10)"`
	wantDone(t, tracked.click(t, `<button id=it `+dodge+` onclick="style.marginTop && done()">Go</button>`))
}

// Without a guest, there is nowhere to store the current tab. So this case takes the steps of a click itself.
func waitsForAPopup(t *testing.T, tracked trackedTab) {
	tracked.load(t, button(`setTimeout(() => window.open('done'), 50)`))
	in := tracked.newCall(t)
	in.root.Listen(in.onBrowserEvent)
	at, _, err := in.aim(theButton)
	must(t, err)
	in.interceptPopups()
	must(t, in.runAndSettle(func() error { return in.click(at) }))
	for _, popup := range in.popups() {
		must(t, popup.settle())
	}
	wantDone(t, in)
}

func waitsForWhatALoadStarted(run runCase) {
	for name, source := range map[string]string{
		"a delayed fetch": `<script>onload = () => setTimeout(() => fetch("slow").then(done), 80)</script>`,
		"a redirect":      `<script>setTimeout(() => location = "done", 80)</script>`,
		"a refresh":       `<meta http-equiv=refresh content="0; url=done">`,
		"a module":        `<script>import("./slow").catch(done)</script>`,
	} {
		run(name+" after a load", func(t *testing.T, tracked trackedTab) { wantDone(t, tracked.load(t, source)) })
	}
}

func waitsForDownloads(run runCase) {
	for name, source := range map[string]string{
		"an attachment":   `<a id=it href=file>Get</a>`,
		"a download link": `<a id=it href=slow download>Get</a>`,
		"a made-up file":  button(`Object.assign(document.createElement('a'), {href: window.URL.createObjectURL(new Blob(['a'])), download: 'a'}).click()`),
	} {
		run(name, func(t *testing.T, tracked trackedTab) {
			if downloads := reportOf(t, tracked.click(t, source)).Downloads; len(downloads) != 1 {
				t.Errorf("the downloads are %q", downloads)
			}
		})
	}
}

func findsIdlePages(run runCase) {
	for source, wantIdle := range map[string]bool{
		`<p>Text`: true,
		`<script>fetch("done"); x = new XMLHttpRequest(); x.open("GET", "done"); x.send()</script>`:          true,
		`<script>setTimeout(done, 60_000); setInterval(done, 60_000)</script>`:                               true,
		`<script>clearInterval(setInterval(done, 20))</script>`:                                              true,
		`<style>@keyframes spin { to { rotate: 1turn } }</style><p style="animation: spin 1s infinite">Text`: true,
		// This never ends, and yet the load returns.
		`<script>(function draw() { requestAnimationFrame(draw) })()</script>`: false,
	} {
		run("idle", func(t *testing.T, tracked trackedTab) {
			in := tracked.load(t, source)
			// An idle page answers at once, so a long limit costs nothing, and suits a busy host.
			limit := map[bool]time.Duration{true: 20 * time.Second, false: 50 * time.Millisecond}[wantIdle]
			query := pending.Query{Limit: limit, Drawn: true, AfterRequest: true}
			answer, isTracked, err := pending.Await(in.ctx, in.Session, query)
			must(t, err)
			if !isTracked || answer.Idle != wantIdle || !in.canEndEarly(in.Progress()) {
				t.Errorf("%s: tracked is %v, the answer %+v, and the progress %+v", source, isTracked, answer, in.Progress())
			}
		})
	}
}

func leavesThePageAsItWas(t *testing.T, tracked, plain trackedTab) {
	const source = `<body><script>
		const id = setTimeout(done, 1e6), source = new (class extends EventSource {})("data:,");
		let thrown;
		try { requestAnimationFrame() } catch (error) { thrown = error.name }
		document.body.append(JSON.stringify([typeof id, setInterval.name, setTimeout.length, /native code/.test(setTimeout),
			thrown, source instanceof EventSource, WebSocket.OPEN, WebSocket.prototype.constructor === WebSocket,
			Object.getOwnPropertyDescriptor(window, "Worker").enumerable, Reflect.ownKeys(window).map(String).sort()]))
	</script>`
	var texts [2]string
	for i, each := range []trackedTab{tracked, plain} {
		in := each.load(t, source)
		must(t, in.Call(in.ctx, `() => document.body.innerText`, nil, &texts[i]))
	}
	if texts[0] != texts[1] || texts[0] == "" {
		t.Errorf("with the tracker, the page sees\n%.200s\nand without it\n%.200s", texts[0], texts[1])
	}
}
