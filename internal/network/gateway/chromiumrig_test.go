package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"cubby/e2e/fixture/suite"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/webstate"
)

// browserWaitLimit bounds one step of a browser's, which a busy machine can slow down a lot.
const browserWaitLimit = time.Minute

// chromium is the host's own browser, with one tab.
type chromium struct {
	t    *testing.T
	root devtools.Session
	tab  devtools.Page
}

func findChromium(t *testing.T) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		path, err := exec.LookPath(name)
		if err == nil {
			return path
		}
	}
	suite.Skip(t, "no chromium, chromium-browser or google-chrome is on PATH to compare the jar with")
	return ""
}

// newUserDataDir says whether third-party cookies are blocked, since builds of Chromium differ in their default.
func newUserDataDir(t *testing.T, blockThirdParty bool) string {
	mode := 0
	if blockThirdParty {
		mode = 1
	}
	dir := t.TempDir()
	preferences := fmt.Appendf(nil, `{"profile": {"cookie_controls_mode": %d}}`, mode)
	check(t, os.Mkdir(filepath.Join(dir, "Default"), 0o700))
	check(t, os.WriteFile(filepath.Join(dir, "Default", "Preferences"), preferences, 0o600))
	return dir
}

// startChromium starts a browser that can reach only the routes, each from a "host:port" to a port on loopback.
func startChromium(t *testing.T, routes map[string]uint16, blockThirdParty bool) *chromium {
	var rules []string
	for address, port := range routes {
		rules = append(rules, fmt.Sprintf("MAP %s 127.0.0.1:%d", address, port))
	}
	rules = append(rules, "MAP * ~NOTFOUND")
	command := exec.Command(findChromium(t),
		"--headless", "--remote-debugging-pipe", "--user-data-dir="+newUserDataDir(t, blockThirdParty), "--no-first-run", "--password-store=basic",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-extensions",
		"--no-proxy-server", "--host-resolver-rules="+strings.Join(rules, ","), "--ignore-certificate-errors",
		// These only save processor time, with fewer processes and less to draw: the table loads hundreds of pages.
		"--disable-gpu", "--disable-dev-shm-usage", "--disable-site-isolation-trials", "--disable-ipc-flooding-protection",
		"--disable-features=BackForwardCache,SpareRendererForSitePerProcess,ProactivelySwapBrowsingInstance,RenderDocument,"+
			"InitialWebUI,PreloadTopChromeWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIReloadButton",
		"--window-size=64,64", "--in-process-gpu", "--enable-features=NetworkServiceInProcess2",
	)
	if os.Geteuid() == 0 {
		command.Args = append(command.Args, "--no-sandbox")
	}
	browserReads, commands, err := os.Pipe()
	check(t, err)
	answers, browserWrites, err := os.Pipe()
	check(t, err)
	command.ExtraFiles = []*os.File{browserReads, browserWrites}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	check(t, command.Start())
	hangUp(browserReads)
	hangUp(browserWrites)

	conn := devtools.New(devtools.WriteTo(commands))
	go func() {
		devtools.ReadFrom(answers, conn.Deliver)
		conn.End()
	}()
	t.Cleanup(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) // it may have ended already
		_ = command.Wait()                                      // it reports the kill
		hangUp(commands)
		hangUp(answers)
		<-conn.Ended()
	})
	ctx, cancel := context.WithTimeout(t.Context(), browserWaitLimit)
	defer cancel()
	tab, err := conn.Root().OpenPage(ctx, "", false)
	check(t, err)
	return &chromium{t: t, root: conn.Root(), tab: tab}
}

func (c *chromium) ask(session devtools.Session, method string, params devtools.Params, result any) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), browserWaitLimit)
	defer cancel()
	err := session.Ask(ctx, method, params, result)
	if err != nil {
		c.t.Fatalf("%s %v: %v", method, params, err)
	}
}

// evaluate returns the string that a script in the tab resolves to, if it is one.
func (c *chromium) evaluate(script string) string {
	c.t.Helper()
	var answer struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}
	params := devtools.Params{"expression": script, "awaitPromise": true, "userGesture": true}
	c.ask(c.tab.Session, "Runtime.evaluate", params, &answer)
	if answer.ExceptionDetails != nil {
		c.t.Fatalf("%s: %s", script, answer.ExceptionDetails)
	}
	return answer.Result.Value
}

// setCookies gives the browser cookies as the guest agent does.
func (c *chromium) setCookies(cookies []webstate.Cookie) {
	list := []devtools.Params{}
	for _, cookie := range cookies {
		params := devtools.Params{
			"name": cookie.Name, "value": cookie.Value, "domain": cookie.Domain, "path": cookie.Path,
			"expires": cookie.Expires, "httpOnly": cookie.HTTPOnly, "secure": cookie.Secure, "sameSite": cookie.SameSite,
		}
		if cookie.PartitionKey != "" {
			params["partitionKey"] = devtools.Params{
				"topLevelSite": cookie.PartitionKey, "hasCrossSiteAncestor": cookie.Key().CrossSiteAncestor,
			}
		}
		list = append(list, params)
	}
	c.ask(c.root, "Storage.setCookies", devtools.Params{"cookies": list}, nil)
}

// cookies returns the names and values of all that the browser holds.
func (c *chromium) cookies() (cookies []webstate.Cookie) {
	var answer struct {
		Cookies []struct{ Name, Value string }
	}
	c.ask(c.root, "Storage.getCookies", devtools.Params{}, &answer)
	for _, cookie := range answer.Cookies {
		cookies = append(cookies, webstate.Cookie{Name: cookie.Name, Value: cookie.Value})
	}
	return cookies
}

// bridge returns a port on loopback whose connections go on to host:port as the guest's own, through the gateway.
func (r rig) bridge(host string, port uint16) uint16 {
	r.resolver.set(host, "127.0.0.1")
	address := r.resolve(host)
	return startSite(r.t, func(browser stream) {
		defer hangUp(browser)
		guest, err := r.tryDial(address, port)
		if err != nil {
			return // the browser's request fails, which the table reports
		}
		_ = guest.SetDeadline(time.Time{}) // it fails only once the connection has ended
		pass := func(to, from net.Conn) {
			defer hangUp(to)
			_, _ = io.Copy(to, from) // either end may hang up
		}
		var replies sync.WaitGroup
		replies.Go(func() { pass(browser, guest) })
		pass(guest, browser)
		replies.Wait()
	})
}
