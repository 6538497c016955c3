package rows

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/japanese"
	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
)

// expectTables takes, for each table, its rows or a part of the error.
func expectTables(t *testing.T, opts Options, cases map[string]string) {
	t.Helper()
	opts.Format = CSV
	for text, want := range cases {
		got := describe(text, opts)
		part, wantsError := strings.CutPrefix(want, "error: ")
		isThatError := wantsError && strings.HasPrefix(got, "error: ") && strings.Contains(got, part)
		if got != want && !isThatError {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestAFirstRowOfDataIsNotTakenForAHeader(t *testing.T) {
	column := rapid.SampledFrom([]string{
		`\d{1,6}`, `-?\d{1,3}\.\d\d`, `[a-z]{3,6}@[a-z]{3}\.test`, `https://[a-z]{4}\.test/[a-z]{0,4}`, `[a-z]{4}\.com`,
		`20\d\d-0\d-1\d`, `\d (Jan|May) 20\d\d`, `(INV|order)-\d{1,4}`, `[0-9a-f]{8}`, `[A-Z0-9]{10}`, `\+1 \d{3} \d{4}`,
		`(Ann|Bob|Cy) (Lee|Kim)`, `apple|pear|fig`, `Paris|Mexico City|Rome`,
	})
	rapid.Check(t, func(t *rapid.T) {
		patterns := rapid.SliceOfN(column, 1, 4).Draw(t, "columns")
		lines := make([]string, rapid.IntRange(1, 5).Draw(t, "rows"))
		for i := range lines {
			var cells []string
			for _, pattern := range patterns {
				cells = append(cells, rapid.StringMatching(pattern).Draw(t, "cell"))
			}
			lines[i] = strings.Join(cells, ",")
		}
		text := strings.Join(lines, "\n")
		if got := describe(text, Options{Format: CSV}); !strings.HasPrefix(got, "error: ") || !strings.Contains(got, "header") {
			t.Fatalf("%q gave %s", text, got)
		}
		if found, err := Read(strings.NewReader(text), Options{Header: NoHeader}); len(found) != len(lines) {
			t.Fatalf("%q with no header gave %v, %v", text, found, err)
		}
	})
}

func TestHeaders(t *testing.T) {
	expectTables(t, Options{}, map[string]string{
		"1001\n1002\n1003":        "error: line 1: this looks like data",
		"alice\nbob":              "error: line 1: this could be a header or a task",
		"N/A\n1\n2":               "error: line 1: this could be",
		"Search terms\nred shoes": `2:{"Search terms":"red shoes"}`,
		"Kundennummer\n17":        `2:{"Kundennummer":"17"}`,
		"admin\nuser1\nuser2":     "error: line 1: this could be",
		"company\nAcme\n3M":       `2:{"company":"Acme"} 3:{"company":"3M"}`,
		"fruit\nApple":            `2:{"fruit":"Apple"}`,
		"role\nuser\nadmin":       `2:{"role":"user"} 3:{"role":"admin"}`,
		"id\n1\nid\n2":            `2:{"id":"1"} 4:{"id":"2"}`,
	})
	expectTables(t, Options{Header: HasHeader}, map[string]string{"2024\n7": `2:{"2024":"7"}`})
	expectTables(t, Options{UsedNames: []string{"Fruit"}}, map[string]string{"fruit\nfig": `2:{"fruit":"fig"}`})
	expectTables(t, Options{Header: NoHeader}, map[string]string{
		"1001\n1002\n1003": "1:1001 2:1002 3:1003",
		"a,\nb,c":          `1:{"1":"a","2":""} 2:{"1":"b","2":"c"}`,
	})
	if got := describe("url\nhttps://a.test", Options{}); !strings.Contains(got, "looks like a header") {
		t.Errorf("lines with a header gave %s", got)
	}
}

func TestASkippedLineIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"id,url\n1,a":         "",
		"Ann,pending\nBob,12": "line 1 is taken for the header; give --no-header if it is a task",
		"Report\nid,url\n1,a": "line 2 is the header, and the title above it is skipped",
	} {
		warned := ""
		describe(text, Options{Format: CSV, Warn: func(message string) { warned += message }})
		if warned != want {
			t.Errorf("%q: warned %q, want %q", text, warned, want)
		}
	}
}

func TestATitleIsSkippedOrNamed(t *testing.T) {
	expectTables(t, Options{}, map[string]string{
		"Orders,,\na,b,c\n1,2,3":                             `3:{"a":"1","b":"2","c":"3"}`,
		"Orders, May 2030\n\nid;name\n1;x":                   `4:{"id":"1","name":"x"}`,
		"Orders\n\nid\n1001\n1002":                           "error: line 1 may be a title",
		"Customers\nname\nAnn":                               "error: line 1 may be a title",
		"Orders\nid\nINV-1":                                  "error: line 1 may be a title",
		"Report,May\nid,name\n1,x":                           "error: line 1 may be a title",
		"From,2030-01-01\nTo,2030-02-01\nid,name,url\n1,x,y": "error: line 1 may be a title",
		"id,weight\n,kg\n1,5":                                "error: row of units",
		"id,price\n,$\n1,5":                                  "error: row of units",
		"```csv\nid\n1\n```\n":                               `3:{"id":"1"}`,
		"name\nLee, Ann\nKim, Bob":                           "error: quote a value",
	})
}

func TestATotalsRowIsRefusedByDefault(t *testing.T) {
	const table, rows = "id,n\na,2\nb,3\n", `2:{"id":"a","n":"2"} 3:{"id":"b","n":"3"}`
	for _, total := range []string{"Total:,5", "Summe,5", "Total (2 rows),", ",5", "(2 rows)"} {
		expectTables(t, Options{}, map[string]string{table + total: "error: line 4: this row looks like a total"})
		expectTables(t, Options{Totals: SkipTotals}, map[string]string{table + total: rows})
	}
	expectTables(t, Options{}, map[string]string{
		table + "Subtotal,5\nc,1":          "error: line 4: this row looks like a total",
		"id,n\n1,2\n2,3\nExported by Ann,": "error: line 4: this row looks like a total or a note",
		"id,name\n1,Shell\n2,Total":        `2:{"id":"1","name":"Shell"} 3:{"id":"2","name":"Total"}`,
	})
	expectTables(t, Options{Totals: RunTotals}, map[string]string{table + "Total,5": rows + ` 4:{"id":"Total","n":"5"}`})
}

func TestANamedEncoding(t *testing.T) {
	expectTables(t, Options{Encoding: japanese.ShiftJIS}, map[string]string{
		"name\n\x93\x8c\x8b\x9e": `2:{"name":"東京"}`,
		"\ufeffname\n東京":         `2:{"name":"東京"}`,
		"name\n\x93":             "error: line 2: this is not in the encoding",
	})
}
