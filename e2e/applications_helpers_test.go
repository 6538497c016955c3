package e2e

import (
	"flag"
	"path/filepath"
	"strings"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture/apps"
)

var appNames = flag.String("apps", "dokuwiki,oidc,allauth-email,allauth-passkey,radicale",
	"the real applications to log in to, or all; scripts/apps.sh installs them")

func isChosen(name string) bool {
	return *appNames == "all" || strings.Contains(","+*appNames+",", ","+name+",")
}

// appTask is appended to an application's own script. Its first argument says what to do. It exits with 0 even
// when logged out.
const appTask = `

import os, sys, time
from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    url, action = os.environ["APP_URL"], sys.argv[1]
    if action == "resident":
        page = playwright.chromium.connect_over_cdp(os.environ["CUBBY_CDP_URL"]).contexts[0].new_page()
    else:
        page = playwright.chromium.launch().new_page()
    print("user:", whoami(page, url), flush=True)
    if action == "write":
        write(page, url, sys.argv[2])
    if action == "twice":
        while not os.path.exists("/tmp/go"):
            time.sleep(0.1)
        print("user:", whoami(page, url), flush=True)
    page.close()
`

// application is a real web application, with a profile that was made from the command line.
type application struct {
	*apps.Running
	testProfile
	// task is the path of a script for cubby run.
	task string
}

// startApplication skips the test unless -apps names the application.
func startApplication(t *testing.T, name, label string) *application {
	t.Helper()
	if !isChosen(name) {
		t.Skipf("-apps leaves %s out; make test-logins has it", name)
	}
	running := apps.Named(name).Start(t, shop, label)
	dir := writeFiles(t, map[string]string{"task.py": running.Script + appTask})
	a := &application{Running: running, testProfile: testProfile{label, t, shared.Client}, task: filepath.Join(dir, "task.py")}
	t.Cleanup(a.delete)
	return a
}

// set is the README's first command: a page and credentials, and no hosts, selector or check.
func (a *application) set(flags ...string) {
	a.t.Helper()
	args := []string{"profile", "set", a.name, "--reason", "a test", "--form", a.FormURL, "--user", a.User}
	set := shared.cubby(a.t, append(args, flags...)...)
	set.Env, set.Stdin = append(set.Env, "CUBBY_LOGIN_TOTP_SEED="+a.TOTPSeed), strings.NewReader(a.Password+"\n")
	set.exits(a.t, 0)
}

// run prepares the README's second command.
func (a *application) run(action string, more ...string) *program {
	return shared.cubby(a.t, append([]string{"run", "--profile", a.name, "--env", "APP_URL=" + a.URL, a.task, "--", action}, more...)...)
}

func (a *application) loggedIn() string { return "user: " + a.User + "\n" }

func (a *application) wantLoggedInTask(what string) {
	a.t.Helper()
	wantEqual(a.t, what, a.run("whoami").exits(a.t, 0), a.loggedIn())
}

// inSandbox runs the task in a sandbox that exists.
func (a *application) inSandbox(b box, action string) string {
	a.t.Helper()
	result := b.exec(client.ExecRequest{Cmd: "python3 - " + action, Stdin: a.Script + appTask, Env: map[string]string{"APP_URL": a.URL}})
	return result.Stdout + result.Stderr
}

// endSessions also gives the profile the new password of an application whose only way to end a login is to
// change that.
func (a *application) endSessions(flags ...string) {
	a.t.Helper()
	before := a.Password
	a.EndSessions(a.t)
	if a.Password != before {
		a.set(flags...)
	}
}

// wantLogins counts the times that the application was sent the password.
func (a *application) wantLogins(what string, want int) {
	a.t.Helper()
	if a.Logins != nil {
		wantEqual(a.t, "logins "+what, a.Logins(), want)
	}
}
