//go:build unix

package drive

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"

	"cubby/client"
	"cubby/e2e/fixture/chromium"
	"cubby/internal/browser/cdpcall"
	"cubby/internal/core"
)

const (
	codeBoxes = `<script>for (const box of document.querySelectorAll("input"))
		box.oninput = () => box.nextElementSibling.focus()</script>`
	// noteSubmit shows whether Enter has sent the form.
	noteSubmit = `<form onsubmit="event.preventDefault(); document.title = 'sent'">`
)

func TestActionsSayWhatAControlTook(t *testing.T) {
	root := chromium.Start(t)
	first := client.Element{Selector: "form > :first-child"}
	// The cases mostly wait for their pages to settle, so they run side by side.
	run := func(name, page string, test func(*testing.T, *tab)) {
		t.Run(name, func(t *testing.T) {
			in := openTab(t, root)
			defer in.Close()
			focused := emulation.SetFocusEmulationEnabledParams{Enabled: true}
			must(t, cdpcall.Run(in.ctx, in, emulation.SetFocusEmulationEnabled, focused))
			show(t, in, noteSubmit+page+"<button hidden></button>")
			test(t, in)
		})
	}
	var group sync.WaitGroup
	defer group.Wait()

	for name, test := range map[string]struct{ page, text, problem, value string }{
		"a limit":          {"<input maxlength=4>", "123456", "first 4 of 6", "1234"},
		"a password":       {"<input type=password maxlength=4>", "123456", "password field", ""},
		"a number":         {"<input type=number>", "0x10", "changed", "010"},
		"a line break":     {"<input>", "one\ntwo", "line breaks", "one two"},
		"a mask":           {`<input oninput="value = value.replace(/\D/g, '')">`, "1.5", "changed", "15"},
		"a late script":    {`<input oninput="setTimeout(() => value = '', 100)">`, "7", "empty", ""},
		"a select":         {`<select onchange="selectedIndex = 0"><option>Small<option>Large</select>`, "Large", "put the select back", "Small"},
		"a date":           {`<input type=date onchange="value = '2030-01-01'">`, "2031-02-03", "changed", "2030-01-01"},
		"an editor":        {`<div contenteditable oninput="textContent = textContent.slice(0, 1)">x</div>`, "77", "first 1 of 2", "7"},
		"too few boxes":    {"<input maxlength=1><input maxlength=1>" + codeBoxes, "789", "first 2 of 3", "78"},
		"code boxes":       {"<input maxlength=1><input maxlength=1><input maxlength=1>" + codeBoxes, "789", "", ""},
		"a card number":    {`<input oninput="value = value.replace(/(\d{4})(?=\d)/g, '$1 ')">`, "41112222", "", "4111 2222"},
		"an email address": {"<input type=email>", "a@bücher.example", "", ""},
	} {
		group.Go(func() {
			run(name, test.page, func(t *testing.T, in *tab) {
				value, err := in.typeInto(client.TypeRequest{Element: first, Text: test.text, Submit: true})
				if mismatch, ok := errors.AsType[*MismatchError](err); ok && test.problem != "" {
					value = mismatch.Value
					if !strings.Contains(err.Error(), test.problem) || (value != "" && strings.Contains(err.Error(), value)) {
						t.Errorf("the error is %q", err)
					}
				} else if err != nil || test.problem != "" {
					t.Fatalf("the error is %v, and should say %q", err, test.problem)
				}
				var title string
				must(t, in.Call(in.ctx, `() => document.title`, nil, &title))
				if value != test.value || (title == "sent") != (err == nil) {
					t.Errorf("the value is %q, and the title %q", value, title)
				}
			})
		})
	}

	group.Go(func() {
		page := `<input oninput="location = 'about:blank?next'">`
		run("a page that moves on by itself", page, func(t *testing.T, in *tab) {
			_, err := in.typeInto(client.TypeRequest{Element: first, Text: "7", Submit: true})
			must(t, err)
		})
	})

	for page, isStuck := range map[string]bool{
		`<input type=checkbox>`:                                                      false,
		`<input type=radio checked>`:                                                 false,
		`<input type=checkbox onclick="return false">`:                               true,
		`<label>Gift<input type=checkbox hidden onchange="checked = false"></label>`: true,
		`<span role=switch aria-checked=false>Gift</span>`:                           true,
	} {
		group.Go(func() {
			run("click", page, func(t *testing.T, in *tab) {
				err := in.clickOn(client.ClickRequest{Element: first})
				if (err != nil) != isStuck || (isStuck && core.CodeOf(err) != core.CodeFieldMismatch) {
					t.Errorf("%s: %v", page, err)
				}
			})
		})
	}
}
