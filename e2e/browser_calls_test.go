package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	_ "image/jpeg"
	_ "image/png"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
)

func TestBrowserCallsReadPages(t *testing.T) {
	s := newBrowserSession(t, client.CreateRequest{BrowserSettings: client.BrowserSettings{Viewport: &client.Viewport{Width: 900, Height: 600}}})
	wantEqual(t, "tabs at first", len(s.tabs()), 0)
	wantError(t, errorOf(s.c.Markdown(t.Context(), s.ID, client.ReadOptions{})), 404, client.CodeTabNotFound, "navigate")
	s.run("markdown", readsMarkdown)
	s.run("pictures", takesPictures)
	s.run("loading", loadsPages)
	s.run("hostile pages", survivesHostilePages)
	s.run("the command line", drivesByCommandLine)
	wantError(t, errorOf(s.c.ListTabs(t.Context(), newBase(t).ID)), 409, client.CodeConflict, "no resident browser")
}

func TestBrowserCallsActOnPages(t *testing.T) {
	s := newBrowserSession(t, client.CreateRequest{})
	s.run("a form", fillsInAForm)
	s.run("a field that cuts its text", reportsWhatAFieldTook)
	s.run("clicks", clicks)
	s.run("frames", reachesIntoFrames)
	s.run("tabs", tracksTheCurrentTab)
}

// Only the full browser gives a frame of another site a process of its own.
func TestBrowserCallsInTheFullBrowser(t *testing.T) {
	buildTemplate(t, shared.Client, client.BuildRequest{Spec: client.TemplateSpec{Name: "full-calls", Browser: "full", Network: allowing()}})
	t.Cleanup(func() { check(t, shared.Client.DeleteTemplate(context.Background(), "full-calls")) })
	s := newBrowserSession(t, client.CreateRequest{Template: "full-calls"})
	s.run("frames", reachesIntoFrames)
	wantContains(t, "the browser's targets", s.sh("curl -s localhost:9222/json/list"), `"type": "iframe"`)
}

func TestBrowserCallsInAProfilesFork(t *testing.T) {
	at := newTestShop("calls")
	profile := newProfile(t, shared.Client, "calls", at.request())
	check(t, profile.logIn())
	s := browserSession{box: profile.fork(), site: at.url}
	start := must(s.c.Markdown(t.Context(), s.ID, client.ReadOptions{}))(t)
	wantContains(t, "the start page", start.Text, "# Your orders")
	wantEqual(t, "logged out at first", start.LoggedOut, false)
	wantEqual(t, "logged out at the login page", s.open("/login").LoggedOut, true)
	wantEqual(t, "tabs", len(s.tabs()), 1)
}

func readsMarkdown(t *testing.T, s browserSession) {
	page := s.open("/article.html")
	wantEqual(t, "the page", fmt.Sprint(page.URL, " ", page.Title, " ", page.Status), s.site+"/article.html An article 200")
	text := s.markdown("")
	wantContains(t, "the Markdown", text, "# Tea & *cake*\n", "Read [more]("+s.site+"/more?page=2) or less. 日本語 🍵", "![a cup]("+s.site+"/cup.png)", "3. boil", "- water",
		"| Tea | Size | Price |\n", "| Green | small | 3 |\n| ^^ | large | 5 |\n| Both | << | 8 |", "```\nif hot:\n    wait()\n```", "came late", "in the shadow, **slotted**", "in a frame")
	wantNone(t, "the Markdown", text, "not shown", "data:", "javascript:", "attachShadow", "display")
	wantEqual(t, "a part", s.markdown("h1"), "# Tea & *cake*")
	wantNone(t, "the snapshot", s.outline(), "not shown", "•")
	part := must(s.c.Accessibility(t.Context(), s.ID, client.ReadOptions{Selector: "h1"}))(t)
	wantEqual(t, "a part of the snapshot", part.Text, "- heading \"Tea & cake\" [level=1]\n")
	wantError(t, errorOf(s.c.Markdown(t.Context(), s.ID, client.ReadOptions{Selector: "h6"})), 404, client.CodeElementNotFound, "h6")
	wantError(t, errorOf(s.c.Markdown(t.Context(), s.ID, client.ReadOptions{Selector: "]["})), 400, client.CodeInvalidRequest, "not valid CSS")
}

func takesPictures(t *testing.T, s browserSession) {
	s.open(pageOf(`<body style="margin: 0; height: 3000px"><div style="position: absolute; top: 2000px; width: 120px; height: 80px; background: #f00"></div>`))
	// The viewport comes last too, since the others change it for a moment.
	for _, shot := range []struct {
		options client.ScreenshotOptions
		want    string
	}{
		{client.ScreenshotOptions{Format: "jpeg"}, "jpeg (900,600) white"},
		{client.ScreenshotOptions{FullPage: true}, "png (900,3000) white"},
		{client.ScreenshotOptions{Selector: "div"}, "png (120,80) red"},
		{client.ScreenshotOptions{}, "png (900,600) white"},
	} {
		picture, format, err := image.Decode(bytes.NewReader(must(s.c.Screenshot(t.Context(), s.ID, shot.options))(t)))
		check(t, err)
		_, green, _, _ := picture.At(1, 1).RGBA()
		wantEqual(t, "the picture", fmt.Sprint(format, " ", picture.Bounds().Max, " ", map[bool]string{true: "red", false: "white"}[green == 0]), shot.want)
	}
	printed := shared.send(t, shared.Key, http.MethodGet, "/v1/sandboxes/"+s.ID+"/browser/pdf?paper=letter&landscape=1", "")
	wantEqual(t, "the PDF's type", printed.header.Get("Content-Type"), "application/pdf")
	wantContains(t, "the PDF", printed.body, "%PDF-", "/MediaBox [0 0 792 612]", "%%EOF")
	s.open(pageOf(`<body style="height: 100000px">`))
	wantError(t, errorOf(s.c.Screenshot(t.Context(), s.ID, client.ScreenshotOptions{FullPage: true})), 413, client.CodeTooLarge, "pixels")
}

func loadsPages(t *testing.T, s browserSession) {
	onlyInFullRun(t)
	wantEqual(t, "a missing page", s.open("/missing").Status, 404)
	wantEqual(t, "an error with no body", s.open("/broken").Status, 500)
	wantEqual(t, "a bare host", must(s.tryOpen(client.NavigateRequest{URL: strings.TrimPrefix(s.site, "https://") + "/popup.html"}))(t).Title, "A popup")
	wantEqual(t, "a fragment", s.open("/popup.html#end").URL, s.site+"/popup.html#end")
	wantEqual(t, "downloads", len(s.open("/report.csv").Downloads), 1)
	wantEqual(t, "a script's redirect", s.open(pageOf(`<script>alert("Bye"); location = "popup.html"</script>`)).Title, "A popup")
	wantEqual(t, "a blank page", must(s.tryOpen(client.NavigateRequest{URL: "about:blank"}))(t).URL, "about:blank")
	wantError(t, errorOf(s.tryOpen(client.NavigateRequest{URL: "file:///workspace"})), 400, client.CodeInvalidRequest, "http or https")

	refused := errorOf(s.tryOpen(client.NavigateRequest{URL: s.site + "/away?to=" + url.QueryEscape(shop.URL()+"/?token=hush")}))
	wantError(t, refused, 409, client.CodePageFailed, "policy refused "+strings.TrimPrefix(shop.URL(), "https://"), "allow list")
	late := errorOf(s.tryOpen(client.NavigateRequest{URL: s.site + "/never?token=hush", InTab: shortTimeout}))
	wantError(t, late, 409, client.CodePageFailed, "longer timeout")
	wantNone(t, "the errors", fmt.Sprint(refused, late), "hush")
	s.open(pageOf(`restless<img src="never"><script>setInterval(() => fetch("slow"), 100)</script>`))
	wantEqual(t, "a page that never settles", s.markdown(""), "restless")
}

func survivesHostilePages(t *testing.T, s browserSession) {
	onlyInFullRun(t)
	s.open(pageOf(`<button>First</button><p hidden></p><script>document.querySelector("p").after("word ".repeat(300_000))</script>`))
	long := must(s.c.Markdown(t.Context(), s.ID, client.ReadOptions{}))(t)
	wantEqual(t, "truncated, and bounded", long.Truncated && len(long.Text) <= 1<<20 && strings.HasPrefix(long.Text, "First word word"), true)

	// This page's accessibility tree does not fit one message.
	s.open(pageOf(`<button>First</button><script>for (let i = 0; i < 30; i++) document.body.appendChild(document.createElement("nav")).ariaLabel = "n".repeat(300_000);
		for (const nav of document.querySelectorAll("nav")) document.body.appendChild(document.createElement("article")).append(nav)</script>`))
	s.refIn(s.outline(), `button "First"`)

	hung := s.open(pageOf(`<button onclick="for (;;);">Hang</button>`))
	wantError(t, s.tryClick(css("button"), shortTimeout), 409, client.CodePageFailed)
	check(t, s.c.CloseTab(t.Context(), s.ID, hung.Tab))
	wantError(t, s.c.CloseTab(t.Context(), s.ID, hung.Tab), 404, client.CodeTabNotFound)

	s.open("/popup.html")
	s.sh(`kill -9 $(grep -la -- '--type=rendere[r]' /proc/[0-9]*/cmdline | cut -d/ -f3) || true`)
	fixture.Eventually(t, "the crash is reported", func() bool {
		return strings.Contains(fmt.Sprint(errorOf(s.c.Markdown(t.Context(), s.ID, client.ReadOptions{}))), "crashed")
	})
	wantEqual(t, "after a crash", s.open("/popup.html").Title, "A popup")
}

func drivesByCommandLine(t *testing.T, s browserSession) {
	address, file := s.site+"/framed.html?Shell", filepath.Join(t.TempDir(), "page.jpg")
	cubby := func(command string, args ...string) string {
		return shared.cubby(t, append([]string{"browser", command, s.ID}, args...)...).exits(t, 0)
	}
	wantEqual(t, "open", cubby("open", address), address+"\n")
	cubby("type", "input", "tea")
	cubby("click", s.refIn(cubby("snapshot"), "button").Ref)
	wantContains(t, "read", cubby("read"), "Shell got tea")
	wantContains(t, "tabs", cubby("tabs"), address)
	cubby("screenshot", "-o", file)
	wantEqual(t, "the picture's type", http.DetectContentType([]byte(readFile(t, file))), "image/jpeg")
	wantContains(t, "pdf", cubby("pdf", "-o", "-"), "%PDF-")

	cubby("open", s.site+pageOf(`<form method=post action=echo enctype=multipart/form-data><input type=file name=f onchange="form.submit()"></form>`))
	cubby("upload", "input", privateFile(t, "my note.txt", "mine"))
	wantContains(t, "what was sent", s.markdown(""), `fmy note.txt="mine"`)
	cubby("open", s.site+"/report.csv")
	saved := strings.TrimSpace(cubby("download", "-o", filepath.Dir(file)))
	wantEqual(t, "the download", filepath.Base(saved)+" "+readFile(t, saved), "report.csv a,b\n")
	wantContains(t, "downloads", cubby("downloads"), "report.csv", "completed")
}

func fillsInAForm(t *testing.T, s browserSession) {
	s.open("/form.html")
	snapshot := s.outline()
	for _, step := range [][2]string{{`textbox "Name"`, ""}, {`textbox "Name"`, "Zoë!"}, {`textbox "Password"`, "hunter2"}, {`textbox "Notes"`, "one\ntwo"},
		{`combobox "Size"`, "Large"}, {`date "Day"`, "2031-02-03"}, {`textbox "Story"`, "new"}} {
		check(t, s.tryType(s.refIn(snapshot, step[0]), step[1]))
	}
	s.click(s.refIn(snapshot, `checkbox "Gift"`))
	wantEqual(t, "the events", s.markdown("#notes"), "```\ninput <>\ninput <Z>\ninput <Zo>\ninput <Zoë>\ninput <Zoë!>\n```")
	filled := s.outline()
	wantContains(t, "the snapshot", filled, `value="Zoë!"`, "[filled]", "[checked]", `value="Large"`, `- text "new"`)
	wantNone(t, "the snapshot", filled, "hunter2", "•••••••", "[ref=e1-aaaaaa]", "story")

	unknown := s.tryType(css("select"), "hush")
	wantError(t, unknown, 400, client.CodeInvalidRequest, `"Small", "Large"`)
	wantNone(t, "the error", unknown.Error(), "hush")
	wantError(t, s.tryType(css("[type=date]"), "tomorrow"), 400, client.CodeInvalidRequest, "2030-12-31")
	wantError(t, s.tryType(css("#ask"), "x"), 400, client.CodeInvalidRequest, "takes no text")

	s.sh("echo content > open.txt; ln -s open.txt link.txt; echo content > shut.txt; chmod 600 shut.txt")
	wantError(t, s.tryChoose(css("[type=file]"), "missing.txt"), 404, client.CodeFileNotFound)
	wantError(t, s.tryChoose(css("[type=file]"), "shut.txt"), 400, client.CodeInvalidRequest, "cannot read")
	wantError(t, s.tryChoose(css("[type=file]"), "/workspace"), 400, client.CodeInvalidRequest, "not a plain file")
	s.sh("ln -s /home/browser home")
	wantError(t, s.tryChoose(css("[type=file]"), "home/profile/Default/Cookies"), 400, client.CodeInvalidRequest, "logins")
	wantError(t, s.tryChoose(css("[type=file]"), "open.txt", "link.txt"), 400, client.CodeInvalidRequest, "only one")
	check(t, s.tryChoose(css("[type=file]"), "open.txt"))
	check(t, s.tryChoose(s.refIn(snapshot, `button "Attach"`), "link.txt"))

	s.click(css("[name=name]"))
	s.press("Control+a")
	s.press("Shift+z")
	wantEqual(t, "the status after Enter", s.press("Enter").Status, 200)
	wantContains(t, "what was sent", s.markdown(""), `name="Z"`, `password="hunter2"`, `notes="one\r\ntwo"`, `size="l"`, `day="2031-02-03"`, `gift="on"`, `filelink.txt="content\n"`)
}

func reportsWhatAFieldTook(t *testing.T, s browserSession) {
	s.open(pageOf(`$9<sup>99</sup><input maxlength=4>`))
	err := s.tryType(css("input"), "123456")
	wantError(t, err, 409, client.CodeFieldMismatch, "first 4 of 6")
	if failure, ok := errors.AsType[*client.Error](err); ok {
		wantEqual(t, "what the field took", failure.FieldValue, "1234")
	}
	wantEqual(t, "the Markdown", s.markdown(""), "$9<sup>99</sup> <field>1234</field>")
	wantContains(t, "the snapshot", s.outline(), `text "99" [superscript]`)
}

func clicks(t *testing.T, s browserSession) {
	s.open("/form.html")
	snapshot := s.outline()
	for _, words := range []string{`button "Far"`, `button "Shadow"`, `text "Plain"`, `button "Summon"`} {
		s.click(s.refIn(snapshot, words))
	}
	s.click(css("#late"))
	wantEqual(t, "the dialogs", fmt.Sprint(s.click(css("#ask")).Dialogs), "[Careful Sure?]")
	must(s.c.Click(t.Context(), s.ID, client.ClickRequest{Element: css("#ask"), AcceptDialogs: true}))(t)
	wantError(t, s.tryClick(css("#off"), shortTimeout), 409, client.CodePageFailed, "is disabled")
	wantError(t, s.tryClick(css("#under"), shortTimeout), 409, client.CodePageFailed, "covered by <div#veil>")
	wantError(t, s.tryClick(css("#none"), shortTimeout), 404, client.CodeElementNotFound)
	wantError(t, s.tryClick(client.Element{}, shortTimeout), 400, client.CodeInvalidRequest, "ref or selector")
	wantEqual(t, "what the page saw", s.markdown("#notes"), "```\nfar true\nshadow\nplain\nlate\nconfirmed false\nconfirmed true\n```")

	// The same page in a new process has the same node ids.
	must(s.tryOpen(client.NavigateRequest{URL: s.other + "/form.html"}))(t)
	s.outline()
	wantError(t, s.tryClick(s.refIn(snapshot, `button "Far"`), client.InTab{}), 404, client.CodeElementNotFound, "take a new snapshot")
}

func reachesIntoFrames(t *testing.T, s browserSession) {
	onlyInFullRun(t)
	s.open("/frames.html?other=" + s.other)
	snapshot := s.outline()
	for _, place := range []string{"Far", "Near"} {
		check(t, s.tryType(s.refIn(snapshot, `textbox "`+place), "tea"))
	}
	for _, place := range []string{"Far", "Near"} {
		s.click(s.refIn(snapshot, `button "`+place))
	}
	wantContains(t, "the page", s.markdown(""), "Near got tea", "Far got tea")
}

func tracksTheCurrentTab(t *testing.T, s browserSession) {
	first := s.open("/form.html")
	download := s.click(css("#file"))
	wantEqual(t, "a download in a new tab", fmt.Sprint(download.Tab, len(download.Downloads), len(s.tabs())), fmt.Sprint(first.Tab, 1, 1))
	popup := s.click(css("#popup"))
	wantEqual(t, "the popup", fmt.Sprint(popup.Title, popup.Status, popup.Tab != first.Tab), fmt.Sprint("A popup", 200, true))
	wantEqual(t, "after the popup has closed", s.click(css("button")).Tab, first.Tab)

	var group sync.WaitGroup
	for _, text := range []string{"aaaaaaaa", "bbbbbbbb"} {
		group.Go(func() {
			_, err := s.c.Type(t.Context(), s.ID, client.TypeRequest{Element: css("textarea"), Text: text, InTab: client.InTab{Tab: first.Tab}})
			if err != nil {
				t.Error(err)
			}
		})
	}
	newest := must(s.tryOpen(client.NavigateRequest{URL: s.site + "/popup.html", NewTab: true}))(t)
	group.Wait()
	snapshot := must(s.c.Accessibility(t.Context(), s.ID, client.ReadOptions{Tab: first.Tab}))(t).Text
	wantEqual(t, "one call's text", strings.Contains(snapshot, `value="aaaaaaaa"`) || strings.Contains(snapshot, `value="bbbbbbbb"`), true)

	s.hibernate()
	tabs := s.tabs()
	wantEqual(t, "the tabs after a wake", fmt.Sprint(len(tabs), tabs[0].ID, tabs[0].Current, tabs[len(tabs)-1].ID), fmt.Sprint(2, first.Tab, true, newest.Tab))
	s.click(s.refIn(snapshot, `button "Shadow"`))
	wantContains(t, "what the page saw", s.markdown("#notes"), "shadow")
}
