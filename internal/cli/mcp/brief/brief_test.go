package brief

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
)

func TestCompact(t *testing.T) {
	snapshot := `    - cell "of an earlier part"
- link "Home" [ref=e1] href="https://a.test/"
  - image "Home"
- list
  - listitem
    - link "Other" [ref=e2] href="https://a.test.example/x"
  - listitem
    - link "Odd" [ref=e3] href="https://a.test//b.test/"
    - text " href=\"https://a.test/"
- separator
- heading "Tools" [level=3]
  - text "Tools" [unseen]
- list
  - listitem
    - link "Help" [ref=e5]
- row
  - cell
    - link "Order" [ref=e4] href="https://a.test/o?n=1"
  - cell "a \" | \" b"
  - cell "c"
  - cell
  - cell "d" [colspan=2]
  - cell "e"
`
	want := `    - cell "of an earlier part"
- link "Home" [ref=e1] href="/"
- list
  - link "Other" [ref=e2] href="https://a.test.example/x"
  - listitem
    - link "Odd" [ref=e3] href="https://a.test//b.test/"
    - text " href=\"https://a.test/"
- heading "Tools" [unseen] [level=3]
- link "Help" [ref=e5]
- row
  - link "Order" [ref=e4] href="/o?n=1"
  - cell "a \" | \" b" | "c"
  - cell
  - cell "d" [colspan=2]
  - cell "e"
`
	if got := Compact(snapshot, "https://a.test/orders"); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestWithoutAddresses(t *testing.T) {
	const needed = `- link "Edit" [ref=e1] href="/edit/1"
- link "Edit" [ref=e2] href="/edit/2"
- link [ref=e3] href="/cart"
- link "\ue001" [ref=e4] href="/menu"
- link "Write" [ref=e5] href="mailto:ann@a.test"
`
	got := WithoutAddresses(needed + `- link "Home" [ref=e6] href="/"
  - link "Home" [ref=e7] [focused] href="/"
- link "a] href=\"/x\"" [ref=e8] href="https://a.test@b.test/x"
`)
	want := needed + `- link "Home" [ref=e6]
  - link "Home" [ref=e7] [focused]
- link "a] href=\"/x\"" [ref=e8] host="b.test"
`
	if got != want {
		t.Errorf("got:\n%s", got)
	}
}

// drawSnapshot makes lines at any depths, each with a word or a ref of its own.
func drawSnapshot(t *rapid.T) []string {
	forms := []string{"- cell\n", "- listitem\n", "- row\n", "- list\n", "- cell \"w%d\"\n", "- link \"w\" [ref=e%d]\n"}
	var lines []string
	for i := range rapid.IntRange(0, 30).Draw(t, "lines") {
		text := strings.Replace(rapid.SampledFrom(forms).Draw(t, "form"), "%d", fmt.Sprint(i), 1)
		lines = append(lines, strings.Repeat(indentUnit, rapid.IntRange(0, 3).Draw(t, "depth"))+text)
	}
	return lines
}

var wordsAndRefs = regexp.MustCompile(`"w\d+"|\[ref=e\d+]`)

func TestCompactKeepsEveryWordAndRefInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		snapshot := strings.Join(drawSnapshot(t), "")
		got := Compact(snapshot, "")
		if !slices.Equal(wordsAndRefs.FindAllString(got, -1), wordsAndRefs.FindAllString(snapshot, -1)) {
			t.Fatalf("%s\nbecame:\n%s", snapshot, got)
		}
	})
}

func TestChangesAccountForEveryLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before, after := drawSnapshot(t), drawSnapshot(t)
		known := slices.Clone(before)
		for text := range strings.Lines(Changes(strings.Join(before, ""), strings.Join(after, ""), false)) {
			if added, ok := strings.CutPrefix(text, "+ "); ok {
				known = append(known, added)
			} else if gone, ok := strings.CutPrefix(text, "x "); ok {
				at := slices.Index(known, gone)
				known = slices.Delete(known, at, at+1)
			}
		}
		if !slices.Equal(slices.Sorted(slices.Values(known)), slices.Sorted(slices.Values(after))) {
			t.Fatalf("the changes lead to %q, want %q", known, after)
		}
	})
}

func TestChanges(t *testing.T) {
	const before = "- table\n  - row\n    - cell \"7\"\n    - cell \"a\"\n    - cell \"b\"\n    - cell \"open\"\n- text \"end\"\n"
	paid := strings.Replace(before, "open", "paid", 1)
	shorter := strings.TrimSuffix(before, "- text \"end\"\n")
	for _, c := range []struct {
		after string
		isCut bool
		want  string
	}{
		{before, false, ""},
		{paid, true, "    - row\n      - cell \"7\"\n…\n      - cell \"b\"\nx     - cell \"open\"\n+     - cell \"paid\"\n"},
		{shorter, false, "      - cell \"open\"\nx - text \"end\"\n"},
		{shorter, true, "      - cell \"open\"\n? - text \"end\"\n"},
		{"- table\n- alert\n", true, "  - table\n?   - row\n+ - alert\n"},
	} {
		if got := Changes(before, c.after, c.isCut); got != c.want {
			t.Errorf("to %q, cut %t:\n%s", c.after, c.isCut, got)
		}
	}
}
