//go:build unix

package drive

import (
	"fmt"
	"html"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const (
	screenReaderOnly = "position:absolute;width:1px;height:1px;overflow:hidden;clip:rect(0,0,0,0)"
	twoColumns       = "<tr><td>a<td>b"
)

func styled(style, content string) string {
	return `<span style='` + style + `'>` + content + "</span>"
}

// readings pairs each page with its Markdown. Pages in one group read the same to a person, and no two groups do.
var readings = []struct {
	want  string
	pages []string
}{
	{"$999", []string{
		"$999", "$9<span>99</span>", "$9" + styled("display:inline-block", "99"),
		`<div style="display:flex"><div>$9</div> <div>99</div></div>`,
		`$9<sup style="vertical-align:baseline;font-size:inherit">99</sup>`,
		`<style>p::before{content:"$"}</style><p>999`,
		"$9" + styled("opacity:0;position:absolute", ".") + "99", "$9" + styled("font-size:0", ".") + "99",
		"$999" + styled(screenReaderOnly, "1"), "$999" + styled("position:absolute;left:-9999px", "1"),
		"$999" + styled("position:absolute;clip-path:inset(50%)", "1"), "$999" + styled("display:inline-block;scale:0", "1"),
		`$999<div style="height:0;overflow:hidden"><p>1</div>`, `<p style="text-indent:-9999px">1</p>$999`,
		`<form style="display:table"><input type=hidden name=role><input type=hidden name=children>$999</form>`,
		"<details><summary>$999</summary>1</details>", "<svg><defs><text>1</text></defs><text y=20>$999</text></svg>",
		`<div style="height:0;overflow:hidden">1<div style="position:fixed">$999</div></div>`,
		`<div style="margin-top:3000px;opacity:0;transition:opacity 1s">$999</div>`,
		`<div style="height:20px;overflow:auto"><p>$999<p style="height:900px"></div><script>document.querySelector("div").scrollTop=800</script>`,
	}},
	{"$9<sup>99</sup>", []string{
		"$9<sup>99</sup>", "$9<span role=superscript>99</span>", "$9<sup>9<span>9</span></sup>",
		"$9" + styled("vertical-align:super", "99"), "$9" + styled("vertical-align:top;font-size:60%", "99"),
		"$9" + styled("vertical-align:6px", "99"), "$9" + styled("position:relative;top:-.5em;font-size:75%", "99"),
		"$9" + styled("position:absolute;font-size:60%", "99"),
		"$9" + styled("display:inline-block;transform:translateY(-6px)", "99"),
		`<div style="display:flex;font-size:30px"><div>$9</div><div style="font-size:14px">99</div></div>`,
		styled(screenReaderOnly, "$9.99") + "<span aria-hidden=true>$9<sup>99</sup></span>",
		`<style>p::after{content:"99";vertical-align:super}</style><p>$9`,
		`<svg><text y=30>$9<tspan dy=-6 font-size=10>99</tspan></text></svg>`,
		"<math><mo>$</mo><msup><mn>9</mn><mn>99</mn></msup></math>",
		`<p><template shadowrootmode=open>$9<sup><slot></slot></sup></template>99</p>`,
	}},
	{"$9<sub>99</sub>", []string{
		"$9<sub>99</sub>", "$9<span role=subscript>99</span>", "$9" + styled("vertical-align:sub", "99"),
		"$9" + styled("position:relative;top:.4em;font-size:75%", "99"),
	}},
	{"$9<small>99</small>", []string{"$9<small>99</small>", "$9" + styled("font-size:60%", "99")}},
	{"$9 99", []string{
		"$9 99", "$9" + styled("margin-left:8px", "99"), styled("padding-right:8px", "$9") + "99",
		styled("display:inline-block;width:50px", "$9") + "99", styled("float:left;width:50px", "$9") + "99",
		styled("float:right", "99") + "$9", styled("font-size:60%", "$9") + "99",
		`<div style="display:flex;gap:8px"><div>$9</div><div>99</div></div>`,
		`<div style="display:flex;gap:8px;flex-direction:row-reverse"><div>99</div><div>$9</div></div>`,
		`<div style="display:flex;gap:8px"><div style="order:1">99</div><div>$9</div></div>`,
		`<div style="display:grid;grid-template-columns:1fr 1fr"><div style="grid-area:1/2">99</div><div>$9</div></div>`,
		`<div style="display:table;border-spacing:8px">` + styled("display:table-cell", "$9") + styled("display:table-cell", "99"),
		`<svg><text y=20>$9</text><text x=50 y=20>99</text></svg>`, `<svg><text y=20>$9<tspan x=50>99</tspan></text></svg>`,
	}},
	{"$9\n\n99", []string{"<p>$9<p>99", `<div style="display:flex;flex-direction:column-reverse"><div>99</div><div>$9</div></div>`}},
	{"2<sup>3<sup>4</sup></sup>", []string{"2<sup>3<sup>4</sup></sup>"}},
	{"`10<sup>3</sup>`", []string{"<code>10<sup>3</sup></code>"}},
	{`$9\<sup>99\</sup>`, []string{"$9&lt;sup>99&lt;/sup>", "$9&lt;sup>\uFDD099&lt;/sup>"}},
	{"~~$20~~ $15", []string{
		"<s>$20</s> $15", "<del>$20 </del>$15", "<strike>$20</strike> $15", "<span role=deletion>$20</span> $15",
		styled("text-decoration:line-through", "$<span>20</span>") + " $15",
		`<style>span::after{content:"";position:absolute;left:0;right:0;top:50%;border-top:1px solid}</style>` +
			styled("position:relative", "$20") + " $15",
	}},
	{`\~\~$20\~\~ $15`, []string{"~~$20~~ $15"}},
	{"$20 <ins>$15</ins>", []string{"$20 <ins>$15</ins>", "$20 <span role=insertion>$15</span>"}},
	{"-5", []string{"-5", `<style>p::before{content:"-"}</style><p>5`, `<style>p::before{content:attr(title)}</style><p title=->5`}},
	{"5 -3", []string{`<style>span::before{content:"-"}</style>5` + styled("margin-left:9px", "3")}},
	{"5\n\n-3", []string{`<style>span::before{content:"-"}</style><p style="display:grid">5<span>3</span>`}},
	{`\- 5`, []string{"- 5"}},
	{"- 5", []string{"<ul><li>5</ul>", "<div role=list><span role=listitem>5</span></div>"}},
	{"3. a\n4. b", []string{"<ol start=3><li>a<li>b</ol>", "<ol><li><li><li>a<li hidden><li>b</ol>"}},
	{"3. a\n7. b", []string{"<ol start=3><li>a<li value=7>b</ol>"}},
	{"2. a\n1. b", []string{"<ol reversed><li>a<li>b</ol>"}},
	{"- iii. a\n- iv. b", []string{"<ol type=i start=3><li>a<li>b</ol>", `<ol start=3 style="list-style:lower-roman"><li>a<li>b</ol>`}},
	{"- -1. a\n0. b", []string{"<ol start=-1><li>a<li>b</ol>"}},
	{"1. a\n\n   - b\n2. c", []string{"<ol><li>a<ul><li>b</ul><li>c</ol>"}},
	{"§5 a\n\n§6 b", []string{`<style>body{counter-reset:n 4} p::before{counter-increment:n;content:"§" counter(n) " "}</style><p>a<p>b`}},
	{"5 MW", []string{"5 MW", styled("text-transform:uppercase", "5 mW"), styled("text-transform:capitalize", "5 mW")}},
	{"321", []string{"<bdo dir=rtl>123</bdo>"}},
	{"[x] Gift", []string{
		"<input type=checkbox checked>Gift", "<input type=radio checked> Gift", "<span role=switch aria-checked=true>Gift</span>",
		"<label><input type=checkbox checked hidden>Gift</label>", `<label><input type=checkbox checked style="opacity:0">Gift</label>`,
		"<button aria-pressed=true>Gift</button>",
	}},
	{"[ ] Gift", []string{"<input type=checkbox>Gift", "<span role=checkbox aria-checked=false>Gift</span>"}},
	{"[-] Gift", []string{"<span role=checkbox aria-checked=mixed>Gift</span>"}},
	{`\[x] Gift`, []string{"[x] Gift"}},
	{"1 <field>2</field>", []string{
		"1<input value=2>", "1<select><option>1<option selected>2</select>", "1<textarea>2</textarea>",
		"1<span role=slider aria-valuenow=2></span>",
	}},
	{"<field>•••</field>", []string{"<input type=password value=hush>", "<input autocomplete=current-password value=hush>"}},
	{"<field>3 of 10</field>", []string{
		"<progress value=3 max=10></progress>", "<meter value=3 max=10></meter>",
		"<div role=progressbar aria-valuenow=3 aria-valuemax=10></div>",
	}},
	{"| a | b |\n|---|---|\n| 1 |  |", []string{
		"<table>" + twoColumns + "<tr><td>1<td></table>", "<table>" + twoColumns + "<tr><th>1<td></table>",
		"<table><tfoot><tr><td>1<td><tbody>" + twoColumns + "</table>",
		`<div role=table><div><div role=row><span role=cell>a</span><span role=cell>b</span></div></div>` +
			`<div role=row><span role=cell>1</span><span role=cell></span></div></div>`,
		`<style>body>div{display:table} p{display:table-row} span{display:table-cell}</style>` +
			`<div><p><span>a</span><span>b</span><p><span>1</span><span></span></div>`,
	}},
	{"| a | b |\n|---|---|\n| 1 | << |", []string{"<table>" + twoColumns + "<tr><td colspan=2>1</table>"}},
	{"| a | b |\n|---|---|\n| 1 | ^^ |", []string{
		"<table><tr><td>a<td rowspan=2>b<tr><td>1</table>", "<table><tr><td>a<td rowspan=0>b<tr><td>1</table>",
	}},
	{"| a | b |\n|---|---|\n| 1 | \\^^ |", []string{"<table>" + twoColumns + "<tr><td>1<td>^^</table>"}},
	{"| ~~a~~ | ~~b~~ |\n|---|---|", []string{`<table><tr style="text-decoration:line-through"><td>a<td>b</table>`}},
	{"a\n\nnote", []string{"<div role=table><div role=row><span role=cell>a</span></div><p>note</div>"}},
	{"1(1/2)", []string{
		"<math><mn>1</mn><mfrac><mn>1</mn><mn>2</mn></mfrac></math>",
		styled(screenReaderOnly, "<math><mn>1</mn><mfrac><mn>1</mn><mn>2</mn></mfrac></math>") + "<span aria-hidden=true>121</span>",
	}},
	{"√(x+1)", []string{"<math><msqrt><mi>x</mi><mo>+</mo><mn>1</mn></msqrt></math>"}},
	{"漢(kan)字", []string{"<ruby>漢<rp>(</rp><rt>kan</rt><rp>)</rp></ruby>字"}},
	{"[Cart](https://a.test/)", []string{
		"<a href=https://a.test/><svg width=9 height=9></svg>" + styled(screenReaderOnly, "Cart") + "</a>",
		"<a href=https://a.test/ aria-label=Cart><svg width=9 height=9></svg></a>",
	}},
	// Prose stays clean.
	{"un**believ**able - about ~5 (`x`).", []string{`un<b>believ</b>able - about ~5 (<code style="padding:0 .4em">x</code>).`}},
	{"```\nrun()\nCopy\n```", []string{`<pre><input type=checkbox>run()<button style="position:absolute">Copy</button></pre>`}},
	{"a\n\n* * *\n\nb", []string{`a<hr style="height:1px;border:0">b`}},
	{"The end", []string{
		styled("float:left;font-size:300%", "T") + "he end", "T" + styled("font-size:80%", "he") + " end",
		`T<mark style="padding:.2em">h</mark>e end`, `<p style="width:1px"><span>The</span> <span>end</span>`,
		`<style>p::before{content:"\e001"} p::after{content:".";visibility:hidden}</style><p>The end`,
	}},
}

// snapshots pairs pages with their accessibility snapshot, without its refs.
var snapshots = map[string][]string{
	`- heading "$999" [level=1]`: {"<h1>$999", "<h1>$9<b>99</b>"},
	`- heading "$9 99" [level=1]`: {
		"<h1>$9" + styled("margin-left:9px", "99"),
		`<h1 style="display:flex;gap:9px;flex-direction:row-reverse"><span>99</span><span>$9</span>`,
	},
	"- heading \"$9 99\" [level=1]\n  - text \"$9\"\n  - text \"99\" [superscript]": {
		"<h1>$9<sup>99</sup>", "<h1>$9" + styled("vertical-align:top;font-size:50%", "99"),
	},
	"- text \"10\"\n- text \"3\" [subscript]":                {"<p>10<sub>3</sub>"},
	"- text \"$20\" [struck]\n- text \"$15\"":                {"<s>$20</s> $15", styled("text-decoration:line-through", "$20") + " $15"},
	"- text \"$15\"\n- text \"1\" [unseen]":                  {"$15" + styled("opacity:0", "1"), "$15" + styled(screenReaderOnly, "1")},
	`- text "` + strings.Repeat("w", 3000) + `" [struck]`:    {"<del>" + strings.Repeat("w", 3000)},
	`- text "unbelievable"`:                                  {"<p>un<b>believ</b>able"},
	"- list\n  - listitem \"iv. a\"":                         {"<ol type=i start=4><li>a</ol>"},
	"- list\n  - listitem \"a\"":                             {"<ul><li>a</ul>"},
	"- table\n  - row\n    - columnheader \"a\" [colspan=2]": {"<table role=table><tr><th colspan=2>a</table>"},
}

func TestReading(t *testing.T) {
	in := startTab(t)
	t.Run("Markdown", func(t *testing.T) {
		for _, group := range readings {
			for _, page := range group.pages {
				show(t, in, page)
				if got := readWith(t, in, readMarkdown); got != group.want {
					t.Errorf("%s\n got %q\nwant %q", page, got, group.want)
				}
			}
		}
	})
	t.Run("snapshot", func(t *testing.T) {
		for want, pages := range snapshots {
			for _, page := range pages {
				show(t, in, page)
				if got := strings.TrimSpace(readWith(t, in, readSnapshot)); got != want {
					t.Errorf("%s\n got %q\nwant %q", page, got, want)
				}
			}
		}
	})
	t.Run("any mix of styles", func(t *testing.T) {
		rapid.Check(t, func(t *rapid.T) {
			page, want := drawLine(t)
			show(t, in, page)
			if got := readWith(t, in, readMarkdown); got != want {
				t.Fatalf("%s\n got %q\nwant %q", page, got, want)
			}
		})
	})
}

// drawLine makes a line of numbers with one of the meanings below between them, each written in any of its ways.
// The Markdown must depend on the meanings alone.
func drawLine(t *rapid.T) (page, want string) {
	meanings := []struct {
		markdown string
		ways     []string
	}{
		{"#", []string{"#", "<span>#</span>", styled("display:inline-block", "#"), styled("color:red", "#")}},
		{"", []string{"<span hidden>#</span>", styled(screenReaderOnly, "#"), styled("font-size:0", "#")}},
		{" # ", []string{" # ", styled("margin:0 9px", "#"), styled("display:inline-flex;padding:0 9px", "#")}},
		{"<sup>#</sup>", []string{"<sup>#</sup>", "<span role=superscript>#</span>", styled("position:relative;top:-6px", "#")}},
		{"<sub>#</sub>", []string{"<sub>#</sub>", styled("vertical-align:sub", "#"), styled("vertical-align:-5px", "#")}},
		{"~~#~~", []string{"<s>#</s>", "<span role=deletion>#</span>", styled("text-decoration:line-through", "#")}},
		{`\~\~#\~\~`, []string{"~~#~~"}},
		{`\<sup>#\</sup>`, []string{html.EscapeString("<sup>#</sup>")}},
	}
	number := func() string { return fmt.Sprint(rapid.IntRange(0, 999).Draw(t, "number")) }
	page = number()
	want = page
	for range rapid.IntRange(1, 5).Draw(t, "parts") {
		meaning := rapid.SampledFrom(meanings).Draw(t, "meaning")
		inside, after := number(), number()
		page += strings.Replace(rapid.SampledFrom(meaning.ways).Draw(t, "way"), "#", inside, 1) + after
		want += strings.Replace(meaning.markdown, "#", inside, 1) + after
	}
	return page, want
}
