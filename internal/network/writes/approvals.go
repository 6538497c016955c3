package writes

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"cubby/internal/core"
	"cubby/internal/network/writes/decode"
	"cubby/internal/network/writes/rules"
)

// Approvals has the requests that one host holds for a person. It is safe for concurrent use.
type Approvals struct {
	mu sync.Mutex
	// held is in the order of arrival.
	held []*held
}

// held is a request that waits.
type held struct {
	core.Approval
	request *decode.Request
	// isDecided is set by the first decision. The mutex of Approvals guards it.
	isDecided bool
	decided   chan Decision
	// ended is closed when the request has been released or refused. refusal is set before that.
	ended   chan struct{}
	refusal error
}

// Decision is a person's answer to a held request.
type Decision struct {
	Approve bool
	// By names who decided, for the record.
	By string
	// Before, unless nil, is called once the decision is known to be the first. If it fails, the request waits on.
	Before func() error
}

// ErrNotWaiting refuses a decision on a request that is not held, or that is not the caller's to see.
var ErrNotWaiting = core.Errorf(core.CodeNotFound,
	"no such request waits for approval: it has been decided, has expired, or its sandbox has given it up")

// add lists a request, or says why it may not wait. Prompts is how many more its sandbox may put to a person in vain.
func (a *Approvals) add(h *held, prompts int) (problem string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	problem = a.whyFullLocked(h.Tenant, h.SandboxID, prompts)
	if problem == "" {
		a.held = append(a.held, h)
	}
	return problem
}

// whyFull says why add would refuse a sandbox's request now, or returns "".
func (a *Approvals) whyFull(tenant, sandboxID string, prompts int) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.whyFullLocked(tenant, sandboxID, prompts)
}

func (a *Approvals) whyFullLocked(tenant, sandboxID string, prompts int) string {
	ofSandbox, ofTenant := 0, 0
	for _, other := range a.held {
		if other.SandboxID == sandboxID {
			ofSandbox++
		}
		if other.Tenant == tenant {
			ofTenant++
		}
	}
	switch {
	case ofSandbox >= maxHeldPerSandbox:
		return fmt.Sprintf("the sandbox has %d requests that wait for approval, which is the limit", maxHeldPerSandbox)
	case ofTenant >= maxHeldPerTenant:
		return fmt.Sprintf("the tenant has %d requests that wait for approval, which is the limit", maxHeldPerTenant)
	case ofSandbox >= prompts:
		return "too many of the sandbox's requests have not been approved, so nobody is asked for a while"
	}
	return ""
}

// end takes a request off the list, and tells whoever has decided it what came of that.
func (a *Approvals) end(h *held, refusal error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.held = slices.DeleteFunc(a.held, func(other *held) bool { return other == h })
	h.refusal = refusal
	close(h.ended)
}

// List returns a tenant's waiting requests, oldest first.
func (a *Approvals) List(tenant string) []core.Approval {
	return a.list(func(approval core.Approval) bool { return approval.Tenant == tenant })
}

func (a *Approvals) list(wanted func(core.Approval) bool) (found []core.Approval) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, h := range a.held {
		if !h.isDecided && wanted(h.Approval) {
			found = append(found, h.Approval)
		}
	}
	return found
}

// has reports whether a request is still on the list. One that has been decided stays until its outcome is recorded.
func (a *Approvals) has(wanted func(core.Approval) bool) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.ContainsFunc(a.held, func(h *held) bool { return wanted(h.Approval) })
}

// findLocked returns a tenant's request that is waiting.
func (a *Approvals) findLocked(tenant, id string) (*held, error) {
	at := slices.IndexFunc(a.held, func(h *held) bool { return h.ID == id && h.Tenant == tenant && !h.isDecided })
	if at < 0 {
		return nil, ErrNotWaiting
	}
	return a.held[at], nil
}

func (a *Approvals) find(tenant, id string) (*held, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.findLocked(tenant, id)
}

// Get returns a waiting request, or ErrNotWaiting.
func (a *Approvals) Get(tenant, id string) (core.Approval, error) {
	h, err := a.find(tenant, id)
	if err != nil {
		return core.Approval{}, err
	}
	return h.Approval, nil
}

// CheckRemembered refuses a rule that may not be remembered as the answer to a waiting request.
func (a *Approvals) CheckRemembered(tenant, id string, action core.WriteAction, rule core.WriteRule) error {
	h, err := a.find(tenant, id)
	if err != nil {
		return err
	}
	return rules.CheckRemembered(rule, action, h.request)
}

// Decide answers a waiting request, and returns when that has taken effect. Only the first decision counts.
// An approval fails if the request is not released after all.
func (a *Approvals) Decide(ctx context.Context, tenant, id string, decision Decision) error {
	h, err := a.claim(tenant, id)
	if err != nil {
		return err
	}
	if decision.Before != nil {
		if err := decision.Before(); err != nil {
			a.unclaim(h)
			return err
		}
	}
	h.decided <- decision
	select {
	case <-h.ended:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if decision.Approve && h.refusal != nil {
		return core.Errorf(core.CodeConflict, "%v", h.refusal)
	}
	return nil
}

func (a *Approvals) claim(tenant, id string) (*held, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	h, err := a.findLocked(tenant, id)
	if err == nil {
		h.isDecided = true
	}
	return h, err
}

func (a *Approvals) unclaim(h *held) {
	a.mu.Lock()
	defer a.mu.Unlock()
	h.isDecided = false
}
