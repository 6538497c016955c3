package httpapi

import (
	"sync"

	"cubby/internal/core"
)

// tenantBudget bounds what one tenant's calls hold in memory at once, of JSON
// bodies and buffered output. Decoding and escaping can take several times that.
const tenantBudget = 128 << 20

// budgets is safe for concurrent use.
type budgets struct {
	mu   sync.Mutex
	held map[string]int
}

// account is one request's share of its tenant's budget.
type account struct {
	budgets *budgets
	tenant  string
	held    int
}

func (a *account) reserve(size int) error {
	a.budgets.mu.Lock()
	defer a.budgets.mu.Unlock()
	if a.budgets.held[a.tenant]+size > tenantBudget {
		return core.Errorf(core.CodeQuotaExceeded,
			"your calls in progress hold %d MiB of bodies and output, which is the limit; "+
				"use files or streams for large data", tenantBudget>>20)
	}
	a.budgets.held[a.tenant] += size
	a.held += size
	return nil
}

func (a *account) release() {
	a.budgets.mu.Lock()
	defer a.budgets.mu.Unlock()
	a.budgets.held[a.tenant] -= a.held
	a.held = 0
}
