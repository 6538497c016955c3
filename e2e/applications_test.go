package e2e

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
	"cubby/e2e/fixture/apps"
)

// appsWithOwnTests need a person or a flag, so TestRealApplications leaves them out.
var appsWithOwnTests = []string{"allauth-email", "allauth-passkey", "radicale"}

// Each step is judged by what the application itself says.
func TestRealApplications(t *testing.T) {
	t.Parallel()
	for _, app := range apps.All {
		if slices.Contains(appsWithOwnTests, app.Name) {
			continue
		}
		t.Run(app.Name, func(t *testing.T) {
			t.Parallel()
			a := startApplication(t, app.Name, app.Name)
			a.set()
			steps := []struct {
				name string
				run  func()
			}{
				{"first task", a.firstTask}, {"renewal", a.renewal}, {"wake after expiry", a.wakeAfterExpiry},
				{"logout in mid-task", a.logoutInMidTask}, {"sealed write", a.sealedWrite},
			}
			for i, step := range steps {
				if i > 0 && leavesRestToFullRun(t) {
					return
				}
				step.run()
				if t.Failed() {
					t.Fatalf("%s failed; the profile: %+v", step.name, a.get())
				}
				t.Logf("%s %s: %s passed", app.Name, a.Version, step.name)
			}
		})
	}
}

func (a *application) firstTask() {
	first := a.run("whoami")
	wantEqual(a.t, "the first task", first.exits(a.t, 0), a.loggedIn())
	wantContains(a.t, "what it says", first.stderr.String(), "login valid")
	a.wantLogins("after the first task", 1)
	learnt := a.get().Learnt
	a.t.Logf("learnt: %+v", *learnt)
	wantEqual(a.t, "it has evidence", len(learnt.Evidence) > 0, true)
	wantEqual(a.t, "login hosts", len(learnt.LoginHosts), len(a.Hosts)-1)
	wantEqual(a.t, "the hosts that it has learnt", sortedHosts(a.get().Network.Allow), sortedHosts(a.Hosts))
	wantContains(a.t, "profile get", shared.cubby(a.t, "profile", "get", a.name).exits(a.t, 0), learnt.StartURL, learnt.CheckURL, learnt.Evidence[0])
}

func sortedHosts(urls []string) string {
	var hosts []string
	for _, url := range urls {
		hosts = append(hosts, strings.TrimPrefix(url, "https://"))
	}
	slices.Sort(hosts)
	return strings.Join(hosts, " ")
}

func (a *application) renewal() {
	a.endSessions()
	a.wantLoggedInTask("after the session's end")
	a.wantLogins("after a renewal", 2)
}

const passwordFields = `[...document.querySelectorAll("input[type=password]")].filter((field) => field.checkVisibility()).length`

func (a *application) wakeAfterExpiry() {
	b := a.fork()
	defer b.delete()
	b.hibernate()
	a.endSessions()
	wantEqual(a.t, "woken", must(b.c.Wake(a.t.Context(), b.ID))(a.t).Login, "renewed")
	wantEqual(a.t, "the resident browser", a.inSandbox(b, "resident"), a.loggedIn())
	// By now the hibernated tab has had time to hear from the application.
	wantEqual(a.t, "that tab", b.evaluate(`location.origin + " " + `+passwordFields), a.URL+" 0")
	wantEqual(a.t, "its check", must(b.c.CheckLogin(a.t.Context(), b.ID))(a.t), client.LoginCheck{Login: "valid"})
	a.wantLogins("after a wake", 3)
}

func (a *application) logoutInMidTask() {
	task := a.run("twice")
	task.Stdout = nil
	printed := bufio.NewReader(must(task.StdoutPipe())(a.t))
	check(a.t, task.Start())
	before, _ := printed.ReadString('\n') // an early end shows in what it has printed
	wantEqual(a.t, "before the logout", before, a.loggedIn())
	a.endSessions()
	for _, id := range sandboxesOf(a.t, a.name) {
		must(a.c.Exec(a.t.Context(), id, client.ExecRequest{Cmd: "touch /tmp/go"}))(a.t)
	}
	wantEqual(a.t, "after it", string(must(io.ReadAll(printed))(a.t)), "user: \n")
	task.exits(a.t, 75)
	a.wantLogins("after a logout in mid-task", 4)
}

func (a *application) sealedWrite() {
	const text = "sealedword"
	a.set("--sealed")
	wantEqual(a.t, "written beforehand", a.HasWritten(a.t, text), false)
	wantEqual(a.t, "the task that writes", a.run("write", text).exits(a.t, 0), a.loggedIn())
	fixture.Eventually(a.t, "the application has the write", func() bool { return a.HasWritten(a.t, text) })
	for _, cookie := range stateIn(a.t, a.export()).Cookies {
		wantEqual(a.t, "exported cookie "+cookie.Name+" is HttpOnly", cookie.HTTPOnly, false)
	}
	// The write has changed what the pages show, and that must not look like a logout.
	a.wantLogins("after a write", 4)
}

func TestAProviderThatOutlivesTheApplicationsSession(t *testing.T) {
	t.Parallel()
	for name, passwords := range map[string]int{"oidc": 1, "oidc-consent": 2} {
		t.Run(name, func(t *testing.T) {
			a := startApplication(t, name, name+"-outlived")
			a.set("--max-age", "0")
			check(t, a.logIn())
			a.EndAppSessions(t)
			b := a.fork()
			wantEqual(t, "the fork", b.Login+" "+a.inSandbox(b, "whoami"), "renewed "+a.loggedIn())
			a.wantLogins("where the provider asks nothing, or consent again", passwords)
		})
	}
}

func TestABlockedProviderIsNamed(t *testing.T) {
	t.Parallel()
	a := startApplication(t, "oidc", "blocked")
	hosts := a.Hosts
	a.set("--allow", hosts[0])
	provider := strings.TrimPrefix(hosts[1], "https://")
	wantError(t, a.logIn(), 409, client.CodeLoginRequired, "cubby profile set "+a.name+" --allow-also "+provider)
	wantEqual(t, "the profile", fmt.Sprint(a.get().Cause, a.get().FailedLogins), "host_blocked0")
}

func TestACodeByEMail(t *testing.T) {
	t.Parallel()
	a := startApplication(t, "allauth-email", "mailed")
	a.set()
	for _, round := range []string{"the first task", "a renewal"} {
		task := a.run("whoami")
		check(t, task.Start())
		fixture.Eventually(t, "the login asks for a code", func() bool { return a.get().CodeRequest != nil })
		shared.cubby(t, "profile", "code", a.name, a.LastCode(t)).exits(t, 0)
		wantEqual(t, round, task.exits(t, 0), a.loggedIn())
		a.EndSessions(t)
	}
}

// Radicale keeps its login in its page's memory alone, so no load of a page can show whether that is good.
func TestALoginInAPagesMemoryNamesTheFlagsItNeeds(t *testing.T) {
	t.Parallel()
	a := startApplication(t, "radicale", "radicale")
	a.set()
	wantError(t, a.logIn(), 409, client.CodeLoginRequired, "--keep-machine")
	a.set("--keep-machine")
	wantError(t, a.logIn(), 409, client.CodeLoginRequired, "--no-check")
	a.set("--keep-machine", "--no-check")
	task := a.run("resident")
	wantEqual(t, "the task", task.exits(t, 0), a.loggedIn())
	wantContains(t, "what it says", task.stderr.String(), "login unchecked")
}
