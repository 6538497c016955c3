package client

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

func TestWriteRoutes(t *testing.T) {
	c, expect := serveRoutes(t)
	ctx := t.Context()
	expect("GET /v1/sandboxes/s/writes?after=3", errOf(c.ListWrites(ctx, "s", 3)))
	expect("GET /v1/sandboxes/s/writes/suggestion", errOf(c.SuggestWrites(ctx, "s")))
	expect("GET /v1/sandboxes/s/approvals", errOf(c.ListSandboxApprovals(ctx, "s")))
	expect("GET /v1/approvals", errOf(c.ListApprovals(ctx)))
	expect("GET /v1/approvals/a", errOf(c.GetApproval(ctx, "a")))
	expect("GET /v1/approvals/a/picture", errOf(c.ApprovalPicture(ctx, "a")))

	decision := Decision{Decision: Approve, Remember: &WriteRule{Fields: map[string]any{"itemId": 7}, Max: 2}}
	expect(`POST /v1/approvals/a {"decision":"approve","remember":{"fields":{"itemId":7},"max":2}}`,
		errOf(c.Decide(ctx, "a", decision)))
}

// Without its empty list, each of these requests would allow more.
func TestEmptyListsAreSent(t *testing.T) {
	c, expect := serveRoutes(t)
	patch := func(writes Writes) error {
		return errOf(c.UpdateProfile(t.Context(), "p", ProfilePatch{Writes: &writes}))
	}
	expect(`PATCH /v1/profiles/p {"writes":{"allow":[]}}`, patch(Writes{Allow: []WriteRule{}}))
	expect(`PATCH /v1/profiles/p {"writes":{"allow":[{"graphql":[]}]}}`,
		patch(Writes{Allow: []WriteRule{{GraphQL: []string{}}}}))
	expect(`POST /v1/keys {"role":"approver","profiles":[]}`,
		errOf(c.CreateKey(t.Context(), KeyRequest{Role: ApproverRole, Profiles: []string{}})))
}

func TestARuleIsReadFromJSON(t *testing.T) {
	for text, want := range map[string]WriteRule{
		`{"url": "/a", "graphql": "add", "max": 2}`: {URL: "/a", GraphQL: []string{"add"}, Max: 2},
		`{"graphql": ["add", "drop"]}`:              {GraphQL: []string{"add", "drop"}},
		`{"graphql": []}`:                           {GraphQL: []string{}},
		`{"fields": {"max": "0"}}`:                  {Fields: map[string]any{"max": "0"}},
	} {
		var got WriteRule
		must(t, json.Unmarshal([]byte(text), &got))
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s is read as %#v", text, got)
		}
	}
}

func TestAMaxOfZeroIsNotReadAsNoLimit(t *testing.T) {
	for _, rule := range []string{`{"url": "/a", "max": 0}`, `{"graphql": "add", "max": 0}`} {
		err := json.Unmarshal([]byte(`{"allow": [`+rule+`]}`), new(Writes))
		if err == nil || !strings.Contains(err.Error(), "max must be at least 1") {
			t.Errorf("%s: got %v", rule, err)
		}
	}
}
