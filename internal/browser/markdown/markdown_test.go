package markdown

import (
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// convert renders a list of words: <tag opens an element, > closes it, and any other word is text.
func convert(t *testing.T, source string, maxBytes int) (string, bool) {
	document := NewDocument(maxBytes)
	for word := range strings.SplitSeq(source, " ") {
		tag, opens := strings.CutPrefix(word, "<")
		tag, address, _ := strings.Cut(tag, "=")
		if opens {
			document.Add(Piece{Open: tag, URL: address})
		} else {
			document.Add(Piece{Close: word == ">", Text: strings.TrimPrefix(word, ">"), Lines: true})
		}
	}
	text, truncated, err := document.Render()
	if err != nil || len(text) > maxBytes || !utf8.ValidString(text) {
		t.Fatalf("%d bytes, %v", len(text), err)
	}
	return text, truncated
}

func TestConversion(t *testing.T) {
	for source, want := range map[string]string{
		"<h2 Tea > <p <a=https://a.example/ more > >":              "## Tea\n\n[more](https://a.example/)",
		"<a=javascript:x less > <img=data:,x > <script > > > more": "less more",
		"<p #\tno > <p [a](b)*c*|d_e > <code *f* >":                "\\# no\n\n[a]\\(b)\\*c\\*\\|d_e\n\n`*f*`",
		"<p 1<2&&3>2,a<b>&lt;&#1;R&D > <p >>a< > <code a<b&amp; >": "1<2&&3>2,a\\<b>\\&lt;\\&#1;R&D\n\n\\>a\\<\n\n`a<b&amp;`",
		"one\ntwo <pre a\n\tb >":                                   "one  \ntwo\n\n```\na\n\tb\n```",
		"<table <tr <td <h1 a > > <td b > <td c > > >":             "# a\n\nb\n\nc",
		strings.Repeat("<div ", 5000) + "deep":                     "deep",
	} {
		if got, truncated := convert(t, source, 1000); got != want || truncated {
			t.Errorf("%.80q gives %q, and truncated is %t", source, got, truncated)
		}
	}
	if got, truncated := convert(t, "日本語", 7); got != "日本" || !truncated {
		t.Errorf("got %q, and truncated is %t", got, truncated)
	}
}

func hasRaceDetector() bool {
	build, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestHostileShapesStayCheap(t *testing.T) {
	if hasRaceDetector() {
		t.Skip("the race detector makes sync.Pool drop items, so regexp allocates more than in a real build")
	}
	const mostAllocated = 512 << 20
	many := func(source string) string { return strings.Repeat(source+" ", MaxPieces/len(strings.Fields(source))/2) }
	word, lines := strings.Repeat("w", 60), strings.Repeat("x\n", 1<<19)
	for name, source := range map[string]string{
		"quotes":         strings.Repeat("<blockquote ", 100) + "<pre " + lines,
		"lists":          strings.Repeat("<ol <li ", 100) + "<pre " + lines,
		"emphasis":       strings.Repeat("<b <i <s <a=https://a.example ", 20) + lines,
		"neighbours":     many("<b " + word + " >"),
		"code":           many("<code " + word + " >"),
		"empty":          many("<code > <a=tel:1 > " + word),
		"heading":        "<h1 <a=tel:1 " + many("<p <h2 x > <hr > >"),
		"a wide table":   "<table <tr " + many("<td >") + "> " + many("<tr >"),
		"nested tables":  strings.Repeat("<table <tr <td ", 100) + many("<p x >"),
		"stray items":    "<ul <li > " + many("<p x >"),
		"special things": strings.Repeat("*_[`#", 1<<18),
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			convert(t, source, 1<<20)
			runtime.ReadMemStats(&after)
			if after.TotalAlloc-before.TotalAlloc > mostAllocated {
				t.Errorf("it allocated %d MiB in all", (after.TotalAlloc-before.TotalAlloc)>>20)
			}
		})
	}
}

func FuzzDocument(f *testing.F) {
	f.Add("<table <tr <td <ul <li a\nb > > > > <caption <pre <code ``` > > <a=tel:1 <h1 \xff")
	f.Fuzz(func(t *testing.T, source string) { convert(t, source, 200) })
}
