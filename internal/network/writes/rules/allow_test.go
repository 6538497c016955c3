package rules

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"cubby/internal/core"
	"cubby/internal/network/writes/decode"
)

func TestWhatIsAWrite(t *testing.T) {
	readOnly := allowing()
	for _, read := range []sent{
		req("GET /orders?page=2", ""), req("HEAD /", ""), req("OPTIONS /buy", "", "Access-Control-Request-Method: POST"),
		req("GET /api?method=list&payment_method=post", ""), req("GET /?_method=get", ""), req("GET /50%-off;x/../", ""),
		req("GET /search?query=mutation+testing", ""), req("GET /graphql?query={me{id}}", ""),
		req("GET /file?token=0123456789&X-Amz-Security-Token=0123456789&state=0123456789&csrf=true", ""),
	} {
		if !readOnly.Match(read.decode()).IsRead() {
			t.Errorf("%q is no read", read)
		}
	}
	expect(t, readOnly, core.DenyWrite,
		req("POST /", ""), req("PUT /", ""), req("PATCH /", ""), req("DELETE /", ""), req("TRACE /", ""), req("PROPFIND /", ""),
		req("get /", ""), req("GET /", "x"), req("HEAD /", "x"), req("OPTIONS /", "x"),
		req("GET /", "", "X-HTTP-Method-Override: DELETE"), req("GET /", "", "X_HTTP_Method: PUT"), req("GET /", "", "X-Method-Override: odd"),
		req("GET /", "", "X-HTTP-Method-Override: GET", "X-HTTP-Method-Override: POST"),
		req("GET /?_method=DELETE", ""), req("GET /?%5fMETHOD=post", ""), req("GET /?.method=put", ""), req("GET /?a=1;_method=PUT", ""),
		req("GET /?_method[0]=DELETE", ""), req("GET /?_method%00x=DELETE", ""), req("GET /?method=delete", ""), req("GET /?$httpMethod=POST", ""),
		req("GET /?_method=GET&_method=POST", ""), req("GET /?%u005fmethod=POST", ""), req("GET /?"+strings.Repeat("a&", decode.MaxParams)+"_method=POST", ""),
		req("GET /post.php?action=trash&_wpnonce=0123456789", ""), req("HEAD /?do=save&+SECTOK=0123456789", ""), req("GET /?a=1;.token=0123456789", ""),
		req("GET /?action=rollback&token=0123456789%2B%5C", ""), req("GET /delete?csrf_token=0123456789", ""),
		req("GET /live", "", "Upgrade: websocket"), req("GET /", "", "Upgrade: other"),
		req("GET /graphql?query=mutation{buy}", ""), req("GET /any?query=mutation%20{buy", ""), req("GET /graphql?query={a}&query=mutation{b}", ""),
		req("POST /buy", "", "Sec-Fetch-Mode: navigate", "Sec-Fetch-User: ?1", "Sec-Fetch-Site: same-origin"),
	)
	if got := readOnly.Match(decode.Stream("db.example", 5432, false)).Verdict(nil); got.Action != core.DenyWrite {
		t.Errorf("a connection that cannot be read got %s", got.Action)
	}
}

func TestURLsOfAllowRules(t *testing.T) {
	for pattern, c := range map[string]struct{ yes, no []string }{
		"https://Shop.Example/cart": {
			[]string{"/cart"},
			[]string{"/cart/", "/Cart", "/cart/x", "/cart?x=1", "/c%61rt", "//cart", "/cart;x", "/cart#", "/x/../cart", "/./cart", "http://shop.example/cart", "https://shop.example:8443/cart", "https://shop.example.evil.example/cart"},
		},
		"https://shop.example/cart/*": {
			[]string{"/cart/", "/cart/a/b?x=1", "/cart/caf%C3%A9%20au%20lait", "/cart/a.b"},
			[]string{"/cart", "/cart/../buy", "/cart/%2e%2e/buy", "/cart/.%2E/buy", "/cart/..;/buy", "/cart/%252e%252e/buy", `/cart/..\buy`, "/cart/..%2fbuy", "/cart/..%5cbuy", "/cart/..%20/buy", "/cart/%c0%ae%c0%ae/buy", "/cart/x%00", "/cart/%u002e", "/cart/..", "/cart/x%3f"},
		},
		"https://shop.example/wiki?do=search&q=*": {
			[]string{"/wiki?do=search&q=a+b", "/wiki?q=&do=search"},
			[]string{"/wiki", "/wiki?do=search", "/wiki?do=search&q=a&do=delete", "/wiki?do=search&q=a&x=1", "/wiki?do=search&q=a;do=delete", "/wiki?do=searchx&q=a"},
		},
		"https://shop.example/wiki?do=search&*": {
			[]string{"/wiki?do=search", "/wiki?x=1&do=search"},
			[]string{"/wiki?do=search&do=delete", "/wiki?do=search&DO=delete", "/wiki?do=search&do[delete]=1", "/wiki?do=search&+do=delete"},
		},
		"https://*.shop.example:*/cart": {
			[]string{"https://a.shop.example/cart", "https://a.b.shop.example:8443/cart"},
			[]string{"/cart", "https://evil.example/.shop.example/cart", "https://evilshop.example/cart"},
		},
		"shop.example/cart":                   {[]string{"/cart", "http://shop.example/cart"}, []string{"http://shop.example:8080/cart"}},
		"https://shop.example":                {[]string{"/"}, []string{"/buy"}},
		"*/cart":                              {[]string{"/cart", "http://a.example:81/api/cart"}, []string{"/buy?x=/cart"}},
		"https://bücher.example/a%2Fb;v=1":    {[]string{"https://xn--bcher-kva.example/a%2Fb;v=1"}, []string{"https://xn--bcher-kva.example/a/b;v=1"}},
		"https://shop.example/literal-%2A":    {[]string{"/literal-*"}, []string{"/literal-x"}},
		"https://shop.example/issues/*/seen/": {[]string{"/issues/7/seen/"}, []string{"/issues/7/delete?/seen/", "/issues/7/delete;/seen/", "/issues/7/delete#/seen/"}},
	} {
		for _, target := range c.yes {
			expect(t, allowing("POST "+pattern), core.AllowWrite, req("POST "+target, ""))
		}
		for _, target := range c.no {
			expect(t, allowing("POST "+pattern), core.DenyWrite, req("POST "+target, ""))
		}
	}
	expect(t, allowing("POST https://shop.example/wiki?do=search"), core.DenyWrite,
		req("POST /wiki?do=search", "do=delete", asForm), req("POST /wiki?do=search", "{=&do=delete", asForm),
		req("POST /wiki?do=search", "do=delete"), req("POST /wiki?do=search", parts(`"do"`, "delete"), asParts),
		req("POST /wiki?do=search", "", "Cookie: a=1; do=delete"),
	)
}

func TestAnAllowRuleTakesOnlyOneReadingOfAField(t *testing.T) {
	set := allowing("POST https://shop.example/cart qty=1")
	expect(t, set, core.AllowWrite,
		req("POST /cart", "item=7&qty=1&tag=a&tag=b", asForm), req("POST /cart", "qty=%31", asForm+"; charset=UTF-8"),
		req("POST /cart", `{"qty": 1, "note": "a&b"}`, asJSON), req("POST /cart", `{"qty": "1"}`, "Content-Type: application/vnd.api+json"),
		req("POST /cart", parts(`"qty"`, "1", `"photo"; filename="a.png"`, "\x89PNG"), asParts), req("POST /cart?qty=1", ""),
	)
	expect(t, set, core.DenyWrite,
		req("PUT /cart", "qty=1", asForm), req("post /cart", "qty=1", asForm), req("POST /cart", "item=7", asForm), req("POST /cart", "qty=10", asForm),
		req("POST /cart", "qty=1&qty=9", asForm), req("POST /cart", "qty=9&qty=1", asForm), req("POST /cart", "qty=1&qty=1", asForm),
		req("POST /cart", "qty=1&QTY=9", asForm), req("POST /cart", "qty=1&qty[]=9", asForm), req("POST /cart", "qty=1&qty[0]=9", asForm),
		req("POST /cart", "qty=1&+qty=9", asForm), req("POST /cart", "qty=1&q%74y=9", asForm), req("POST /cart", "qty=1&qty%00x=9", asForm),
		req("POST /cart", "qty=1&a=1;qty=9", asForm), req("POST /cart", "qty=1&%u0071ty=9", asForm), req("POST /cart", "qty=1&_charset_=ibm037", asForm),
		req("POST /cart?qty=9", "qty=1", asForm), req("POST /cart?qty=1", "item=7", asForm), req("POST /cart", "qty=1", asForm, "Cookie: qty=9"),
		req("POST /cart", `{"qty":9,"x":"&qty=1&"}`, asForm), req("POST /cart", `{"qty":1,"x":"&qty=9&"}`, asJSON),
		req("POST /cart", `{"qty":1,"qty":9}`, asJSON), req("POST /cart", `{"qty":1,"Qty":9}`, asJSON), req("POST /cart", `{"qty":1,"q\u0074y":9}`, asJSON),
		req("POST /cart", `{"qty":1,"qty\ud800":9}`, asJSON), req("POST /cart", `{"qty":[1]}`, asJSON), req("POST /cart", `{"qty":1}{"qty":9}`, asJSON),
		req("POST /cart", `[{"qty":1}]`, asJSON), req("POST /cart", `{"qty":1e0}`, asJSON), req("POST /cart", "\ufeff"+`{"qty":1}`, asJSON),
		req("POST /cart", "qty=1"), req("POST /cart", "qty=1", "Content-Type: text/plain"), req("POST /cart", `{"qty":1}`, "Content-Type: text/plain"),
		req("POST /cart", "qty=1", asForm, asJSON), req("POST /cart", "qty=1", asForm, "Content_Type: application/json"),
		req("POST /cart", "qty=1", asForm+"; charset=utf-16"), req("POST /cart", "qty=1", asForm+", text/plain"), req("POST /cart", "qty=1", asForm, "Content-Encoding: gzip"),
		req("POST /cart", parts(`"qty"`, "1", `"qty"`, "9"), asParts), req("POST /cart", parts(`"qty"; filename="1"`, "9"), asParts),
		req("POST /cart", parts(`"qty"`, "1", `"x"; name="qty"`, "9"), asParts), req("POST /cart", parts(`"qty"`, "1", `"x"; name*=utf-8''qty`, "9"), asParts),
		req("POST /cart", parts(`"qty"`, "1", `"x"; filename="; name=qty"`, "9"), asParts), req("POST /cart", parts(`"qty"`, "1")+parts(`"qty"`, "9"), asParts),
		req("POST /cart", parts(`"qty"`, "1", `"x"`, "\n--B\nContent-Disposition: form-data; name=\"qty\"\n\n9"), asParts),
		req("POST /cart", parts(`"qty"`+"\r\nContent-Transfer-Encoding: base64", "1"), asParts), req("POST /cart", "qty=9&\r\n"+parts(`"qty"`, "1"), asParts),
		req("POST /cart", parts(`"qty"`, "1"), asParts+"; boundary=C"), req("POST /cart", parts(`"qty"`, "1"), `Content-Type: multipart/form-data; x="boundary=C"; boundary=B`),
		req("POST /cart", strings.Repeat("&", 1000)+"qty=1", asForm), req("POST /cart", `{"qty":1,"order":{"qty":9}}`, asJSON), req("POST /cart", "qty=1&model.qty=9", asForm),
		req("POST /cart?qty=1", "", "Upgrade: websocket"),
		req("POST /cart", "qty=1&_method=DELETE", asForm), req("POST /cart", "qty=1", asForm, "X-HTTP-Method-Override: DELETE"),
		req("POST /cart", "qty=1", asForm, "X-Original-URL: /buy"), req("POST /cart", "qty=1", asForm, "Host: shop.example:9"),
	)
}

func TestValuesKeepTheirTypeInJSON(t *testing.T) {
	set := allowing(`{"url": "/order", "fields": {"order.gift": false, "size": ["S", 2]}}`)
	expect(t, set, core.AllowWrite,
		req("POST /order", `{"order": {"gift": false}, "size": "S"}`, asJSON), req("POST /order", `{"order": {"gift": false}, "size": 2}`, asJSON),
		req("POST /order", "order.gift=false&size=2", asForm))
	expect(t, set, core.DenyWrite,
		req("POST /order", `{"order": {"gift": "false"}, "size": "S"}`, asJSON), req("POST /order", `{"order.gift": false, "size": "S"}`, asJSON),
		req("POST /order", `{"order": {"gift": false}, "order": {}, "size": "S"}`, asJSON), req("POST /order", "order.gift=false&order=x&size=S", asForm),
		req("POST /order", "order.gift=false&order_gift=true&size=S", asForm), req("POST /order", "order.gift=false&size=M", asForm))
}

func TestARuleWithNoFieldsTakesAnyBodyThatHidesNoMethod(t *testing.T) {
	set := allowing("POST /upload", "POST /notes _method=delete")
	expect(t, set, core.AllowWrite,
		req("POST /upload", "\x00\xff&=", "Content-Type: application/octet-stream"), req("POST /upload", `{"a":1}`, asForm),
		req("POST /upload", "<a/>", "Content-Type: text/xml"), req("POST /upload", "_method=POST", asForm), req("POST /notes", "_method=delete", asForm))
	expect(t, set, core.DenyWrite,
		req("POST /upload", "_method=DELETE"), req("POST /upload", `{"_method":"DELETE"}`, "Content-Type: text/json"), req("POST /upload", `{"a":NaN}`, asJSON),
		req("POST /upload", "x", "Content-Encoding: gzip"), req("POST /upload", "x", "Content-Type: multipart/mixed; boundary=B"),
		req("POST /upload", strings.Repeat("[", 100), asJSON), req("POST /upload", strings.Repeat("a=1&", decode.MaxFields)+"_method=DELETE", asForm),
		req("POST /notes", "_method=put", asForm), req("POST /notes", "_method=delete", asForm, "X-HTTP-Method: PUT"))
}

func graphQL(path, document string) sent {
	return req("POST "+path, fmt.Sprintf(`{"query": %q, "variables": {"id": 7, "query": "mutation {x}"}}`, document), asJSON)
}

func TestGraphQL(t *testing.T) {
	set := allowing("POST /graphql graphql:AddToCart", "POST /gateway graphql:query", "POST /rest/* graphql:query max:1")
	const query = `query Orders { orders(text: "mutation {") { id } } # mutation { buy }`
	persisted := fmt.Sprintf(`{"query": "{a}", "extensions": {"persistedQuery": {"sha256Hash": "%x"}}}`, sha256.Sum256([]byte("{a}")))
	for _, read := range []sent{
		graphQL("/graphql", query), graphQL("/api/v2/graphql?opname=Orders", "{ me }"), graphQL("/gateway", query),
		req("POST /graphql", `[{"query": "{a}"}, {"query": "{b}"}]`, asJSON), req("POST /graphql", "{ me }", "Content-Type: application/graphql"),
		req("POST /graphql", persisted, asJSON),
	} {
		if !set.Match(read.decode()).IsRead() {
			t.Errorf("%q is no read", read)
		}
	}
	if set.Match(graphQL("/rest/delete", query).decode()).IsRead() {
		t.Error("a URL with a star has made every page under it an endpoint")
	}
	expect(t, set, core.AllowWrite,
		graphQL("/graphql", "mutation Any { addToCart(id: 1) { id } }"), graphQL("/graphql", "mutation { __typename ...F } fragment F on M { a: addToCart ...F }"))
	expect(t, set, core.DenyWrite,
		graphQL("/graphql", "mutation AddToCart { buy }"), graphQL("/graphql", "mutation { addToCart: buy }"), graphQL("/graphql", "mutation { addToCart buy }"),
		graphQL("/graphql", "mutation { addToCart ... on M { buy } }"), graphQL("/graphql", "mutation { ...F } fragment F on M { addToCart } fragment F on M { buy }"),
		graphQL("/graphql", "query A { me } mutation B { buy }"), graphQL("/graphql", "subscription { orders }"), graphQL("/graphql", "{ me"),
		req("POST /graphql", `{"query": "{ me } #\u2028 mutation { buy }"}`, asJSON), graphQL("/gateway", "mutation { query }"),
		graphQL("/account/delete", query), graphQL("/account/delete/graphql", query), graphQL("/graphql?do=delete", query), graphQL("/graphql?query=mutation{buy}", query),
		req("POST /graphql", `[{"query": "{a}"}, {"query": "mutation {buy}"}]`, asJSON), req("POST /graphql", `{"query": "{a}", "query": "mutation {buy}"}`, asJSON),
		req("POST /graphql", `{"query": "{a}", "doc_id": "9"}`, asJSON), req("POST /graphql", strings.Replace(persisted, "{a}", "{b}", 1), asJSON),
		req("POST /graphql", "query={a}", asForm), req("POST /graphql", `{"query": "{a}"}`, "Content-Type: text/plain"), req("PUT /graphql", `{"query": "{a}"}`, asJSON),
		req("POST /graphql", `{"query": "{a}"}`, asJSON, "X-Original-URL: /buy"), graphQL("/graphql", strings.Repeat("{a", 50_000)),
	)
	expect(t, allowing("POST /graphql doc_id=9"), core.DenyWrite, req("POST /graphql", `{"doc_id": "9", "query": "mutation {buy}"}`, asJSON))
}

func TestSocketsAndStreams(t *testing.T) {
	set := allowing("wss://shop.example/live", "tcp://db.example:5432", "https://other.example:*/*")
	expect(t, set, core.AllowWrite, req("GET /live", "", "Upgrade: websocket"))
	expect(t, set, core.DenyWrite, req("POST /live", ""), req("GET /other", "", "Upgrade: websocket"), req("POST https://db.example:5432/", ""))
	for stream, want := range map[*decode.Request]core.WriteAction{
		decode.Stream("db.example", 5432, false): core.AllowWrite, decode.Stream("db.example", 5432, true): core.DenyWrite,
		decode.Stream("db.example", 22, false): core.DenyWrite, decode.Stream("other.example", 443, false): core.DenyWrite,
	} {
		if got := set.Match(stream).Verdict(nil).Action; got != want {
			t.Errorf("%s: got %s", stream.Origin(), got)
		}
	}
}
