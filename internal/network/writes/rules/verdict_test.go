package rules

import (
	"strings"
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/network/writes/decode"
)

func TestADenyRuleTakesEveryReading(t *testing.T) {
	set := denying("GET https://shop.example/logout", "POST https://shop.example/buy", "DELETE /notes/*",
		"POST /wiki action=delete", "GET /mail?_action=purge", "graphql:deleteAccount", "POST /pay amount=100")
	expect(t, set, core.DenyWrite,
		req("GET /logout", ""), req("HEAD /logout?x", ""), req("OPTIONS /logout", ""), req("GET http://shop.example:8080/LOGOUT/", ""),
		req("GET //logout", ""), req("GET /%6cogout", ""), req("GET /%256cogout", ""), req("GET /logout;x", ""), req("GET /logout.json", ""),
		req("GET /x/../logout", ""), req("GET /index.php/logout", ""), req("GET /logout%00", ""), req("GET /logout#", ""), req(`GET /\logout`, ""),
		req("GET /", "", "X-Rewrite-URL: /logout"), req("post /buy", ""), req("GET /buy?_method=POST", ""), req("POST /notes/1", "_method=delete", asForm),
		req("POST /wiki", "action=view&action=delete", asForm), req("POST /wiki?ACTION=Delete+", ""), req("POST /wiki", "action[delete]=1", asForm),
		req("POST /wiki", `{"action": ["delete"]}`, asJSON), req("POST /wiki", "x", "Content-Encoding: gzip"), req("POST /wiki", "<a/>", "Content-Type: text/xml"),
		req("GET /mail?a=1&_action=purge", ""), req("GET /mail?a=1;.action=PURGE", ""), req("POST /pay", "amount=1e2", asForm),
		graphQL("/graphql", "mutation { x: deleteAccount }"), req("POST /graphql", `{"id": "stored"}`, asJSON),
	)
	expect(t, set, core.AllowWrite,
		req("GET /logout/help", ""), req("GET /buy", ""), req("POST https://other.example/buy", ""), req("POST /notes/1", ""),
		req("POST /wiki", "action=view", asForm), req("GET /mail?_action=list", ""), graphQL("/graphql", "mutation { addToCart }"),
	)
	if got := denying("POST https://shop.example/buy").Match(decode.Stream("shop.example", 8443, false)).Verdict(nil); got.Action != core.DenyWrite {
		t.Errorf("a stream that could carry the denied request got %s", got.Action)
	}
	expect(t, denying("https://shop.example"), core.AllowWrite, req("GET /orders", ""))
	expect(t, denying("* https://shop.example"), core.DenyWrite, req("GET /orders", ""))
}

func TestDenyWinsAndThenAsk(t *testing.T) {
	set := setOf(core.Writes{Default: core.DenyWrite, Allow: list("POST *"), Ask: list("/pay*"), Deny: list("/pay/all")})
	expect(t, set, core.AllowWrite, req("POST /cart", ""))
	expect(t, set, core.AskWrite, req("POST /pay", ""), req("PUT /pay", ""))
	expect(t, set, core.DenyWrite, req("POST /pay/all", ""), req("PUT /cart", ""))
}

func TestMax(t *testing.T) {
	sends := func(set *Set, request sent) (count int, last Verdict) {
		used := map[string]int{}
		for ; count < 10; count++ {
			last = set.Match(request.decode()).Verdict(used)
			if last.Action == core.DenyWrite || strings.Contains(last.Reason, "max") {
				break
			}
			for id, uses := range last.Spends {
				used[id] += uses
			}
		}
		return count, last
	}
	cart := req("POST /cart", "")
	for otherwise, after := range map[core.WriteAction]core.WriteAction{core.AllowWrite: core.DenyWrite, core.AskWrite: core.AskWrite, core.DenyWrite: core.DenyWrite} {
		writes := core.Writes{Default: otherwise, Allow: list("POST /cart max:2")}
		// The same rule in two layers is counted once.
		if count, last := sends(must(Parse(writes, core.SandboxWrites{Own: writes})), cart); count != 2 || last.Action != after {
			t.Errorf("with the default %s: sent %d, and then %+v", otherwise, count, last)
		}
	}
	if count, last := sends(setOf(core.Writes{Default: core.AllowWrite, Ask: list("POST /cart max:3")}), cart); count != 3 || last.Action != core.DenyWrite {
		t.Errorf("an ask rule let %d through, and then %+v", count, last)
	}
	if count, _ := sends(allowing("/graphql graphql:add max:5"), graphQL("/graphql", "mutation { a: add b: add }")); count != 2 {
		t.Errorf("%d requests of two mutations each fitted a max of 5", count)
	}
}

func TestARememberedDecisionAnswersOnlyWhatWouldBeHeld(t *testing.T) {
	profile := core.Writes{Default: core.AskWrite, Ask: list("/pay"), Deny: list("/close"), Allow: list("/search")}
	set := must(Parse(profile, core.SandboxWrites{Remembered: core.Writes{Allow: list("/pay", "/close", "/cart"), Deny: list("/track", "/search")}}))
	expect(t, set, core.AllowWrite, req("POST /pay", ""), req("POST /cart", ""), req("POST /search", ""))
	expect(t, set, core.DenyWrite, req("POST /close", ""), req("POST /track", ""))
	expect(t, set, core.AskWrite, req("POST /other", ""))

	held := req("POST /cart", "qty=1", asForm).decode()
	for text, words := range map[string]string{
		"POST https://shop.example/cart qty=1": "", "POST https://shop.example/ca*": "", "POST https://shop.example/*": "too broad", "POST https://shop.example:*/cart": "too broad", "POST *": "too broad", "https://shop.example/cart": "too broad",
		"POST https://*.example/cart": "too broad", "POST https://shop.example/buy": "does not allow", "POST https://shop.example/cart qty=2": "does not allow",
	} {
		if err := CheckRemembered(list(text)[0], core.AllowWrite, held); (err == nil) != (words == "") || (err != nil && !strings.Contains(err.Error(), words)) {
			t.Errorf("%s: got %v, want %q", text, err, words)
		}
	}
}

func TestASandboxCannotDeclareAnEndpointForItsProfile(t *testing.T) {
	own := core.Writes{Default: core.AllowWrite, Allow: list("/account/delete graphql:query"), AskSeconds: 900}
	set := must(Parse(core.Writes{Default: core.DenyWrite, AskSeconds: 60}, core.SandboxWrites{Own: own}))
	expect(t, set, core.DenyWrite, graphQL("/account/delete", "{ me }"))
	if set.AskTime != time.Minute {
		t.Errorf("a request is held for %v", set.AskTime)
	}
}

func TestAMalformedRuleIsRefusedByName(t *testing.T) {
	for text, words := range map[string]string{
		"PSOT /cart": `"PSOT" is not a method`, "POST": "no url", "ftp://shop.example/": "scheme", "https://shop.example*": "whole first label",
		"https://shop.example:0/": "port", "https://ann@shop.example/": "no valid host", "https:///cart": "no valid host", "/a/../b": "dots", "/a#b": "fragment",
		"/a?x*=1": "in a query", "tcp://db.example": "needs a port", "tcp://db.example:1/x": "ends at its port", "POST tcp://db.example:1": "no method",
		"TCP /x": "tcp://", "/x graphql:a-b": "GraphQL name", `{"url": "/a b"}`: "space", `{"url": "/x", "fields": {"a": {"b": 1}}}`: "with a dot",
		`{"url": "/x", "fields": {"a": []}}`: "from 1", `{"url": "/x", "fields": {"id": 12345678901234567890}}`: "as a string", `{"url": "/x", "fields": {"": 1}}`: "no name",
	} {
		err := Validate(core.Writes{Allow: list("/fine", text)})
		if core.CodeOf(err) != core.CodeInvalid || !strings.HasPrefix(err.Error(), "writes.allow[1]") || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v, want %q", text, err, words)
		}
	}
	for words, writes := range map[string]core.Writes{
		"has no max": {Deny: list("/x max:1")}, "names nothing": {Ask: []core.WriteRule{{}}}, "allow, ask or deny": {Default: "block"},
		"no other field": {None: true, Default: core.DenyWrite}, "at most 256": {Deny: make([]core.WriteRule, 257)}, "at most 3600": {AskSeconds: 3601},
	} {
		if err := Validate(writes); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}
