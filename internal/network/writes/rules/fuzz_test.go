package rules

import (
	"encoding/json"
	"mime"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cubby/internal/core"
)

// FuzzMatcher holds for any rule and request: a rule that allows a write also denies it, and a suggestion allows it.
func FuzzMatcher(f *testing.F) {
	f.Add("POST https://shop.example/cart/* qty=1 max:2", "POST /cart/a?x=1", asForm, "qty=1")
	f.Add("/wiki?do=s*&* graphql:add", "POST /wiki?do=search", asJSON, `{"query": "mutation {add}"}`)
	f.Add(`{"url": "*.example/a%2Fb", "fields": {"a.0": [1, null]}}`, "PUT /a%2Fb", asJSON, `{"a": [null]}`)
	f.Add("wss://shop.example:*/*", "GET /live", "Upgrade: websocket", "")
	f.Add("POST /up", "POST /up", asParts, parts(`"do"`, "save", `"f"; filename="a"`, "x"))
	f.Fuzz(func(t *testing.T, text, line, header, body string) {
		request := req(line, body, header).decode()
		for _, suggest := range []func() (core.WriteRule, bool){
			func() (core.WriteRule, bool) { return Suggest(request) }, func() (core.WriteRule, bool) { return Narrowest(request) },
		} {
			// The rule goes the way of a remedy: through its text.
			if suggestion, ok := suggest(); ok && allowing(suggestion.String()).Match(request).Verdict(nil).Action != core.AllowWrite {
				t.Errorf("the suggestion %s does not allow its request", suggestion)
			}
		}
		given, err := core.ParseWriteRule(text)
		if err != nil {
			return
		}
		parsed, err := parseRule(given, core.AllowWrite)
		// As a deny rule, a GraphQL name is only for requests that have it. As an allow rule, it is for queries too.
		if err == nil && len(given.GraphQL) == 0 && parsed.covers(request) && !parsed.mayCover(request, true) {
			t.Error("the rule allows the request, and would not deny it")
		}
	})
}

// FuzzAllowedRequestAsGoReadsIt checks the matcher against another reader, which is as lenient as many sites:
// it decodes and cleans the path, merges the query into the form, and reads JSON whatever the Content-Type.
func FuzzAllowedRequestAsGoReadsIt(f *testing.F) {
	f.Add("/cart/a", asForm, "qty=1&b=2")
	f.Add("/cart/a?qty=1", "", "")
	f.Add("/cart/%20?b=2", asJSON, `{"qty": 1, "b": {"qty": 2}}`)
	f.Add("/cart/", asParts, parts(`"qty"`, "1", `"b"`, "2"))
	set := allowing("POST https://shop.example/cart/* qty=1")
	f.Fuzz(func(t *testing.T, target, header, body string) {
		if !strings.HasPrefix(target, "/") || set.Match(req("POST "+target, body, header).decode()).Verdict(nil).Action != core.AllowWrite {
			return
		}
		rawPath, query, _ := strings.Cut(target, "?")
		if routed := path.Clean(must(url.PathUnescape(rawPath))); !strings.HasPrefix(routed+"/", "/cart/") {
			t.Errorf("it is routed to %q", routed)
		}
		site := must(http.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(body)))
		site.URL.RawQuery = query
		name, value, _ := strings.Cut(header, ": ")
		site.Header.Set(name, value)
		_ = site.ParseMultipartForm(1 << 20) // it fails for a body that is no multipart form, and still reads the rest
		values := site.Form["qty"]
		var asJSON struct{ Qty any }
		if json.NewDecoder(strings.NewReader(body)).Decode(&asJSON) == nil && asJSON.Qty != nil {
			values = append(values, strings.Trim(string(must(json.Marshal(asJSON.Qty))), `"`))
		}
		if mediaType, _, _ := mime.ParseMediaType(value); len(values) == 0 || slices.ContainsFunc(values, func(v string) bool { return v != "1" }) {
			t.Errorf("as %s, the site reads qty as %q", mediaType, values)
		}
	})
}

func TestMoreRulesOnlyEverNarrow(t *testing.T) {
	someRules := rapid.SliceOfN(rapid.SampledFrom([]string{"POST /cart", "/cart qty=1", "GET /logout", "*", "/gateway graphql:query", "DELETE /*"}), 0, 3)
	someWrites := rapid.Custom(func(t *rapid.T) core.Writes {
		return core.Writes{
			Default: rapid.SampledFrom([]core.WriteAction{core.AllowWrite, core.AskWrite, core.DenyWrite}).Draw(t, "default"),
			Allow:   list(someRules.Draw(t, "allow")...), Ask: list(someRules.Draw(t, "ask")...), Deny: list(someRules.Draw(t, "deny")...),
		}
	})
	requests := []sent{req("POST /cart", "qty=1", asForm), req("POST /cart", "qty=2", asForm), req("GET /logout", ""), req("DELETE /x", ""), graphQL("/gateway", "{a}")}
	rapid.Check(t, func(t *rapid.T) {
		layers := rapid.SliceOfN(someWrites, 3, 3).Draw(t, "layers")
		all := must(Parse(layers[0], core.SandboxWrites{Inherited: layers[1:2], Own: layers[2]}))
		for _, request := range requests {
			strictest := 0
			for _, alone := range layers {
				strictest = max(strictest, strictness[setOf(alone).Match(request.decode()).Verdict(nil).Action])
			}
			if got := all.Match(request.decode()).Verdict(nil).Action; strictness[got] != strictest {
				t.Fatalf("%q got %s, which is not the strictest verdict", request, got)
			}
		}
	})
}
