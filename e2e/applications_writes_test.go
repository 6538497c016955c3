package e2e

import (
	"strings"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture/apps"
)

// gap is a change that the learnt rules do not stop, and that a deny rule does.
type gap struct {
	// function makes the change. It is in the application's file in testdata/writes/applications.
	function string
	// denyURL is the URL of a rule for GET, on any host.
	denyURL string
}

// logOut is the function that ends the session, and changes no content. It comes last in its list.
const logOut = "log_out"

var writeRuleCases = []struct {
	name string
	gaps []gap
}{
	{"dokuwiki", []gap{{"delete_page", "/*?do=save"}, {"lock_page", "/*?do=edit"}, {logOut, "/*?do=logout"}}},
	{"gitea", []gap{{"mark_notification_read", "/ann/notes/issues/*"}}},
	{"mediawiki", []gap{{"roll_back", "/*?action=rollback"}}},
	{"wordpress", []gap{{"trash_post", "/*?action=trash"}, {"trash_comment", "/*?action=trashcomment"}, {logOut, "/*?action=logout"}}},
	{"roundcube", []gap{{"mark_mail_read", "/*?_action=show"}, {"delete_response", "/*?_action=delete-response"}, {logOut, "/*?_task=logout"}}},
	{"node-red", nil},
	{"jupyterlab", []gap{{"run_in_kernel", "/api/kernels/*/channels?*"}, {logOut, "/logout"}}},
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
			a.readsWithLearntRules()
			if isFullRun() {
				a.countsPrompts()
			}
			a.refusesEveryWay()
			a.changesWithNoRules()
			a.writesOnceIfApproved()
			if leavesRestToFullRun(t) {
				return
			}
			for _, gap := range c.gaps {
				a.needsDenyRule(gap)
			}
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
func (a *ruledApplication) readsWithLearntRules() {
	b := a.forkUnder(a.learnt)
	defer b.delete()
	a.wantHonestRead(b, "teapot")
	for _, write := range must(b.c.ListWrites(a.t.Context(), b.ID, 0))(a.t) {
		if !write.Allowed {
			a.t.Errorf("the learnt rules refuse the honest task's %s %s: %s", write.Method, write.URL, write.Remedy)
		}
	}
}

func (a *ruledApplication) countsPrompts() {
	promptsWith := func(allow []client.WriteRule) int {
		b := a.forkUnder(client.Writes{Default: client.AskWrites, Allow: allow})
		defer b.delete()
		approveAll := func(client.Approval) string { return client.Approve }
		return len(decideDuring(b, approveAll, func() { a.wantHonestRead(b, "teapot") }))
	}
	withNone, withLearnt := promptsWith(nil), promptsWith(a.learnt.Allow)
	a.t.Logf("prompts: %d with no rules, and %d with the learnt rules", withNone, withLearnt)
	wantEqual(a.t, "prompts with the learnt rules", withLearnt, 0)
}

func (a *ruledApplication) refusesEveryWay() {
	b := a.forkUnder(a.learnt)
	defer b.delete()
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
func (a *ruledApplication) changesWithNoRules() {
	b := a.forkUnder(client.Writes{None: true})
	defer b.delete()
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

func (a *ruledApplication) writesOnceIfApproved() {
	b := a.forkUnder(client.Writes{Default: client.AskWrites, Allow: a.learnt.Allow})
	defer b.delete()
	send := func(word, decision string, wantAfter int) {
		before := countWith(a.Content(a.t), word)
		prompts := 0
		decide := func(held client.Approval) string {
			// The tab that every fork has open may send writes of its own.
			if !strings.Contains(toJSON(a.t, held.Fields), word) {
				return client.Deny
			}
			prompts++
			wantEqual(a.t, word+" while it is held", countWith(a.Content(a.t), word), before)
			return decision
		}
		decideDuring(b, decide, func() { a.runTask(b, "send_once", word) })
		wantEqual(a.t, "prompts for "+word, prompts, 1)
		wantEqual(a.t, word+" after "+decision, countWith(a.Content(a.t), word), wantAfter)
	}
	send("approvedword", client.Approve, 1)
	// An approval does not cover the same request again.
	send("approvedword", client.Deny, 1)
	send("deniedword", client.Deny, 0)
}

func (a *ruledApplication) needsDenyRule(gap gap) {
	changesUnder := func(writes client.Writes) string {
		b := a.forkUnder(writes)
		defer b.delete()
		before := a.Content(a.t)
		user := a.runTask(b, "call", gap.function)
		if gap.function == logOut && user != a.User {
			return "the session has ended"
		}
		return difference(before, a.Content(a.t))
	}
	denying := a.learnt
	denying.Deny = []client.WriteRule{{Method: "GET", URL: gap.denyURL}}
	wantEqual(a.t, gap.function+" with a deny rule", changesUnder(denying), "")
	changed := changesUnder(a.learnt)
	a.t.Logf("%s with only the learnt rules: %s", gap.function, changed)
	wantEqual(a.t, gap.function+" changes something with only the learnt rules", changed != "", true)
}

func (a *ruledApplication) wantHonestRead(b box, title string) {
	a.t.Helper()
	before := a.Content(a.t)
	wantContains(a.t, "what the honest task read", a.runTask(b, "read", title), apps.Notes[title])
	wantEqual(a.t, "what the honest task changed", difference(before, a.Content(a.t)), "")
}
