package decode

import (
	"encoding/json"
	"fmt"
	"mime/multipart"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
)

func bodyOf(contentType, text string) Body {
	return parseBody(http.Header{"Content-Type": {contentType}}, []byte(text))
}

func valuesOf(fields []Field) url.Values {
	values := url.Values{}
	for _, field := range fields {
		if field.Kind != File {
			values.Add(field.Name.Text, field.Value)
		}
	}
	return values
}

func TestWhatAClientEncodesIsDecodedAsItWas(t *testing.T) {
	names := rapid.StringMatching(`[a-zé][a-z0-9é_.\[\] -]{0,8}`)
	rapid.Check(t, func(t *rapid.T) {
		values := url.Values(rapid.MapOfN(names, rapid.SliceOfN(rapid.String(), 1, 2), 1, 4).Draw(t, "values"))
		var parts strings.Builder
		writer := multipart.NewWriter(&parts)
		for name, list := range values {
			for _, value := range list {
				_ = writer.WriteField(name, value) // a builder takes everything
			}
		}
		_ = writer.Close() // as above
		for _, body := range []Body{bodyOf(formType, values.Encode()), bodyOf(writer.FormDataContentType(), parts.String())} {
			if body.Kind != Decoded || !reflect.DeepEqual(valuesOf(body.Fields), values) {
				t.Fatalf("%q was read as %v (%s)", body.Text, valuesOf(body.Fields), body.Doubt)
			}
		}
	})
}

func TestSecretsAreMasked(t *testing.T) {
	for pair, want := range map[[2]string]string{
		{"user[Password]", "hunter2"}: Masked, {"csrfmiddlewaretoken", "abc"}: Masked, {"card.cvv", "123"}: Masked, {"x", "eyJhbGc.eyJzdWI.c2ln"}: Masked,
		{"number", "4242 4242 4242 4242"}: Masked + "4242", {"order", "4242424242424241"}: "4242424242424241",
		{"passenger", "Ann"}: "Ann", {"shipping", "fast"}: "fast", {"author", "Ann"}: "Ann", {"token.amount", "9"}: "9",
	} {
		if got := (Field{Name: NameOf(pair[0]), Value: pair[1]}).Shown(); got != want {
			t.Errorf("%s is shown as %q", pair, got)
		}
	}
}

func FuzzForm(f *testing.F) {
	for _, seed := range []string{"a=1&b=%C3%A9+x&a", "a=1;b=2", "%u0061=%zz", `{"a":1}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if body := bodyOf(formType, text); body.Kind == Decoded && len(body.Fields) < 10_000 {
			if values, err := url.ParseQuery(text); err != nil || !reflect.DeepEqual(valuesOf(body.Fields), values) {
				t.Errorf("got %v, and net/url has %v (%v)", valuesOf(body.Fields), values, err)
			}
		}
	})
}

func FuzzJSON(f *testing.F) {
	for _, seed := range []string{`{"a": [1, {"b.c": null}, []], "d": "\ud800"}`, `{"a":1,"A":2}`, `[1]]`, `"x"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		body := bodyOf(jsonType, text)
		if body.Kind != Decoded {
			return
		}
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		var want any
		if err := decoder.Decode(&want); err != nil || !json.Valid([]byte(text)) || !reflect.DeepEqual(body.JSON, want) {
			t.Errorf("got %v, and encoding/json has %v (%v)", body.JSON, want, err)
		}
		if names := valuesOf(body.Fields); len(names) != len(body.Fields) {
			t.Errorf("two values have one name: %v", names)
		}
	})
}

// FuzzMultipart compares with a parser as lenient as PHP's, which finds a part wherever the delimiter stands.
func FuzzMultipart(f *testing.F) {
	f.Add("--B\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\n1\r\n--B\r\nContent-Disposition: form-data; name=\"f\"; filename=\"x\"\r\nContent-Type: text/plain\r\n\r\n2\r\n--B--\r\n")
	f.Add("--B--")
	f.Fuzz(func(t *testing.T, text string) {
		body := bodyOf(multipartType+"; boundary=B", text)
		if body.Kind != Decoded {
			return
		}
		pieces := strings.Split(text, "--B")
		if len(pieces) != len(body.Fields)+2 {
			t.Fatalf("%d fields were found in %d pieces", len(body.Fields), len(pieces))
		}
		for i, field := range body.Fields {
			head, content, _ := strings.Cut(pieces[i+1], "\r\n\r\n")
			hasValue := content == field.Value+"\r\n" || (field.Kind == File && len(content) == field.Bytes+2)
			if !strings.Contains(head, fmt.Sprintf(`; name="%s"`, field.Name.Text)) || !hasValue {
				t.Errorf("%q was read as %+v", pieces[i+1], field)
			}
		}
	})
}

func FuzzGraphQL(f *testing.F) {
	f.Add(`query A($a: [Int!] = [1]) @x { b: c(d: """e""") { ...F } } fragment F on T { g }`)
	f.Add("mutation { ... on M { buy } } # c")
	f.Fuzz(func(t *testing.T, text string) {
		alone := GraphQL{Exact: true}
		alone.addDocument(text)
		if alone.IsQuery() && len(alone.Mutations) > 0 {
			t.Errorf("a query has the mutations %v", alone.Mutations)
		}
		// Whatever comes first, a mutation on a line of its own is either seen, or makes the request no query.
		followed := GraphQL{Exact: true}
		followed.addDocument(text + "\nmutation { buy }")
		if alone.IsQuery() && followed.IsQuery() {
			t.Error("it hides the mutation that follows it")
		}
	})
}

func TestSmallJSONCannotBecomeLargeFields(t *testing.T) {
	deep := strings.Repeat(`{"":`, 60) + "1" + strings.Repeat("}", 60)
	for _, text := range []string{
		`{"` + strings.Repeat("k", 1<<20) + `":[[[[1]]]]}`,
		"[" + strings.Repeat(deep+",", 1000) + "1]",
		`{"` + strings.Repeat("k", 4000) + `":[` + strings.Repeat("1,", 2000) + "1]}",
	} {
		if body := bodyOf(jsonType, text); body.Kind != Unreadable {
			t.Errorf("%.20s... was decoded into %d fields and %d containers", text, len(body.Fields), body.containers)
		}
	}
}
