package writes

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/network/writes/rules"
)

// askPerson holds the write until a person decides. It returns nil once the write may be sent.
func (a *attempt) askPerson(ctx context.Context, verdict rules.Verdict) error {
	g := a.gate
	a.entry.Remedy = a.remedy(verdict)
	if a.entry.DuringCheck {
		return a.refuse(http.StatusForbidden, verdict.Reason+", and nobody is asked while Cubby checks the login")
	}
	h := &held{
		Approval: a.approval(verdict), request: a.request,
		decided: make(chan Decision, 1), ended: make(chan struct{}),
	}
	if problem := g.service.Approvals.add(h, int(g.prompts.Tokens())); problem != "" {
		return a.refuse(http.StatusTooManyRequests, problem)
	}
	// If the server stops now, this entry is what remains.
	a.entry.Reason = core.HeldReason
	g.journal.addHeld(&a.entry)
	g.service.tell(func(o Observer) { o.Asked(h.Approval) })

	outcome, err := a.awaitDecision(ctx, h)
	if outcome != core.Approved {
		g.prompts.Reserve()
	}
	g.service.Approvals.end(h, err)
	g.service.tell(func(o Observer) { o.Answered(h.Approval, outcome) })
	return err
}

func (a *attempt) approval(verdict rules.Verdict) core.Approval {
	now := core.Now()
	return core.Approval{
		ID: core.NewID("approval"), Tenant: a.gate.tenant, SandboxID: a.gate.sandboxID, Profile: a.gate.profile,
		ShownRequest:   show(a.request, a.secrets),
		Rule:           a.fitToKeep(rules.Narrowest(a.request)),
		AskedByProfile: slices.Contains(verdict.Lacking, rules.OfProfile),
		CreatedAt:      now, ExpiresAt: now.Add(a.set.AskTime),
	}
}

// awaitDecision returns how the wait has ended, and a refusal unless the write may be sent.
func (a *attempt) awaitDecision(ctx context.Context, h *held) (core.ApprovalOutcome, error) {
	timer := time.NewTimer(time.Until(h.ExpiresAt))
	defer timer.Stop()
	var decision Decision
	select {
	case decision = <-h.decided:
	case <-ctx.Done():
	case <-timer.C:
		return core.Expired, a.refuse(http.StatusForbidden,
			fmt.Sprintf("it was held for approval, and nobody decided within %v", a.set.AskTime))
	}
	// This wins over a decision that came at the same moment.
	if ctx.Err() != nil {
		return core.Abandoned, a.refuse(http.StatusForbidden,
			"it was held for approval, and its connection ended before anybody had approved it")
	}
	a.entry.Remedy = ""
	if !decision.Approve {
		return core.Denied, a.refuse(http.StatusForbidden, "it was denied by "+decision.By)
	}
	a.approver = decision.By
	verdict, err := a.admit()
	if err != nil {
		return core.Denied, err
	}
	if verdict.Action != core.AllowWrite {
		return core.Denied, a.refuse(http.StatusForbidden, "it was approved, but by then "+verdict.Reason)
	}
	return core.Approved, nil
}
