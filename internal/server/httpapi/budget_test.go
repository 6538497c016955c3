package httpapi

import (
	"testing"

	"cubby/internal/core"
)

func TestBudgetIsSharedWithinATenantOnly(t *testing.T) {
	all := &budgets{held: map[string]int{}}
	first, second, other := &account{budgets: all, tenant: "a"}, &account{budgets: all, tenant: "a"}, &account{budgets: all, tenant: "b"}
	if err := first.reserve(tenantBudget); err != nil {
		t.Fatal(err)
	}
	if err := second.reserve(1); core.CodeOf(err) != core.CodeQuotaExceeded {
		t.Errorf("past the budget: %v", err)
	}
	if err := other.reserve(tenantBudget); err != nil {
		t.Errorf("another tenant: %v", err)
	}
	first.release()
	if err := second.reserve(tenantBudget); err != nil {
		t.Errorf("after a release: %v", err)
	}
}
