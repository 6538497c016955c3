package guest

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"time"

	"cubby/internal/guest/proto/devtools"
)

const (
	// cookieFile is inside the profile, so that it moves with the profile. It is needed because Chromium itself writes
	// cookies only every 30 seconds, and session cookies never.
	cookieFile        = browserProfile + "/cubby-cookies.json"
	cookieFileVersion = 1
	cookieLimit       = 30 * time.Second
)

// cookieJar is the content of cookieFile.
type cookieJar struct {
	Version int `json:"version"`
	// Cookies are exactly as the browser gave them, which is also the form that it accepts.
	Cookies []map[string]any `json:"cookies"`
}

// saveCookies replaces cookieFile with the browser's current cookies.
func saveCookies(tools *devtools.Conn) error {
	jar := cookieJar{Version: cookieFileVersion}
	if err := ask(tools, cookieLimit, "Storage.getCookies", nil, &jar); err != nil {
		return err
	}
	text, err := json.Marshal(jar)
	if err != nil {
		return err
	}
	// The name is unpredictable: the browser's user owns the folder, and must not trick root into writing elsewhere.
	draft, err := os.CreateTemp(browserProfile, ".cubby-cookies-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }() // it is gone once it has been renamed
	_, err = draft.Write(text)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), cookieFile)
}

// savedCookies are the cookies that a browser which is about to start lacks.
type savedCookies struct {
	cookieJar
	// complete is set if cookieFile is newer than the browser's own database. If not, only session cookies are here.
	complete bool
}

// readCookies reads cookieFile. It must be called before the browser starts, since starting touches the database.
func readCookies() (saved savedCookies, found bool) {
	text, readErr := os.ReadFile(cookieFile)
	info, statErr := os.Stat(cookieFile)
	if readErr != nil || statErr != nil {
		return saved, false
	}
	if json.Unmarshal(text, &saved.cookieJar) != nil || saved.Version != cookieFileVersion {
		return saved, false
	}
	isNewer := func(name string) bool {
		database, err := os.Stat(browserProfile + name)
		return err == nil && database.ModTime().After(info.ModTime())
	}
	saved.complete = !isNewer("/Default/Cookies") && !isNewer("/Default/Network/Cookies")
	if !saved.complete {
		isPersistent := func(cookie map[string]any) bool { return cookie["session"] != true }
		saved.Cookies = slices.DeleteFunc(saved.Cookies, isPersistent)
	}
	return saved, true
}

// load gives the cookies to a browser that has just started.
func (s savedCookies) load(tools *devtools.Conn) error {
	if s.complete {
		if err := ask(tools, cookieLimit, "Storage.clearCookies", nil, nil); err != nil {
			return err
		}
	}
	if ask(tools, cookieLimit, "Storage.setCookies", devtools.Params{"cookies": s.Cookies}, nil) != nil {
		// One rejected cookie fails the whole batch, so retry each alone.
		for _, cookie := range s.Cookies {
			tools.Root().Tell("Storage.setCookies", devtools.Params{"cookies": []any{cookie}})
		}
	}
	// Starting has made the database look newer than cookieFile, though the database has none of these cookies yet.
	return saveCookies(tools)
}
