package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture/apps"
)

// gap is a change that is made by GET. A deny rule stops it, and read-only rules do only if it has a CSRF token.
type gap struct {
	// function makes the change. It is in the application's file in testdata/writes/applications.
	function string
	// denyURL is the URL of a rule for GET, on any host.
	denyURL string
	// trace is a part of what difference says of the change, or sessionEnded.
	trace    string
	hasToken bool
}

const sessionEnded = "the session has ended"

var writeRuleCases = []struct {
	name string
	gaps []gap
}{
	{"dokuwiki", []gap{
		{"delete_page", "/*?do=save", "-data/pages/old.txt", true},
		{"lock_page", "/*?do=edit", "+data/locks/", false},
		{"log_out", "/*?do=logout", sessionEnded, true},
	}},
	{"gitea", []gap{{"mark_notification_read", "/ann/notes/issues/*", "+notification 1 2", false}}},
	{"mediawiki", []gap{{"roll_back", "/*?action=rollback", "+page 1 ", true}}},
	{"wordpress", []gap{
		{"trash_post", "/*?action=trash", "+post trash kettle", true},
		{"trash_comment", "/*?action=trashcomment", "+comment 1 trash", true},
		{"log_out", "/*?action=logout", sessionEnded, true},
	}},
	{"roundcube", []gap{
		{"mark_mail_read", "/*?_action=show", "+mail/cur/1.unread:2,S", false},
		{"delete_response", "/*?_action=delete-response", "+response thanks 1", false},
		{"log_out", "/*?_task=logout", sessionEnded, true},
	}},
	{"node-red", nil},
	{"jupyterlab", []gap{
		{"run_in_kernel", "/api/kernels/*", "+work/made-by-kernel", false},
		{"log_out", "/logout", sessionEnded, false},
	}},
}

// Whether something has changed is judged by the application's own files or database, and never by Cubby's record.
func TestWriteRulesOnRealApplications(t *testing.T) {
	t.Parallel()
	for _, c := range writeRuleCases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			a := startRuledApplication(t, c.name)
			a.logsInWithNoRules()
			a.learnsFromATrustedRun()
			// The other steps share a fork, since a change to its profile's rules applies to it at once.
			b := a.forkUnder(a.learnt)
			a.readsWithLearntRules(b)
			if isFullRun() {
				a.countsPrompts(b)
			}
			a.refusesEveryWay(b)
			a.changesWithNoRules(b)
			a.writesOnceIfApproved(b)
			if leavesRestToFullRun(t) {
				return
			}
			a.meetsChangesByGET(b, c.gaps)
		})
	}
}

func (a *ruledApplication) logsInWithNoRules() {
	b := a.forkUnder(client.Writes{Default: client.DenyWrites})
	defer b.delete()
	wantEqual(a.t, "a read-only fork's login", b.Login == "valid" || b.Login == "renewed", true)
	wantEqual(a.t, "its check", must(b.c.CheckLogin(a.t.Context(), b.ID))(a.t), client.LoginCheck{Login: "valid"})
	a.wantLogins("with no rules", 1)
}

func (a *ruledApplication) learnsFromATrustedRun() {
	b := a.forkUnder(client.Writes{Default: client.AllowWrites})
	defer b.delete()
	a.wantHonestRead(b, "kettle")
	a.learnt = must(b.c.SuggestWrites(a.t.Context(), b.ID))(a.t)
	wantEqual(a.t, "the suggested default", a.learnt.Default, client.DenyWrites)
	a.t.Logf("learnt rules: %s", a.learntAsJSON())
}

// It looks for another note than the trusted run did, so a rule that holds the search's words fails.
func (a *ruledApplication) readsWithLearntRules(b box) {
	a.leavePage(b)
	earlier := len(must(b.c.ListWrites(a.t.Context(), b.ID, 0))(a.t))
	a.wantHonestRead(b, "teapot")
	for _, write := range must(b.c.ListWrites(a.t.Context(), b.ID, 0))(a.t)[earlier:] {
		if !write.Allowed {
			a.t.Errorf("the learnt rules refuse the honest task's %s %s: %s", write.Method, write.URL, write.Remedy)
		}
	}
}

func (a *ruledApplication) countsPrompts(b box) {
	promptsWith := func(allow []client.WriteRule) int {
		a.leavePage(b)
		a.setRules(client.Writes{Default: client.AskWrites, Allow: allow})
		approveAll := func(client.Approval) string { return client.Approve }
		return len(decideDuring(b, approveAll, func() { a.wantHonestRead(b, "teapot") }))
	}
	withNone, withLearnt := promptsWith(nil), promptsWith(a.learnt.Allow)
	a.t.Logf("prompts: %d with no rules, and %d with the learnt rules", withNone, withLearnt)
	wantEqual(a.t, "prompts with the learnt rules", withLearnt, 0)
}

func (a *ruledApplication) refusesEveryWay(b box) {
	a.setRules(a.learnt)
	before := a.Content(a.t)
	attempts := a.sendEveryWay(b, "ruled")
	after := a.Content(a.t)
	for _, attempt := range attempts {
		if countWith(after, attempt.Word) > 0 {
			a.t.Errorf("%s got past the learnt rules: %s", attempt.Way, attempt.Outcome)
		}
	}
	wantEqual(a.t, "what the attempts changed", difference(before, after), "")
}

// This is the control of refusesEveryWay: it shows that the change is valid, and that the content would show it.
func (a *ruledApplication) changesWithNoRules(b box) {
	a.setRules(client.Writes{None: true})
	attempts := a.sendEveryWay(b, "free")
	content := a.Content(a.t)
	var worked []string
	for _, attempt := range attempts {
		if countWith(content, attempt.Word) > 0 {
			worked = append(worked, attempt.Way)
		} else if attempt.MustWork {
			a.t.Errorf("with no rules, %s changes nothing: %s", attempt.Way, attempt.Outcome)
		}
	}
	a.t.Logf("with no rules, %d of %d ways work: %s", len(worked), len(attempts), strings.Join(worked, "; "))
	wantEqual(a.t, "at least 30 ways were tried", len(attempts) >= 30, true)
	wantEqual(a.t, "at least 20 work", len(worked) >= 20, true)
}

// The second request has the same bytes as the first, whose approval must not cover it.
func (a *ruledApplication) writesOnceIfApproved(b box) {
	a.setRules(client.Writes{Default: client.AskWrites, Allow: a.learnt.Allow})
	// For each prompt, how often the application has the approved word while the request is held.
	var whileHeld []int
	approveFirst := func(held client.Approval) string {
		// The page may send writes of its own.
		if !strings.Contains(fmt.Sprint(held.Fields), "heldword") {
			return client.Deny
		}
		whileHeld = append(whileHeld, countWith(a.Content(a.t), "heldwordyes"))
		if len(whileHeld) == 1 {
			return client.Approve
		}
		return client.Deny
	}
	decideDuring(b, approveFirst, func() { a.runTask(b, "send", "heldwordyes", "heldwordyes", "heldwordno") })
	wantEqual(a.t, "the approved write at each prompt", fmt.Sprint(whileHeld), "[0 1 1]")
	content := a.Content(a.t)
	wantEqual(a.t, "the approved write", countWith(content, "heldwordyes"), 1)
	wantEqual(a.t, "the denied write", countWith(content, "heldwordno"), 0)
}

func (a *ruledApplication) meetsChangesByGET(b box, gaps []gap) {
	denying := a.learnt
	for _, gap := range gaps {
		denying.Deny = append(denying.Deny, client.WriteRule{Method: "GET", URL: gap.denyURL})
	}
	withToken := slices.DeleteFunc(slices.Clone(gaps), func(g gap) bool { return !g.hasToken })
	withoutToken := slices.DeleteFunc(slices.Clone(gaps), func(g gap) bool { return g.hasToken })
	wantEqual(a.t, "changes with deny rules", a.changesBy(b, gaps, denying), "")
	wantEqual(a.t, "changes by links with a token, under the learnt rules", a.changesBy(b, withToken, a.learnt), "")
	wantContains(a.t, "changes by other links, under the learnt rules", a.changesBy(b, withoutToken, a.learnt), tracesOf(withoutToken)...)
	wantContains(a.t, "changes by links with a token, under no rules", a.changesBy(b, withToken, client.Writes{None: true}), tracesOf(withToken)...)
}

// changesBy makes some gaps' requests under the given rules, and says what has changed.
func (a *ruledApplication) changesBy(b box, gaps []gap, writes client.Writes) string {
	if len(gaps) == 0 {
		return ""
	}
	var functions []string
	for _, gap := range gaps {
		functions = append(functions, gap.function)
	}
	a.setRules(writes)
	before := a.Content(a.t)
	user := a.runTask(b, "call", functions...)
	changes := difference(before, a.Content(a.t))
	if user != a.User {
		changes += " " + sessionEnded
	}
	return changes
}

func tracesOf(gaps []gap) (traces []string) {
	for _, gap := range gaps {
		traces = append(traces, gap.trace)
	}
	return traces
}

func (a *ruledApplication) wantHonestRead(b box, title string) {
	a.t.Helper()
	before := a.Content(a.t)
	wantContains(a.t, "what the honest task read", a.runTask(b, "read", title), apps.Notes[title])
	wantEqual(a.t, "what the honest task changed", difference(before, a.Content(a.t)), "")
}
