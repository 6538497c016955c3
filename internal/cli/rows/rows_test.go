package rows

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

func describe(text string, opts Options) string {
	found, err := Read(strings.NewReader(text), opts)
	if err != nil {
		return "error: " + err.Error()
	}
	var parts []string
	for _, row := range found {
		parts = append(parts, fmt.Sprintf("%d:%s", row.Line, row.Text))
	}
	return strings.Join(parts, " ")
}

func utf16(text string, order unicode.Endianness) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text) // any text has a UTF-16 form
	return encoded
}

type example struct {
	format     Format
	text, want string
}

var accepted = []example{
	{CSV, "name;price\r\nGr\xf6\xdfe;5 \x80\r\n", `2:{"name":"Größe","price":"5 €"}`},
	{"", "a b\n\n  007 \r\nc", "1:a b 3:007 4:c"},
	{"", "\ufeffa\r\ufeffb\r\x1a", "1:a 2:b"},
	{"", utf16("é\r\n名\r\n", unicode.LittleEndian), "1:é 2:名"},
	{"", utf16("é", unicode.BigEndian), "1:é"},
	{"", "http://a/?b,c\nhttp://a/?d,e", "1:http://a/?b,c 2:http://a/?d,e"},
	{Lines, "[a],b\nc,d", "1:[a],b 2:c,d"},
	{CSV, "id,n\n007,12345678901234567890\n\n,\n1.50,<&>\n", `2:{"id":"007","n":"12345678901234567890"} 5:{"id":"1.50","n":"<&>"}`},
	{CSV, "a;b, c\r\n1,5;\"x\r\n\"\"y\"\r\n2; z\r\n", `2:{"a":"1,5","b, c":"x\n\"y"} 4:{"a":"2","b, c":" z"}`},
	{CSV, "sep=;\na,b;c\n1,2;3", `3:{"a,b":"1,2","c":"3"}`},
	{CSV, "a, b\n1, \"x, y\"", `2:{"a":"1","b":"x, y"}`},
	{CSV, ",,\na,b,,\n1,2,,\n3,4", `3:{"a":"1","b":"2"} 4:{"a":"3","b":"4"}`},
	{CSV, ",a\n0,x", `2:{"_index":"0","a":"x"}`},
	{CSV, "url\nhttp://a\n", `2:{"url":"http://a"}`},
	{CSV, utf16("a\tb\n1\t2", unicode.LittleEndian), `2:{"a":"1","b":"2"}`},
	{TSV, "a,b\tc\n\t1,2", `2:{"a,b":"","c":"1,2"}`},
	{JSON, "[\n {\"n\": 12345678901234567890, \"f\": 1.50},\n\n \"é\\n\"\n ,[1, 2]\n]\n", "2:{\"n\":12345678901234567890,\"f\":1.50} 4:é\n 5:[1,2]"},
	{JSON, "{\n\"a\": 1\n}\n{}", `1:{"a":1} 4:{}`},
	{TSV, "a;b\n1;2", `2:{"a":"1","b":"2"}`},
	{TSV, "a\n1,2", `2:{"a":"1,2"}`},
	{JSONLines, "[{},{}]", "1:{} 1:{}"},
	{JSONLines, "[1,2]", "1:[1,2]"},
	{"", "[1]\r\n\r\n[2]", "1:[1] 3:[2]"},
}

var refused = []example{
	{"", " \n", "no rows"},
	{CSV, "a,b\n", "no rows"},
	{JSON, "[]", "no rows"},
	{"", "a,b\n1,2", "--format csv"},
	{"", "[INFO] x", "--format lines"},
	{"", "a\nb\x00", "line 2: this is not text"},
	{"", "é\ncaf\xe9", "line 2: this is not UTF-8"},
	{"", "caf\xe9\né", "line 1: this is not UTF-8"},
	{"", "fruit\n\xff\xe1\xeb\xee\xea\xee", "line 2: this is not UTF-8"},
	{"", "\ufeffa\ncaf\xe9", "line 2: this is not UTF-8"},
	{CSV, "PK\x03\x04", "save the sheet as CSV"},
	{CSV, "a,b\n\"1\n1\",2\n3\n", "line 4: this row has 1 of the 2"},
	{CSV, "a,b\n1,2,3", "line 2: field 3 has no name"},
	{CSV, "a,b\n1,2\n3,\"4\n5,6\n", "line 3: a quote"},
	{CSV, "a,b;c\n1,2;3", "--delimiter"},
	{CSV, "http://a\nhttp://b", "line 1: this looks like data"},
	{CSV, "Order no,order-no\n1,2", "line 1: the names"},
	{JSON, "[\n1,\n{\"a\":},\n3]", "line 3: the JSON that starts here"},
	{JSON, "[1,\n2", "line 2: the JSON stops"},
	{JSON, "[1\n2]", "line 2: "},
	{JSON, "[1,]", "line 1: "},
	{JSONLines, "{}\n{\"a\":1\n{}", "line 2: "},
	{JSONLines, "{}\n}", "line 2: "},
	{JSONLines, `{"a":"\u0000"}`, "NUL"},
	{JSONLines, `"\u0000"`, "NUL"},
}

func TestInputsAsPeopleSaveThem(t *testing.T) {
	for _, c := range accepted {
		if got := describe(c.text, Options{Format: c.format}); got != c.want {
			t.Errorf("%q: got %q, want %q", c.text, got, c.want)
		}
	}
}

func TestMistakesAndLimitsAreNamed(t *testing.T) {
	for _, c := range append([]example{
		{"", strings.Repeat("\n", MaxBytes+1), "over 16 MiB"},
		{"", strings.Repeat("a\n", MaxRows+1), "line 10001: there are more than 10000 rows"},
		{"", "a\n" + strings.Repeat("a", MaxRowBytes+1), "line 2: this row is over 32 KiB"},
		{CSV, strings.Repeat("a,", MaxFields+1), "more than 200 fields"},
		{JSON, strings.Repeat("[", 100_000), "depth"},
	}, refused...) {
		if got := describe(c.text, Options{Format: c.format}); !strings.HasPrefix(got, "error: ") || !strings.Contains(got, c.want) {
			t.Errorf("%.80q: got %.200q, want an error with %q", c.text, got, c.want)
		}
	}
}

func TestFieldsAndTheirVariables(t *testing.T) {
	found, err := Read(strings.NewReader("{\"Order no.\":1e3,\"gr\xf6\xdfe\":\"a\\tb\",\"_id\":null,\"#\":{\"a\": true}}"), Options{})
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, field := range found[0].Fields {
		got[field.Variable()] = field.Value
	}
	if want := map[string]string{"ORDER_NO": "1e3", "GRÖßE": "a\tb", "_ID": "", "": `{"a":true}`}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAWrittenTableIsReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"0", "a", "é", " ", ",", ";", "\t", "|", `"`, "\n", "'", `\`}
	for range 500 {
		var text strings.Builder
		writer := csv.NewWriter(&text)
		writer.Comma, writer.UseCRLF = delimiters[random.IntN(len(delimiters))], random.IntN(2) == 0
		records := [][]string{{"id", "a", "b"}}
		for i := range 1 + random.IntN(30) {
			record := []string{fmt.Sprintf("%03d", i), "", ""}
			for range random.IntN(8) {
				record[1+random.IntN(2)] += pieces[random.IntN(len(pieces))]
			}
			records = append(records, record)
		}
		if err := writer.WriteAll(records); err != nil {
			t.Fatal(err)
		}
		found, err := Read(strings.NewReader(text.String()), Options{Format: CSV})
		if err != nil || len(found) != len(records)-1 {
			t.Fatalf("%q: %d rows, %v", &text, len(found), err)
		}
		for i, row := range found {
			var got map[string]string
			want := map[string]string{"id": records[i+1][0], "a": records[i+1][1], "b": records[i+1][2]}
			if err := json.Unmarshal([]byte(row.Text), &got); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%q: got %s, want %q", &text, row.Text, want)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range append(accepted, refused...) {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, opts := range []Options{
			{}, {Format: Lines}, {Format: CSV}, {Format: TSV}, {Format: JSON}, {Format: JSONLines},
			{Header: HasHeader}, {Header: NoHeader, Totals: SkipTotals},
		} {
			format := opts.Format
			found, err := Read(strings.NewReader(text), opts)
			if (err == nil) == (len(found) == 0) {
				t.Fatalf("%s: %d rows, and %v", format, len(found), err)
			}
			line := 1
			for _, row := range found {
				all := fmt.Sprint(row)
				if row.Line < line || !utf8.ValidString(all) || strings.ContainsRune(all, 0) || (len(row.Fields) > 1 && !json.Valid([]byte(row.Text))) {
					t.Fatalf("%s: %#v", format, row)
				}
				line = row.Line
			}
		}
	})
}
