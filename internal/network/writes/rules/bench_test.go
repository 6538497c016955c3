package rules

import (
	"fmt"
	"strings"
	"testing"
)

// BenchmarkJudge decodes, matches and suggests, for usual requests and for the largest that the limits admit.
func BenchmarkJudge(b *testing.B) {
	set := allowing("POST /cart qty=1", "POST /upload")
	var fields strings.Builder
	for i := range 49_000 {
		fmt.Fprintf(&fields, `"field%d": %[1]d, `, i)
	}
	for name, request := range map[string]sent{
		"read":          req("GET /picture?n=1&w=64", "", "Cookie: a=b"),
		"form":          req("POST /cart", "qty=1&item=7&csrf=abc", asForm),
		"graphql":       graphQL("/graphql", "query Orders($n: Int) { orders(first: $n) { id total } }"),
		"30-MiB-file":   req("POST /upload", parts(`"f"; filename="a"`, strings.Repeat("x", 30<<20)), asParts),
		"30-MiB-text":   req("POST /upload", `{"query": "`+strings.Repeat("a=b ", 30<<18)+`"}`, asJSON),
		"49000-fields":  req("POST /upload", "{"+fields.String()+`"a": 1}`, asJSON),
		"49000-repeats": req("POST /cart?"+strings.Repeat("a=1&", 60), strings.Repeat("a=1&", 49_000), asForm),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				decoded := request.decode()
				if !set.Match(decoded).IsRead() {
					Suggest(decoded)
					Narrowest(decoded)
				}
			}
		})
	}
}
