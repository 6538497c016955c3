package cookies

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// readJSON reads a list of cookies, one cookie, an object with cookies and perhaps origins, or a HAR.
func (l *loader) readJSON(text []byte) error {
	var list json.RawMessage
	if err := json.Unmarshal(text, &list); err != nil {
		return badJSON(text, err)
	}
	l.format = FormatJSON
	top, isObject := asObject(list)
	if log, _ := asObject(top.get("log")); log.has("entries") {
		return l.readHAR(log)
	}
	// Some exports name the site once, beside the list.
	var shared site
	if top.has("cookies") {
		shared = siteIn(top)
	}
	if top.fault != nil {
		shared = site{doubt: errors.New("it has no domain, and the site beside the list is not one name or URL")}
	}
	switch {
	case top.has("origins"):
		l.format = FormatStorageState
		list = top.get("cookies")
	case top.has("cookies"):
		list = top.get("cookies")
	case top.has("data") && top.has("version"), top.has("ciphertext", "iv", "salt"):
		return invalid("the cookie file looks encrypted; export it again without a password")
	case isObject && !top.has(nameKeys...):
		return errUnknownFormat
	}
	cookies, err := elements(list, maxCookies)
	if err != nil {
		return invalid(`the cookie file's "cookies" is not a list; export it again`)
	}
	for i, raw := range cookies {
		d := jsonDraft(raw)
		d.place = fmt.Sprintf("cookie %d", i+1)
		if !d.isNamed() && d.doubt == nil {
			d.site = shared
		}
		if err := l.add(d); err != nil {
			return err
		}
	}
	return l.readOrigins(top.get("origins"))
}

// badJSON returns an error with only the line's number, because the decoder's own message quotes the file.
func badJSON(text []byte, err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		text = text[:max(syntax.Offset-1, 0)]
	}
	line := 1 + bytes.Count(text, []byte("\n"))
	return invalid("the cookie file is not valid JSON at line %d; "+
		"look there for a stray comma or quote, a comment or a missing end", line)
}

func jsonDraft(raw json.RawMessage) draft {
	o, ok := asObject(raw)
	if !ok {
		return draft{fault: errors.New("it is not an object with a name and a value")}
	}
	return fieldsDraft(o)
}
