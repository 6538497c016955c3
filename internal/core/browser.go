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
type BrowserSettings struct {
	Timezone string `json:"timezone,omitempty"`
	Locale   string `json:"locale,omitempty"`
	Width    int    `json:"width,omitempty"`
	Height   int    `json:"height,omitempty"`
}

// Or fills the fields that are zero from fallback.
func (s BrowserSettings) Or(fallback BrowserSettings) BrowserSettings {
	return BrowserSettings{cmp.Or(s.Timezone, fallback.Timezone), cmp.Or(s.Locale, fallback.Locale), cmp.Or(s.Width, fallback.Width), cmp.Or(s.Height, fallback.Height)}
}

// Clean returns the settings as a browser spells them.
func (s BrowserSettings) Clean() (BrowserSettings, error) {
	// A host that has the zones as files would take any path to one.
	if _, err := time.LoadLocation(s.Timezone); err != nil || s.Timezone == "Local" || (s.Timezone != "" && !fs.ValidPath(s.Timezone)) {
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
