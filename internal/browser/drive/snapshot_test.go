//go:build unix

package drive

import (
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"cubby/e2e/fixture/chromium"
	"cubby/internal/guest/proto/devtools"
)

// pageParts has a piece of each kind that a snapshot treats in its own way.
var pageParts = []string{
	`<h2>Price: <s>$20</s> $9<sup>99</sup></h2>`,
	`<p>un<b>believ</b>able <a href="https://a.test/">and <i>more</i></a></p>`,
	`<p style="display:flex;gap:9px;flex-direction:row-reverse"><span>99</span><span>$9</span></p>`,
	`<table role=table><tr><th colspan=2>Both<tr><td>a<td><button>Buy</button></table>`,
	`<ol><li>One<li><a href="#two">Two</a></ol>`,
	`<form><label>Name <input value=Ann></label><label>Note <textarea></textarea></label><select><option>S<option>M</select></form>`,
	`<div><label style="display:block"><b>Your</b> age <input></label><label>Off <input disabled> still</label></div>`,
	`<div onclick="">Listens <span>inside</span></div>`,
	`<div><span onmousedown="">Down</span> <span onmouseover="">Over</span> <span role=none onmouseup="">Up</span></div>`,
	`<div style="cursor:pointer">Hand <span style="cursor:auto">none</span><img alt=Logo></div>`,
	`<div><div onclick="" style="width:9px;height:9px"></div><span style="display:contents" onclick="">Bare</span></div>`,
	`<div><style>.icon::before{content:"*";cursor:pointer}.box::after{content:"";display:block;height:9px}</style>` +
		`<i class=icon onclick=""></i><p class=box style="cursor:pointer"></p></div>`,
	`<div><template shadowrootmode=closed><p onclick="">Closed</p><p style="cursor:pointer">Hand</p></template></div>`,
	`<div><template shadowrootmode=open><s onclick=""><slot></slot></s></template>Slotted</div>`,
	`<div><a href="#x" role=note style="cursor:auto">Note</a><a>Anchor</a><canvas><p onclick="">Fallback</p></canvas></div>`,
	`<details><summary>More</summary>Hidden</details>`,
	`<div contenteditable><p>Edit</p></div>`,
	`<div aria-hidden=true><p>A long text that Markdown has, and that a snapshot has not.</p></div>`,
	`<div hidden><button>Hidden</button></div>`,
	`<div><svg><text y=20 onclick="">Drawn</text></svg><hr onclick=""></div>`,
	`<div><iframe srcdoc="<p onclick=''>Framed <s>text</s></p>"></iframe></div>`,
}

// snapshotWith takes a snapshot with a fixed plan. An empty selector stands for the whole page.
func snapshotWith(t failer, in *tab, chosen plan, selector string, maxBytes int) (string, bool) {
	t.Helper()
	read := func(_ *tab, frames []*frame, wanted extent) (string, bool, error) {
		return newSnapshot(frames, func(documentSize, int) plan { return chosen }).render(in.ctx, wanted)
	}
	return readPart(t, in, read, selector, maxBytes)
}

func readPart(t failer, in *tab, read reader, selector string, maxBytes int) (string, bool) {
	t.Helper()
	frames, err := in.frames(false)
	must(t, err)
	wanted := extent{maxBytes: maxBytes}
	if selector != "" {
		wanted.part, err = in.findSelector(frames[0], selector)
		must(t, err)
	}
	text, truncated, err := read(in, frames, wanted)
	must(t, err)
	return text, truncated
}

// showLoaded replaces the tab's document, and waits for its frames.
func showLoaded(t failer, in *tab, source string) {
	t.Helper()
	show(t, in, source)
	frames, err := in.frames(false)
	must(t, err)
	const loaded = `async () => {
	  const isLoading = (frame) => !frame.contentDocument.querySelector("p");
	  while ([...document.querySelectorAll("iframe")].some(isLoading)) await new Promise((wake) => setTimeout(wake));
	  return true;
	}`
	must(t, frames[0].run(in.ctx, loaded, new(bool)))
}

func TestAllPlansGiveTheSameSnapshot(t *testing.T) {
	in := startTab(t)
	inSteps := []plan{{allChildren, math.MaxInt}, {singleNode, math.MaxInt}}
	showLoaded(t, in, "<main>"+strings.Join(pageParts, "")+"</main>")
	selectors := []string{"", "main", "a", "i", "td", "button", "[hidden] button", "[contenteditable] p", "iframe"}
	for _, selector := range selectors {
		want, _ := snapshotWith(t, in, plan{}, selector, maxTextBytes)
		for _, chosen := range inSteps {
			if got, truncated := snapshotWith(t, in, chosen, selector, maxTextBytes); got != want || truncated {
				t.Errorf("%q with %v, truncated %t:\n%s\nwant:\n%s", selector, chosen, truncated, got, want)
			}
		}
	}

	t.Run("a size limit only cuts it", func(t *testing.T) {
		for seed := range 3 {
			parts := rapid.Permutation(pageParts[:len(pageParts)-1]).Example(seed)
			show(t, in, "<main>"+strings.Repeat(strings.Join(parts, ""), 4))
			whole, _ := snapshotWith(t, in, plan{}, "", maxTextBytes)
			for i, chosen := range inSteps {
				limit := rapid.IntRange(100, len(whole)/2).Example(2*seed + i)
				want := whole[:strings.LastIndexByte(whole[:limit], '\n')+1]
				if got, truncated := snapshotWith(t, in, chosen, "", limit); got != want || !truncated {
					t.Errorf("%d bytes with %v, truncated %t:\n%s\nwant:\n%s", limit, chosen, truncated, got, want)
				}
			}
		}
	})
}

// ordersPage has a button, a note and a table. Each row is six elements, and has a note from the layout.
func ordersPage(rows int) string {
	var page strings.Builder
	page.WriteString(`<button>Search</button><p>Open <span onclick="">all</span></p><table role=table>`)
	for i := range rows {
		fmt.Fprintf(&page, `<tr><td><a href="https://a.test/%d">Order %[1]d</a><td>Kettle<td><s>$20</s>`, i)
	}
	return page.String()
}

func TestAReadingCostsWhatItReturns(t *testing.T) {
	var received atomic.Int64
	in := openTab(t, chromium.StartObserved(t, func(message []byte) {
		if _, isAnswer := devtools.AnswerID(message); isAnswer {
			received.Add(int64(len(message)))
		}
	}))
	const rows = 2000 // their whole tree is some 10 MB
	show(t, in, ordersPage(rows))
	for _, c := range []struct {
		name, selector string
		read           reader
		maxBytes       int
		want           string
		maxReceived    int64
	}{
		{"a button", "button", readSnapshot, maxTextBytes, `- button "Search" [ref=`, 5000},
		{"clickable text", "p", readSnapshot, maxTextBytes, `- text "all" [ref=`, 10_000},
		{"the last row", "tr:last-child", readSnapshot, maxTextBytes, `- text "$20" [struck]`, 15_000},
		{"the start", "", readSnapshot, 2000, `- link "Order 5" [ref=`, 400_000},
		{"the last row's Markdown", "tr:last-child", readMarkdown, maxTextBytes, "~~$20~~", 5000},
		{"the start of the Markdown", "", readMarkdown, 2000, "[Order 5]", 40_000},
	} {
		received.Store(0)
		text, truncated := readPart(t, in, c.read, c.selector, c.maxBytes)
		if !strings.Contains(text, c.want) || len(text) > c.maxBytes || truncated != (c.selector == "") {
			t.Errorf("%s, truncated %t:\n%s", c.name, truncated, text)
		}
		if got := received.Load(); got > c.maxReceived {
			t.Errorf("%s took %d bytes from the browser, want at most %d", c.name, got, c.maxReceived)
		}
	}
}
