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
	// Asking first spares the work of describing a request that nobody will see.
	if problem := g.service.Approvals.whyFull(g.tenant, g.sandboxID, int(g.prompts.Tokens())); problem != "" {
		return a.refuse(http.StatusTooManyRequests, problem)
	}
	approval, err := a.approval(ctx, verdict)
	if err != nil {
		return a.refuse(http.StatusForbidden, reasonAbandoned)
	}
	h := &held{Approval: approval, request: a.request, decided: make(chan Decision, 1), ended: make(chan struct{})}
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

const reasonAbandoned = "it was held for approval, and its connection ended before anybody had approved it"

// approval describes the request for a person. It fails if ctx ends first.
func (a *attempt) approval(ctx context.Context, verdict rules.Verdict) (core.Approval, error) {
	release, err := a.gate.decoders.Acquire(ctx)
	if err != nil {
		return core.Approval{}, err
	}
	defer release()
	now := core.Now()
	approval := core.Approval{
		ID: core.NewID("approval"), Tenant: a.gate.tenant, SandboxID: a.gate.sandboxID, Profile: a.gate.profile,
		ShownRequest:   show(a.request, a.secrets),
		AskedByProfile: slices.Contains(verdict.Lacking, rules.OfProfile),
		CreatedAt:      now, ExpiresAt: now.Add(a.set.AskTime),
	}
	if rule, found := rules.Narrowest(a.request); found && a.isFitToKeep(rule, maxShownValueBytes) {
		approval.Rule = rule
	}
	return approval, nil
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
		return core.Abandoned, a.refuse(http.StatusForbidden, reasonAbandoned)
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
