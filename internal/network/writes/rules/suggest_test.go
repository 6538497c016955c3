package rules

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cubby/internal/core"
)

// learntFrom returns the rules that are suggested after one request.
func learntFrom(t *testing.T, request sent) *Set {
	t.Helper()
	suggestion, found := Suggest(request.decode())
	if !found {
		t.Fatalf("%q has no suggestion", request)
	}
	return allowing(suggestion.String())
}

func TestASuggestionForASharedURLAllowsNoAddedField(t *testing.T) {
	for _, line := range []string{"POST /ajax?title=Export", "POST /index.php/Export"} {
		learnt := learntFrom(t, req(line, "q=kettle&rows[1]=a&0123456789abcdef=1", asForm))
		expect(t, learnt, core.AllowWrite,
			req(line, "q=teapot&rows[2]=b&rows[30]=c&fedcba9876543210=1", asForm), req(line, parts(`"q"`, "a"), asParts))
		expect(t, learnt, core.DenyWrite,
			req(line, "q=a&action=submit", asForm), req(line, "rows[1][save]=a", asForm), req(line, "q=a;save=1", asForm),
			req(line, `{"save": 1}`, asJSON), req(line, `{"q": "&save=1"}`, asJSON), req(line, "save=1", "Content-Type: text/plain"))
	}
	learnt := learntFrom(t, req("POST /ajax", "action=heartbeat", asForm))
	expect(t, learnt, core.AllowWrite, req("POST /ajax", "action=heartbeat", asForm))
	expect(t, learnt, core.DenyWrite, req("POST /ajax", "action=heartbeat&data[autosave]=x", asForm))
}

func TestASuggestionForAURLOfItsOwnLeavesFieldsFree(t *testing.T) {
	learnt := learntFrom(t, req("POST /search", "q=kettle", asForm))
	expect(t, learnt, core.AllowWrite, req("POST /search", "q=teapot&in_stock=1", asForm))
}

func TestADenyRuleIgnoresItsListOfOtherFields(t *testing.T) {
	expect(t, denying(`{"url": "/ajax", "fields": {"do": "save", "*": []}}`), core.DenyWrite, req("POST /ajax", "do=save&x=1", asForm))
}

func TestAListOfOtherFieldsHoldsOnlyNames(t *testing.T) {
	if _, err := parseRule(list(`{"url": "/ajax", "fields": {"*": [true]}}`)[0], core.AllowWrite); err == nil {
		t.Error("true passes for a name")
	}
}

func TestASuggestionAllowsAnotherUUIDAndNothingBelowIt(t *testing.T) {
	const first, second = "0b9f3c1e-52aa-4d0e-9c55-0e6a1f7d2b34", "7c1d0a52-9e3b-4f68-a1b2-c3d4e5f60718"
	learnt := learntFrom(t, req("PATCH /sessions/"+first+"?tab="+first, ""))
	expect(t, learnt, core.AllowWrite, req("PATCH /sessions/"+second+"?tab="+second, ""))
	expect(t, learnt, core.DenyWrite,
		req("PATCH /sessions/"+second+"/owner?tab=1", ""), req("PATCH /sessions/all?tab=1", ""), req("PATCH /sessions/"+second+"x?tab=1", ""))
	expect(t, denying("/sessions/{uuid}"), core.DenyWrite, req("PATCH /sessions/"+second, ""), req("PATCH /Sessions/"+second+".json", ""))

	// An approval is for the one thing that the person was shown.
	remembered, _ := Narrowest(req("DELETE /sessions/"+first, "").decode())
	expect(t, allowing(remembered.String()), core.DenyWrite, req("DELETE /sessions/"+second, ""))
}

func TestALearntRuleAllowsNoOtherAction(t *testing.T) {
	const stored = `"extensions": {"persistedQuery": {"sha256Hash": "abc"}}`
	for _, c := range []struct {
		learnt sent
		others []sent
	}{
		{req("POST /index.php?r=site/search&_=17", ""), []sent{req("POST /index.php?r=user/delete&_=18", "")}},
		{req("POST /?q=user/search", ""), []sent{req("POST /?q=user/delete", "")}},
		{req("POST /rpc", `[{"method": "search"}]`, asJSON), []sent{req("POST /rpc", `[{"method": "search"}, {"method": "deleteAll"}]`, asJSON)}},
		{req("POST /rpc", `[{"methodname": "search"}]`, asJSON), []sent{req("POST /rpc", `[{"methodname": "delete"}]`, asJSON)}},
		{req("POST /rpc", `{"params": {"method": "read"}}`, asJSON), []sent{req("POST /rpc", `{"params": {"method": "unlink"}}`, asJSON)}},
		{req("POST /wiki", "do[preview]=1", asForm), []sent{req("POST /wiki", "do[save]=1", asForm), req("POST /wiki", "do[preview]=1&do[save]=1", asForm)}},
		{req("POST /graphql", "{"+stored+"}", asJSON), []sent{
			req("POST /graphql", "{"+stored+`, "_json": [{"query": "mutation{deleteAll}"}]}`, asJSON),
			req("POST /graphql", parts(`"extensions.persistedQuery.sha256Hash"`, "abc", `"operations"`, `{"query":"\u006dutation{deleteAll}"}`), asParts),
		}},
	} {
		learnt := learntFrom(t, c.learnt)
		expect(t, learnt, core.AllowWrite, c.learnt)
		expect(t, learnt, core.DenyWrite, c.others...)
	}
	if rule, found := Suggest(req("POST /api", `{"action": "search"}`, "Content-Type: text/plain").decode()); found {
		t.Errorf("%s allows every action", rule)
	}
}

func TestOrdinaryRequestsHaveARule(t *testing.T) {
	now := fmt.Sprint(time.Now().UnixMilli())
	for _, request := range []sent{
		req("POST /s?csrf_token=a&t=5", "", "Cookie: csrftoken=b; _t=c"), req("POST /s?"+now, `{"a": "b=="}`, "Content-Type: text/plain"),
		req("POST /s", `{"type": "a", "items": [{"type": "b"}], "data": "YQ=="}`, asJSON), req("POST /s", "tag=a&tag=b", asForm),
		req("GET /ajax?action=list&_wpnonce=0123456789", ""),
	} {
		learntFrom(t, request)
	}
	if request := req("POST /graphql", `{"query": "{a}", "variables": {"url": "/?a=1&query=b"}}`, asJSON); !allowing().Match(request.decode()).IsRead() {
		t.Error("a query with a URL in a variable is no read")
	}
	if doubts := Doubts(req("POST /s", "mode=list", asForm, "Cookie: mode=dark").decode()); len(doubts) != 1 {
		t.Errorf("a request that has no rule has the doubts %q", doubts)
	}
}

func TestARememberedRuleAllowsNoOtherRequest(t *testing.T) {
	pay := func(document, to string) sent {
		return req("POST /graphql", fmt.Sprintf(`{"query": %q, "variables": {"to": %q}}`, document, to), asJSON)
	}
	const byVariable = "mutation($to: ID) { pay(to: $to) }"
	for _, c := range []struct{ held, same, other sent }{
		{req("POST /pay", "to=1234567890&csrf=a", asForm), req("POST /pay", "to=1234567890&csrf=b", asForm), req("POST /pay", "to=1234567891&csrf=a", asForm)},
		{req("POST /pay", "to=ann", asForm), req("POST /pay", "to=ann", asForm), req("POST /pay", "to=ann&tip=99", asForm)},
		{req("POST /pay", ""), req("POST /pay", ""), req("POST /pay", "to=eve", asForm)},
		{req("POST /pay", `{"to": ["ann"]}`, asJSON), req("POST /pay", `{"to": ["ann"]}`, asJSON), req("POST /pay", `{"to": ["ann", "eve"]}`, asJSON)},
		{pay(byVariable, "ann"), pay(byVariable, "ann"), pay(`mutation { pay(to: "eve") }`, "ann")},
	} {
		rule, found := Narrowest(c.held.decode())
		if !found {
			t.Fatalf("%q has no rule", c.held)
		}
		expect(t, allowing(rule.String()), core.AllowWrite, c.same)
		expect(t, allowing(rule.String()), core.DenyWrite, c.other)
	}
	for _, held := range []sent{req("POST /pay", "to=ann&to=bob", asForm), req("POST /pay", "to=ann&note="+strings.Repeat("a", 5000), asForm), req("POST /pay", "ann", "Content-Type: text/plain")} {
		if rule, found := Narrowest(held.decode()); found {
			t.Errorf("%.100s leaves a value of its request free", rule)
		}
	}
	byName := allowing("/graphql graphql:pay variables.to=ann")
	expect(t, byName, core.AllowWrite, pay(byVariable, "ann"))
	expect(t, byName, core.DenyWrite, pay(byVariable, "eve"), pay(`mutation { pay(to: "eve", note: $to) }`, "ann"), pay(`mutation { a: pay(to: $to) b: pay(to: "eve") }`, "ann"))
	expect(t, allowing("/graphql operationName=Search"), core.DenyWrite, req("POST /graphql", `{"operationName": "Search", "query": "mutation Search { deleteAll }"}`, asJSON))
}

func TestALearntSearchWithATokenAllowsOtherWordsAndNoAction(t *testing.T) {
	learnt := learntFrom(t, req("GET /edit.php?s=kettle&_wpnonce=0123456789&action=-1", ""))
	expect(t, learnt, core.AllowWrite, req("GET /edit.php?s=teapot&_wpnonce=9876543210&action=-1", ""))
	expect(t, learnt, core.DenyWrite,
		req("GET /edit.php?s=a&_wpnonce=0123456789&action=trash", ""), req("GET /edit.php?s=a&_wpnonce=0123456789&action=-1&delete_all=1", ""))
}
