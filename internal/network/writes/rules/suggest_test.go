package rules

import (
	"testing"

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
