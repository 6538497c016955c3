// Package cookies reads the files in which people keep a login: Playwright's
// storageState, the JSON of Puppeteer, CDP, Selenium and browser extensions,
// Netscape's cookies.txt, tables, a HAR, pasted headers, and requests that were
// copied from developer tools.
//
// A cookie keeps the site that its file names. The caller's default URL is only
// for a cookie that names no site, and has no unknown field that might name one.
//
// Chromium refuses a whole batch for one bad cookie, and does not say which. So its
// rules are applied here, where a bad cookie can be named and the others kept.
// No error and no Skipped holds a cookie's value.
package cookies

import (
	"bytes"
	"cmp"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/sys/pasted"
	"cubby/internal/sys/textfile"
)

// The values of File.Format. FormatHeader includes copied requests, such as a cURL command.
const (
	FormatStorageState = "storage_state"
	FormatJSON         = "json"
	FormatNetscape     = "netscape"
	FormatHeader       = "header"
	FormatSetCookie    = "set_cookie"
	FormatTable        = "table"
	FormatHAR          = "har"
)

// MaxBytes bounds a file, and the state that it gives.
const MaxBytes = webstate.MaxBytes

// These limits count everything that a file lists, whether or not it loads.
const (
	maxCookies = 5000
	maxOrigins = 200
	// maxEntries is for the storage items and databases of all origins together.
	maxEntries = 100_000
)

// Skipped is a part of a file that was left out. Name and Domain are empty if they might hold
// a misplaced cookie value, and Reason then gives the line or position.
// For storage, Name is its kind and Domain its origin.
type Skipped struct{ Name, Domain, Reason string }

// String formats s for a message: "sid (shop.example): it has expired".
func (s Skipped) String() string {
	switch {
	case s.Name != "" && s.Domain != "":
		return s.Name + " (" + s.Domain + "): " + s.Reason
	case s.Name != "" || s.Domain != "":
		return cmp.Or(s.Name, s.Domain) + ": " + s.Reason
	}
	return s.Reason
}

// File is what a cookie file holds.
type File struct {
	State   webstate.State
	Format  string
	Skipped []Skipped

	httpOnlyUnknown map[webstate.Key]bool
}

// MayBeHTTPOnly reports whether a cookie is HttpOnly, or came from a format without that flag, like a Cookie header.
func (f *File) MayBeHTTPOnly(cookie webstate.Cookie) bool {
	return cookie.HTTPOnly || f.httpOnlyUnknown[cookie.Key()]
}

// Refuse moves the cookies that a browser has rejected to Skipped.
func (f *File) Refuse(refused []webstate.Cookie) {
	const reason = "the browser would not take it, or has too many of that site"
	for _, cookie := range refused {
		f.Skipped = append(f.Skipped, Skipped{Name: cookie.Name, Domain: cookie.Domain, Reason: reason})
	}
	f.State.Cookies = f.State.Except(webstate.State{Cookies: refused}).Cookies
}

// Parse reads a file of any format. url is for cookies that have no domain of their own, and may be empty.
// It fails, with core.CodeInvalid or core.CodeTooLarge, unless a cookie or some storage loads.
func Parse(content []byte, url string, now time.Time) (File, error) {
	if len(content) > MaxBytes {
		return File{}, core.Errorf(core.CodeTooLarge, "the cookie file is over %d MiB; %s", MaxBytes>>20, exportLess)
	}
	text, err := textfile.Decode(content)
	text = pasted.WithoutFence(text)
	start := bytes.TrimSpace(text)
	if err := refuseForeignFile(text); err != nil {
		return File{}, err
	}
	into := &loader{url: url, now: now, httpOnlyUnknown: map[webstate.Key]bool{}}
	switch {
	case err != nil || bytes.IndexByte(text[:min(len(text), 16)], 0) >= 0:
		err = invalid("the cookie file is not text; export the cookies, and save them as UTF-8")
	case len(start) == 0:
		err = invalid("the cookie file is empty; export it again while logged in")
	case start[0] == '{' || start[0] == '[' || start[0] == '/': // a slash starts a comment, which readJSON reports
		err = into.readJSON(text)
	default:
		err = into.readLines(string(text))
	}
	if err != nil {
		return File{}, err
	}
	return into.result()
}

const (
	exportLess       = "export only the sites that you need"
	giveAKnownFormat = `give Playwright's storageState, a JSON list of cookies, a Netscape cookies.txt, a HAR, ` +
		`a Cookie header or "Copy as cURL"`
)

var errUnknownFormat = invalid("this is not a cookie file of a known format; %s", giveAKnownFormat)

func invalid(format string, args ...any) error {
	return core.Errorf(core.CodeInvalid, format, args...)
}

func tooMany(what string, limit int) error {
	return core.Errorf(core.CodeTooLarge, "the cookie file has more than %d %s; %s", limit, what, exportLess)
}
