package core

import (
	"regexp"
	"testing"
)

func TestATimezoneIsANameAndNoPath(t *testing.T) {
	for name, want := range map[string]bool{"": true, "Europe/Berlin": true, "Europe//Berlin": false, "./UTC": false} {
		if _, err := (BrowserSettings{Timezone: name}).Clean(); (err == nil) != want {
			t.Errorf("%q: %v", name, err)
		}
	}
}

// FuzzBrowserSettings requires plain words, since they go into a browser's arguments and variables.
func FuzzBrowserSettings(f *testing.F) {
	f.Add("Europe/Berlin", "de_DE.UTF-8")
	f.Add("Etc/GMT+1", "zh-hant-u-co-pinyin-x-a")
	f.Add("../zoneinfo/UTC", "de --flag")
	f.Add("Europe//Berlin", "")
	f.Add("", ".")
	zone, locale := regexp.MustCompile(`^([\w+-]+(/[\w+-]+)*)?$`), regexp.MustCompile(`^([A-Za-z0-9]+(-[A-Za-z0-9]+)*)?$`)
	f.Fuzz(func(t *testing.T, timezone, language string) {
		clean, err := BrowserSettings{Timezone: timezone, Locale: language}.Clean()
		if err != nil {
			if CodeOf(err) != CodeInvalid {
				t.Error(err)
			}
			return
		}
		if _, err := clean.Clean(); err != nil || !zone.MatchString(clean.Timezone) || !locale.MatchString(clean.Locale) {
			t.Errorf("got %+v: %v", clean, err)
		}
	})
}
