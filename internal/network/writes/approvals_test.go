package writes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"cubby/internal/core"
)

var askAll = core.Writes{Default: core.AskWrite}

func TestAnApprovalReleasesThoseBytesOnce(t *testing.T) {
	r := newRig(t, askAll)
	approval, answered := r.hold(request(t.Context(), "POST /buy", "item=7"))
	r.expectReceived()
	if err := r.service.Approvals.Decide(t.Context(), "other", approval.ID, Decision{Approve: true}); !errors.Is(err, ErrNotWaiting) {
		t.Errorf("another tenant's decision got %v", err)
	}
	failed := errors.New("the rule could not be stored")
	if err := r.service.Approvals.Decide(t.Context(), sandbox.Tenant, approval.ID, Decision{Approve: true, Before: func() error { return failed }}); !errors.Is(err, failed) {
		t.Errorf("a decision whose rule was not stored got %v", err)
	}
	var taken atomic.Int32
	var deciders sync.WaitGroup
	for range 8 {
		deciders.Go(func() {
			if r.decide(approval, true) == nil {
				taken.Add(1)
			}
		})
	}
	deciders.Wait()
	expect(t, <-answered, 201, "")
	again, answered := r.hold(request(t.Context(), "POST /buy", "item=7"))
	check(t, r.decide(again, false))
	expect(t, <-answered, 403, "it was denied by Ann's key")
	r.expectReceived("POST /buy item=7")
	r.awaitOutcomes(core.Approved, core.Denied)
	if record := r.record(); taken.Load() != 1 || len(record) != 2 || record[0].Reason != "it was approved by Ann's key" || record[0].Remedy != "" || record[1].Allowed {
		t.Errorf("%d decisions were taken, and the record is %+v", taken.Load(), record)
	}
}

func TestAllButAnApprovalIsADenial(t *testing.T) {
	r := newRig(t, core.Writes{Default: core.AskWrite, AskSeconds: 1})
	expect(t, r.send("POST /silence", ""), 403, "nobody decided within 1s")

	r.setRules(askAll)
	ctx, hangUp := context.WithCancel(t.Context())
	abandoned, _ := r.hold(request(ctx, "POST /hang-up", "a=1"))
	hangUp()
	r.awaitOutcomes(core.Expired, core.Abandoned)
	if err := r.decide(abandoned, true); !errors.Is(err, ErrNotWaiting) {
		t.Errorf("approving a request whose guest has hung up gave %v", err)
	}

	overtaken, answered := r.hold(request(t.Context(), "POST /stricter", ""))
	r.setRules(readOnly())
	if err := r.decide(overtaken, true); core.CodeOf(err) != core.CodeConflict {
		t.Errorf("approving what the rules now deny gave %v", err)
	}
	expect(t, <-answered, 403, "it was approved, but by then the profile is read-only")

	r.setRules(askAll)
	crashed, _ := r.hold(request(t.Context(), "POST /crash", ""))
	eventually(t, "a stored entry", func() bool { return must(r.store.Writes.Totals(t.Context(), sandbox.ID)).Last == 4 })
	r.start(askAll)
	if err := r.decide(crashed, true); !errors.Is(err, ErrNotWaiting) || r.record()[3].Allowed {
		t.Errorf("after a restart: got %v, and %+v", err, r.record())
	}
	r.expectReceived()
}

func TestAGuestCannotBuryAPerson(t *testing.T) {
	r := newRig(t, askAll)
	var waiting []core.Approval
	for range maxHeldPerSandbox {
		approval, _ := r.hold(request(t.Context(), "POST /buy", ""))
		waiting = append(waiting, approval)
	}
	expect(t, r.send("POST /buy", ""), 429, "has 8 requests that wait")
	// Approved requests are never too many.
	for _, approval := range waiting {
		check(t, r.decide(approval, true))
	}
	for range promptBurst {
		approval, _ := r.hold(request(t.Context(), "POST /buy", ""))
		check(t, r.decide(approval, false))
	}
	expect(t, r.send("POST /buy", ""), 429, "nobody is asked for a while")

	approvals := &Approvals{}
	for i := range maxHeldPerTenant + 1 {
		problem := approvals.add(&held{Approval: core.Approval{Tenant: "acme", SandboxID: fmt.Sprint(i)}}, promptBurst)
		if (problem != "") != (i == maxHeldPerTenant) {
			t.Errorf("request %d of the tenant got %q", i, problem)
		}
	}
}

func TestNobodyIsAskedDuringTheLoginsCheck(t *testing.T) {
	r := newRig(t, askAll)
	if r.service.BeginCheck(sandbox.ID)() {
		t.Error("a check with no write has had a refusal")
	}
	end := r.service.BeginCheck(sandbox.ID)
	expect(t, r.send("POST /renew", ""), 403, "while Cubby checks the login")
	if !end() || !r.record()[0].DuringCheck {
		t.Errorf("the refusal is not the check's: %+v", r.record())
	}
}

func TestWhatAPersonIsShown(t *testing.T) {
	const parts = "--B\r\nContent-Disposition: form-data; name=\"to\"\r\n\r\nBob\r\n--B\r\nContent-Disposition: form-data; name=\"f\"; filename=\"tax.pdf\"\r\n\r\n12345\r\n--B--\r\n"
	r := newRig(t, askAll)
	for _, c := range []struct{ line, contentType, body, want string }{
		{"POST /pay?sig=hunter2&n=1", "", "to=Bob+%C3%A9&password=hunter2&key=" + boundSecret, `"URL":"http://shop.example/pay?sig=********\u0026n=1","Fields":{"key":"` + strings.Repeat("*", len(boundSecret)) + `","password":"********","to":"Bob é"}`},
		{"POST /pay", "", "to=Bob&to=Eve&_method=DELETE", `"Fields":{"_method":"DELETE","to":["Bob","Eve"]},"Files":null,"Text":"","BodyBytes":28,"Warnings":["it asks the site to use the method DELETE",`},
		{"POST /pay;jsessionid=hunter2?key=hunter2hunter2hunter2", "", `user[plainPassword][first]=hunter2&oldpass=hunter2&data={"password":"a hunter2"}`, maskWarning},
		{"POST /pay", "text/xml", "<pay><!--token=a--><to>Eve</to></pay>", "Eve"},
		{"POST /pay", "text/plain", `{"token":"` + strings.Repeat("A", 40_000) + `","to":"Eve"}`, cutWarning},
		{"POST /pay", "application/json", `{"id": 12345678901234567890, "n": 2.5, "card": {"cvv": 123, "tokens": ["hunter2"]}}`, `"Fields":{"card":{"cvv":"********","tokens":["********"]},"id":"12345678901234567890","n":2.5}`},
		{"POST /pay", "application/json", `{"to": "Bob", "to": "Eve", "secret": "hunter2"}`, `"Text":"{\"to\": \"Bob\", \"to\": \"Eve\", \"secret\": \"********\"}","BodyBytes":47,"Warnings":["its JSON repeats a key",`},
		{"POST /pay", "multipart/form-data; boundary=B", parts, `"Fields":{"to":"Bob"},"Files":[{"Field":"f","Name":"tax.pdf","Bytes":5}]`},
		{"PUT /pay", "image/png", "\x89PNG", "is not text, and is not shown"},
		{"POST /pay", "", strings.Repeat("pad="+strings.Repeat("x", 1000)+"&", 100) + "to=Eve", cutWarning},
		{"POST /pay", "text/plain", strings.Repeat(" ", 1<<20) + "to Eve", cutWarning},
	} {
		out := request(t.Context(), c.line, c.body)
		if c.contentType != "" {
			out.Header.Set("Content-Type", c.contentType)
		}
		approval, _ := r.hold(out)
		shown := string(must(json.Marshal(approval)))
		if !strings.Contains(shown, c.want) || strings.Contains(shown, "hunter2") || strings.Contains(shown, boundSecret) || len(shown) > 2*maxShownBytes {
			t.Errorf("%.100s is shown as %.900s", c.body, shown)
		}
		check(t, r.decide(approval, false))
	}
}
