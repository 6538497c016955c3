package cluster

import (
	"fmt"
	"strings"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
)

func TestAnyHostDecidesAWriteThatAnotherHolds(t *testing.T) {
	logOnFailure(t, a, b, c)
	ctx, web := t.Context(), newSite(t, nil)
	approver := must(client.New(a.URL, must(b.Client.CreateKey(ctx, client.KeyRequest{Role: client.ApproverRole}))(t).Secret))(t)
	request := persistentOn("c")
	request.Network, request.Writes = web.network(), &client.Writes{Default: client.AskWrites}
	x := create(t, b, request)
	post := strings.NewReplacer("GET", "POST", "-t 2", "-t 60").Replace(web.call())
	hold := func(y box) (waiting []client.Approval) {
		must(y.c.StartCommand(ctx, y.ID, client.ExecRequest{Cmd: post}))(t)
		fixture.Eventually(t, "another host lists the request", func() bool {
			waiting = must(approver.ListApprovals(ctx))(t)
			return len(waiting) > 0
		})
		return waiting
	}
	held := hold(x)[0]
	wantContains(t, "what else an approver's key may do", errorOf(approver.GetSandbox(ctx, x.ID)), "can only see and decide")
	held.Rule.Max = 2
	must(approver.Decide(ctx, held.ID, client.Decision{Decision: client.Approve, Remember: held.Rule}))(t)
	fixture.Eventually(t, "the site has the write", func() bool { return web.calls() == 1 })

	// The rules, the remembered rule and its count move with the sandbox.
	x.hibernate()
	must(a.Client.WakeOn(ctx, x.ID, "a"))(t)
	x.sh(post)
	must(c.Client.Decide(ctx, hold(x)[0].ID, client.Decision{Decision: client.Deny}))(t)
	var allowed []bool
	for _, write := range must(b.Client.ListWrites(ctx, x.ID, 0))(t) {
		allowed = append(allowed, write.Allowed)
	}
	wantEqual(t, "the record, and what the site got", fmt.Sprint(allowed, web.calls()), "[true true false] 2")
}
