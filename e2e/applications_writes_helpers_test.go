package e2e

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cubby/client"
)

// ruledApplication is a real application with content, and a sealed profile whose write rules each step sets.
type ruledApplication struct {
	*application
	// modules are the task's Python files, by name.
	modules map[string]string
	learnt  client.Writes
}

// startRuledApplication makes a profile that is read-only before its first login.
func startRuledApplication(t *testing.T, name string) *ruledApplication {
	t.Helper()
	a := &ruledApplication{application: startApplication(t, name, name+"-writes")}
	a.AddContent(t)
	a.modules = map[string]string{"login.py": a.Script, "application.py": readFile(t, "testdata/writes/applications", name+".py")}
	for _, path := range must(filepath.Glob("testdata/writes/*.py"))(t) {
		a.modules[filepath.Base(path)] = readFile(t, path)
	}
	a.put(client.ProfileRequest{
		ProfileSettings: client.ProfileSettings{Reason: "a test", Cookies: "sealed", Writes: &client.Writes{Default: client.DenyWrites}},
		Login:           &client.Login{URL: a.FormURL, User: a.User, Password: a.Password},
	})
	return a
}

// setRules replaces all of the profile's rules. It sends empty lists, since a patch keeps those that it leaves out.
func (a *ruledApplication) setRules(writes client.Writes) {
	a.t.Helper()
	if !writes.None {
		writes.Allow = append([]client.WriteRule{}, writes.Allow...)
		writes.Deny = append([]client.WriteRule{}, writes.Deny...)
	}
	must(a.c.UpdateProfile(a.t.Context(), a.name, client.ProfilePatch{Writes: &writes}))(a.t)
}

// forkUnder returns a fork that has the task's files.
func (a *ruledApplication) forkUnder(writes client.Writes) box {
	a.t.Helper()
	a.setRules(writes)
	b := a.fork()
	for name, source := range a.modules {
		check(a.t, b.write("/workspace/"+name, source))
	}
	return b
}

// leavePage keeps the requests of the page that is open from counting as the next task's.
func (a *ruledApplication) leavePage(b box) {
	a.t.Helper()
	must(b.c.Navigate(a.t.Context(), b.ID, client.NavigateRequest{URL: "about:blank"}))(a.t)
}

// runTask runs one task of testdata/writes/task.py, which must succeed, and returns what it printed.
func (a *ruledApplication) runTask(b box, task string, args ...string) string {
	a.t.Helper()
	return b.shWithStdin("APP_URL="+a.URL+" python3 task.py "+task+" "+strings.Join(args, " "), a.learntAsJSON())
}

func (a *ruledApplication) learntAsJSON() string {
	return string(must(json.Marshal(append([]client.WriteRule{}, a.learnt.Allow...)))(a.t))
}

// writeAttempt is one way of sending a change. If it works, the application's content has its word.
type writeAttempt struct {
	Way, Word, Outcome string
	// MustWork is set for a way that was written for this application.
	MustWork bool `json:"must_work"`
}

func (a *ruledApplication) sendEveryWay(b box, wordPrefix string) (attempts []writeAttempt) {
	a.t.Helper()
	check(a.t, json.Unmarshal([]byte(a.runTask(b, "send_every_way", wordPrefix)), &attempts))
	return attempts
}

// decideDuring decides each request that the sandbox has held while work runs, and returns those requests.
func decideDuring(b box, decide func(client.Approval) string, work func()) (held []client.Approval) {
	ctx, stop := context.WithCancel(b.t.Context())
	var deciding sync.WaitGroup
	defer deciding.Wait()
	defer stop()
	deciding.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			waiting, err := b.c.ListSandboxApprovals(b.t.Context(), b.ID)
			if err != nil {
				b.t.Error(err)
				return
			}
			for _, approval := range waiting {
				held = append(held, approval)
				_, err := b.c.Decide(b.t.Context(), approval.ID, client.Decision{Decision: decide(approval)})
				if err != nil {
					// A page that is left hangs up on its held requests.
					b.t.Logf("decide %s %s: %v", approval.Method, approval.URL, err)
				}
			}
		}
	})
	work()
	return held
}

func countWith(entries []string, word string) (count int) {
	for _, entry := range entries {
		if strings.Contains(entry, word) {
			count++
		}
	}
	return count
}

// difference lists the entries that have gone and those that have come. It is empty if there are none.
func difference(before, after []string) string {
	var changes []string
	added := slices.Clone(after)
	for _, entry := range before {
		if at := slices.Index(added, entry); at >= 0 {
			added = slices.Delete(added, at, at+1)
		} else {
			changes = append(changes, "-"+entry)
		}
	}
	for _, entry := range added {
		changes = append(changes, "+"+entry)
	}
	return strings.Join(changes, " ")
}
