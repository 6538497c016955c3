package core

import (
	"cmp"
	"io/fs"
	"strings"
	"time"
	_ "time/tzdata" // a host need not have the zones that its guests do

	"golang.org/x/text/language"
)

// BrowserSettings are how a sandbox's browsers present themselves. A zero field is the browser's own choice.
//
// A profile's digest prints this struct with its field names, so neither those nor their order may change.
type BrowserSettings struct {
	Timezone string `json:"timezone,omitempty"`
	Locale   string `json:"locale,omitempty"`
	Width    int    `json:"width,omitempty"`
	Height   int    `json:"height,omitempty"`
}

// Or fills the fields that are zero from fallback.
func (s BrowserSettings) Or(fallback BrowserSettings) BrowserSettings {
	return BrowserSettings{
		Timezone: cmp.Or(s.Timezone, fallback.Timezone),
		Locale:   cmp.Or(s.Locale, fallback.Locale),
		Width:    cmp.Or(s.Width, fallback.Width),
		Height:   cmp.Or(s.Height, fallback.Height),
	}
}

// Clean validates the settings, and returns them as a browser spells them.
func (s BrowserSettings) Clean() (BrowserSettings, error) {
	if s.Timezone != "" && !isTimezone(s.Timezone) {
		return s, Errorf(CodeInvalid, "timezone %.80q is unknown; write one such as Europe/Berlin", s.Timezone)
	}
	if s.Locale == "" {
		return s, nil
	}
	name, _, _ := strings.Cut(s.Locale, ".") // as in de_DE.UTF-8
	tag, err := language.Raw.Parse(name)
	if err != nil {
		return s, Errorf(CodeInvalid, "locale %.80q is unknown; write one such as de-DE", s.Locale)
	}
	s.Locale = tag.String()
	return s, nil
}

func isTimezone(name string) bool {
	// On a host that has the zones as files, LoadLocation would accept any path to such a file.
	if name == "Local" || !fs.ValidPath(name) {
		return false
	}
	_, err := time.LoadLocation(name)
	return err == nil
}
