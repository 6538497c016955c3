package e2e

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
)

// withKey returns a client with a new key of a tenant.
func (s *server) withKey(t *testing.T, request client.KeyRequest) *client.Client {
	t.Helper()
	return must(client.New(s.URL, must(s.Client.CreateKey(t.Context(), request))(t).Secret))(t)
}

// post sends a form with curl, and returns the status, and the reply's text.
func (b box) post(url, form string) string {
	b.t.Helper()
	return b.sh(fmt.Sprintf("curl -sS -w '%%{http_code} ' -o /dev/shm/reply --data '%s' '%s' && cat /dev/shm/reply", form, url))
}

// awaitHeld returns a sandbox's one request that waits for a person.
func (b box) awaitHeld() client.Approval {
	b.t.Helper()
	var waiting []client.Approval
	fixture.Eventually(b.t, "a request is held", func() bool {
		waiting = must(b.c.ListSandboxApprovals(b.t.Context(), b.ID))(b.t)
		return len(waiting) > 0
	})
	return waiting[0]
}

// writeRecord returns the record of writes, as lines like "true POST /cart 200".
func (b box) writeRecord(origin string) (lines []string) {
	b.t.Helper()
	for _, write := range must(b.c.ListWrites(b.t.Context(), b.ID, 0))(b.t) {
		if path, found := strings.CutPrefix(write.URL, origin); found {
			lines = append(lines, fmt.Sprintln(write.Allowed, write.Method, path, write.Status))
		}
	}
	return lines
}

// inbox collects the bodies that a site is sent.
type inbox struct {
	mu     sync.Mutex
	bodies []string
}

func (i *inbox) serve(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a cut body shows in what the test finds
	i.mu.Lock()
	defer i.mu.Unlock()
	i.bodies = append(i.bodies, string(body))
}

func (i *inbox) String() string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return strings.Join(i.bodies, "\n")
}

func TestAnAgentActsOnlyWithAPersonsApproval(t *testing.T) {
	t.Parallel()
	ctx, at := t.Context(), newTestShop("approving")
	owner, _ := shared.tenant(t, at.name)
	agent := shared.withKey(t, client.KeyRequest{Tenant: at.name, Role: client.AgentRole, Profiles: []string{at.name}})
	approver := shared.withKey(t, client.KeyRequest{Tenant: at.name, Role: client.ApproverRole, Label: "Ann"})
	var hooks inbox
	must(owner.PutWebhook(ctx, client.WebhookRequest{URL: newSite("approving-hooks.example", hooks.serve).url}))(t)
	request := at.request()
	request.Cookies = "sealed"
	request.Writes = &client.Writes{Default: client.AskWrites, Allow: []client.WriteRule{{URL: "wss://" + hostOf(at.url) + "/ws"}}}
	a := newProfile(t, owner, at.name, request)
	b := create(t, agent, client.CreateRequest{Profile: a.name, Record: true, Writes: &client.Writes{Default: client.AllowWrites}})

	clickBuy := func() <-chan client.Page {
		must(agent.Navigate(ctx, b.ID, client.NavigateRequest{URL: at.url + "/reviews"}))(t)
		done := make(chan client.Page, 1)
		go func() {
			page, err := agent.Click(ctx, b.ID, client.ClickRequest{Element: client.Element{Selector: "#buy"}, InTab: client.InTab{TimeoutSeconds: buyTimeoutSeconds}})
			if err != nil {
				t.Error(err)
			}
			done <- page
		}()
		return done
	}
	clicked := clickBuy()
	held := b.awaitHeld()
	wantEqual(t, "the request", fmt.Sprint(held.Profile, " ", held.Method, " ", held.URL, " ", held.Fields),
		a.name+" POST "+at.url+"/buy map[csrf:******** item:Walnut desk organiser quantity:1]")
	approve := client.Decision{Decision: client.Approve}
	wantError(t, errorOf(agent.Decide(ctx, held.ID, approve)), 403, client.CodeForbidden, "an agent's key")
	wantError(t, errorOf(shared.Client.Decide(ctx, held.ID, approve)), 404, client.CodeNotFound)
	time.Sleep((buyTimeoutSeconds + 1) * time.Second)
	wantEqual(t, "purchases while it waits", len(at.Purchases()), 0)
	must(approver.Decide(ctx, held.ID, approve))(t)
	wantError(t, errorOf(approver.Decide(ctx, held.ID, approve)), 404, client.CodeNotFound, "has been decided")
	page := <-clicked
	wantContains(t, "the click's reply", fmt.Sprint(page.URL, page.Writes), at.url+"/orders", "it was approved by key-", "(Ann)")

	clicked = clickBuy()
	must(approver.Decide(ctx, b.awaitHeld().ID, client.Decision{Decision: client.Deny}))(t)
	wantEqual(t, "a denied click's status", (<-clicked).Status, 403)
	wantContains(t, "what the model reads", must(agent.Markdown(ctx, b.ID, client.ReadOptions{}))(t).Text, "Cubby's gateway", "was not sent: it was denied")

	clicked = clickBuy()
	held = b.awaitHeld()
	approve.Remember = &client.WriteRule{Method: "POST", URL: "*"}
	wantError(t, errorOf(approver.Decide(ctx, held.ID, approve)), 400, client.CodeInvalidRequest, "too broad")
	approve.Remember, approve.RememberFor = held.Rule, client.RememberForProfile
	wantError(t, errorOf(approver.Decide(ctx, held.ID, approve)), 403, client.CodeForbidden, "changing a profile")
	must(owner.Decide(ctx, held.ID, approve))(t)
	<-clicked
	<-clickBuy()
	wantEqual(t, "purchases", len(at.Purchases()), 3)
	wantEqual(t, "the profile's new rule", fmt.Sprint(a.get().Writes.Allow[1].Fields), "map[*:[csrf] item:Walnut desk organiser quantity:1]")

	b.start("curl --max-time 1 --data quantity=9 " + at.url + "/buy")
	fixture.Eventually(t, "the webhook has heard of all four", func() bool { return strings.Contains(hooks.String(), `"decision":"deny","outcome":"abandoned"`) })
	wantContains(t, "the webhook", hooks.String(), `"approval.requested"`, `"approval.decided"`, `"decision":"approve"`, "/console/approvals/"+held.ID, `"quantity":"9"`)
	check(t, agent.DeleteSandbox(ctx, b.ID))
	wantEqual(t, "the record, after the end", strings.Join(b.writeRecord(at.url), ""),
		"true POST /buy 303\nfalse POST /buy 0\ntrue POST /buy 303\ntrue POST /buy 303\nfalse POST /buy 0\n")
	timeline := must(owner.Timeline(ctx, b.RecordingID))(t)
	isOther := func(m client.Moment) bool { return m.URL != at.url+"/buy" || !strings.HasSuffix(m.Type, "write") }
	wantEqual(t, "writes on the timeline", len(slices.DeleteFunc(timeline, isOther)), 5)
}

// buyTimeoutSeconds is enough for a click, and the test waits longer than this to approve.
const buyTimeoutSeconds = 8

func TestWriteRulesHoldAfterAForkAWakeAndARestart(t *testing.T) {
	t.Parallel()
	var got inbox
	ctx, at := t.Context(), newSite("ruled.example", got.serve)
	s := startServer(t, t.TempDir(), "--allow-private", "127.0.0.1/32", "--trust-ca", shop.CAPath())
	malformed := client.CreateRequest{Template: "base", Writes: &client.Writes{Deny: []client.WriteRule{{Method: "PSOT", URL: "/buy"}}}}
	wantError(t, errorOf(s.Client.CreateSandbox(ctx, malformed)), 400, client.CodeInvalidRequest, "writes.deny[0]", "PSOT")
	request := client.CreateRequest{Template: "base", TTLSeconds: 3600, Writes: &client.Writes{
		Allow: []client.WriteRule{{Method: "POST", URL: at.url + "/cart", Max: 2}}, Ask: []client.WriteRule{{URL: at.url + "/pay"}},
	}}
	b := box{must(s.Client.CreateSandbox(ctx, request))(t), t, s.Client}
	// This runs in every copy from its first instant.
	b.start("while :; do curl -s --max-time 2 --data always " + at.url + "/buy; sleep 0.2; done")
	wantEqual(t, "an allowed write", b.post(at.url+"/cart", "first"), "200")
	wantContains(t, "another", b.post(at.url+"/buy", "refused"), "403 Cubby's gateway", "start the sandbox with: --allow-write 'POST "+at.url+"/buy'")

	fork := box{must(s.Client.Fork(ctx, b.ID, client.ForkRequest{Writes: &client.Writes{Default: client.AllowWrites}}))(t).Sandbox, t, s.Client}
	wantContains(t, "a fork that allows everything", fork.post(at.url+"/buy", "refused"), "403", "a parent is read-only")
	check(t, s.Client.DeleteSandbox(ctx, fork.ID))

	b.start("curl -s --data hibernated " + at.url + "/pay")
	held := b.awaitHeld()
	check(t, s.Client.Pause(ctx, b.ID))
	approve := client.Decision{Decision: client.Approve}
	wantError(t, errorOf(s.Client.Decide(ctx, held.ID, approve)), 409, client.CodeConflict, "is paused")
	must(s.Client.Hibernate(ctx, b.ID, client.HibernateRequest{}))(t)
	wantError(t, errorOf(s.Client.Decide(ctx, held.ID, approve)), 404, client.CodeNotFound)
	wantEqual(t, "after a wake", b.post(at.url+"/cart", "second"), "200")

	b.start("curl -s --data killed " + at.url + "/pay")
	held = b.awaitHeld()
	s.Stop(syscall.SIGKILL)
	s.startForTest(t)
	b.c = s.Client
	wantError(t, errorOf(s.Client.Decide(ctx, held.ID, approve)), 404, client.CodeNotFound)
	wantContains(t, "after a restart", b.post(at.url+"/cart", "third"), "403", "has reached its max of 2")
	wantEqual(t, "all that the site got", got.String(), "first\nsecond")
	wantEqual(t, "the allowed writes on record", strings.Count(strings.Join(b.writeRecord(at.url), ""), "true"), 2)
	check(t, s.Client.DeleteSandbox(ctx, b.ID))
}

func TestAWaitForAPersonKeepsASandboxAlive(t *testing.T) {
	t.Parallel()
	var got inbox
	at := newSite("patient.example", got.serve)
	b := create(t, shared.Client, client.CreateRequest{Template: "base", Writes: &client.Writes{Default: client.AskWrites}})
	// No command is left for the server to see, as with a page that a CDP client has clicked on.
	b.sh("setsid curl -s --data late " + at.url + " >/dev/null 2>&1 &")
	held := b.awaitHeld()
	must(b.c.ChangeLifecycle(t.Context(), b.ID, client.LifecycleChange{TTLSeconds: new(1)}))(t)
	time.Sleep(3 * time.Second)
	must(b.c.Decide(t.Context(), held.ID, client.Decision{Decision: client.Approve}))(t)
	wantEqual(t, "its end", b.awaitEnd().Type, "expired")
	wantEqual(t, "the entries on record", len(b.writeRecord(at.url)), 1)
}
