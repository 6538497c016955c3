package httpapi

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cubby/internal/core"
)

func (a testAPI) newKey(t *testing.T, role core.Role, profiles ...string) (core.Key, http.Header) {
	t.Helper()
	key, secret, err := a.keys.Create(t.Context(), core.Key{Tenant: "acme", Role: role, Profiles: profiles})
	check(t, err)
	return key, http.Header{"Authorization": {"Bearer " + secret}}
}

// The router sends every request elsewhere, so one that gets past its key's role is answered as a teapot.
func TestARoleReachesOnlyItsOwnRoutes(t *testing.T) {
	api := startAPI(t, &fakeRouter{host: "there"})
	agent, asAgent := api.newKey(t, core.AgentRole, "shop")
	_, asOtherAgent := api.newKey(t, core.AgentRole, "shop")
	_, asApprover := api.newKey(t, core.ApproverRole)
	check(t, api.store.Sandboxes.Add(t.Context(), core.Sandbox{ID: "own", Tenant: "acme", KeyID: agent.ID, Status: core.Running}))

	// Whatever the lists come to hold, these would let an agent take the session or lift its rules.
	dangerous := regexp.MustCompile(`cookies|/network|/proxy|snapshots|/v1/(approvals|keys|secrets|volumes|recordings|webhook|templates|console)|^[^G].* /v1/profiles`)
	known := map[string]bool{}
	for pattern, declared := range newTestServer().routes {
		known[declared.id] = true
		if declared.public {
			continue
		}
		request := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(pattern, "own")
		statusFor := func(role core.Role) int {
			if slices.Contains(operationsOf[role], declared.id) {
				return http.StatusTeapot
			}
			return http.StatusForbidden
		}
		api.expect(t, statusFor(core.AgentRole), request, asAgent, "")
		api.expect(t, statusFor(core.ApproverRole), request, asApprover, "")
		if strings.Contains(pattern, "/v1/sandboxes/{id}") {
			api.expect(t, http.StatusNotFound, request, asOtherAgent, "")
		}
		if dangerous.MatchString(pattern) && statusFor(core.AgentRole) != http.StatusForbidden {
			t.Errorf("an agent may call %s", pattern)
		}
	}
	for _, id := range slices.Concat(operationsOf[core.AgentRole], operationsOf[core.ApproverRole]) {
		if !known[id] {
			t.Errorf("a role lists %s, which is no operation", id)
		}
	}
}

func TestAnAgentGetsNoMoreThanItsProfilesHave(t *testing.T) {
	api := startAPI(t, &fakeRouter{})
	agent, asAgent := api.newKey(t, core.AgentRole, "shop")
	check(t, api.store.Sandboxes.Add(t.Context(), core.Sandbox{ID: "own", Tenant: "acme", KeyID: agent.ID, Status: core.Running}))
	check(t, api.store.Sandboxes.Add(t.Context(), core.Sandbox{ID: "others", Tenant: "acme", Status: core.Running}))
	for _, body := range []string{``, `{"template": "base"}`, `{"profile": "bank"}`, `{"profile": "shop", "from_snapshot": "s"}`, `{"profile": "shop", "volumes": [{"name": "v", "mount_path": "/v"}]}`} {
		api.expect(t, http.StatusForbidden, "POST /v1/sandboxes", asAgent, body)
	}
	for _, setting := range []string{`"proxy": "http://proxy.example:1"`, `"proxy": "none"`, `"secrets": ["KEY"]`, `"network": {"open": true}`, `"network": {"report_only": true}`} {
		api.expect(t, http.StatusForbidden, "POST /v1/sandboxes", asAgent, `{"profile": "shop", `+setting+`}`)
		api.expect(t, http.StatusForbidden, "POST /v1/sandboxes/own/fork", asAgent, `{`+setting+`}`)
		api.expect(t, http.StatusForbidden, "POST /v1/sandboxes/own/fork-tree", asAgent, `{"count": 2, `+setting+`}`)
	}
	api.expect(t, http.StatusForbidden, "POST /v1/sandboxes/own/reset", asAgent, `{"snapshot": "s"}`)
	api.expect(t, http.StatusForbidden, "POST /v1/sandboxes/own/reset", asAgent, `{"template": "base"}`)
	api.expect(t, http.StatusNotFound, "GET /v1/profiles/bank", asAgent, "")
	upgrade := asAgent.Clone()
	upgrade.Set("Upgrade", "websocket")
	api.expect(t, http.StatusForbidden, "GET /v1/cdp?profile=bank", upgrade, "")
	api.expect(t, http.StatusForbidden, "GET /v1/cdp?from_snapshot=s", upgrade, "")
	listed, err := api.store.Sandboxes.ListAfter(t.Context(), core.Sandbox{Tenant: "acme"}, ownerFilter(agent), 10)
	if err != nil || len(listed) != 1 || listed[0].ID != "own" {
		t.Errorf("the agent's list has %d sandboxes: %v", len(listed), err)
	}
	if _, _, err := api.keys.Create(t.Context(), core.Key{Tenant: "acme", Role: core.AgentRole, Admin: true}); core.CodeOf(err) != core.CodeInvalid {
		t.Errorf("an agent's key that is an admin's too: %v", err)
	}
}

func TestTheSchemaOfARule(t *testing.T) {
	api := startAPI(t, &fakeRouter{})
	_, asAgent := api.newKey(t, core.AgentRole)
	// A body that passes the schema gets as far as the key's role.
	for rule, status := range map[string]int{
		`{"url": "/a", "graphql": "add", "fields": {"a": 1, "b": [true, "c"]}}`: http.StatusForbidden, `{"graphql": ["add"], "max": 1}`: http.StatusForbidden,
		`{"url": "/a", "max": 0}`: http.StatusBadRequest, `{"url": "/a", "feilds": {}}`: http.StatusBadRequest, `{"graphql": 1}`: http.StatusBadRequest, `"POST /a"`: http.StatusBadRequest,
	} {
		_, reply := api.expect(t, status, "POST /v1/sandboxes", asAgent, `{"writes": {"allow": [`+rule+`]}}`)
		if status == http.StatusBadRequest && !strings.Contains(string(reply), "writes.allow[0]") {
			t.Errorf("%s is refused with %s", rule, reply)
		}
	}
}
