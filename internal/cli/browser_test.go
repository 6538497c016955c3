package cli

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/fakeapi"
)

func TestBrowserTellsARefFromASelector(t *testing.T) {
	const route = "POST " + fakeapi.Sandbox + "/browser/type"
	h := newCLIHarness(t)
	h.On(route, fakeapi.Reply(client.Page{URL: "https://shop.example/"}))
	h.expectOutput(0, "browser type sb1 e12-abcdef tea --submit --timeout 2m", "https://shop.example/\n")
	h.expectBody(route, `{"ref":"e12-abcdef","text":"tea","submit":true,"timeout_seconds":120}`)
	h.expectOutput(0, "browser type sb1 [ref=e12-abcdef] tea", "https://shop.example/\n")
	h.expectBody(route, `{"ref":"e12-abcdef","text":"tea"}`)
	h.expectOutput(0, "browser type sb1 my-field tea --tab T", "https://shop.example/\n")
	h.expectBody(route, `{"selector":"my-field","text":"tea","tab":"T"}`)
}

func TestBrowserTypeFailsAndPrintsWhatTheFieldTook(t *testing.T) {
	h := newCLIHarness(t)
	h.On("POST "+fakeapi.Sandbox+"/browser/type", func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusConflict)
		fakeapi.Reply(client.ErrorBody{Code: client.CodeFieldMismatch, Message: "it took 4", FieldValue: "1234"})(w, r)
	})
	h.expect(h.expectOutput(1, "browser type sb1 input 123456", "the field holds \"1234\"\n"), "it took 4")
}

func TestBrowserKeepsAPagesTextFromTheTerminal(t *testing.T) {
	h := newCLIHarness(t)
	h.On("GET "+fakeapi.Sandbox+"/browser/markdown", fakeapi.Reply(client.PageText{
		Text: "a\x1b[2J\r\n  b\u202e", Truncated: true, Page: client.Page{Dialogs: []string{"sure\x1b[2J?"}, LoggedOut: true},
	}))
	h.expect(h.expectOutput(int(clierr.ExitLoggedOut), "browser read sb1", "a[2J\n  b\n"), "only a part", "a dialog said: sure?", "login page")
}

func TestBrowserTypesAPasswordFromStandardInput(t *testing.T) {
	const route = "POST " + fakeapi.Sandbox + "/browser/type"
	h := newCLIHarness(t)
	h.On(route, fakeapi.Reply(client.Page{URL: "u"}))
	for _, h.stdin = range []string{" pw", " pw\n", "\ufeff pw\r\n"} {
		h.expectOutput(0, "browser type sb1 input -", "u\n")
		h.expectBody(route, `{"selector":"input","text":" pw"}`)
	}
	for _, h.stdin = range []string{"\xe9", strings.Repeat("x", 1<<20)} {
		h.expect(h.expectOutput(1, "browser type sb1 input -", ""), "UTF-8 text of at most")
	}
}

func TestBrowserSavesADownloadWholeAndReplacesOnlyAFileThatWasNamed(t *testing.T) {
	const route = "GET " + fakeapi.Sandbox + "/browser/downloads"
	h := newCLIHarness(t)
	var listed []client.Download
	h.On(route, fakeapi.Reply(&listed))
	h.On(route+"/{download}", func(w http.ResponseWriter, r *http.Request) {
		id := r.PathValue("download")
		if id == "cut" {
			w.Header().Set("Content-Length", "9")
		}
		_, _ = io.WriteString(w, id) // the test checks what arrives
	})
	h.expect(h.expectOutput(1, "browser download sb1", ""), "downloaded nothing")
	listed = []client.Download{{ID: "cut", Name: "c"}, {ID: "up", Name: "../.profile"}, {ID: "old", Name: "Makefile"}, {ID: "new", Name: "Makefile"}}
	h.write("Makefile", "mine")
	h.write("named", "mine")
	for line, want := range map[string]string{"": "Makefile-2\n", "up -o in/": "in/profile\n", "old -o named": "named\n", "Makefile -o -": "new"} {
		h.expectOutput(0, "browser download sb1 "+line, want)
	}
	for line, want := range map[string]string{"none": "no download", "cut": "cubby:", "cut -o named": "cubby:", "--max-copy-mb 0": "raise", "--max-copy-mb 0 -o named": "raise"} {
		h.expect(h.expectOutput(1, "browser download sb1 "+line, ""), want)
	}
	h.expectTree(".", map[string]string{"Makefile": "mine", "Makefile-2": "new", "in/profile": "up", "named": "old"})
}

func TestBrowserSavesACaptureInAFolder(t *testing.T) {
	h := newCLIHarness(t)
	h.On("GET "+fakeapi.Sandbox+"/browser/pdf", func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.FormValue("paper")) })
	h.expectOutput(0, "browser pdf sb1 -o new/ --paper A4", "")
	h.expectOutput(0, "browser pdf sb1 -o . --paper Letter", "")
	h.expectTree(".", map[string]string{"new/page.pdf": "a4", "page.pdf": "letter"})
}
