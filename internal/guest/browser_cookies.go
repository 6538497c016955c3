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
	// cookieFile goes wherever the profile does. Chromium itself writes cookies
	// only every 30 seconds, and session cookies never.
	cookieFile        = browserProfile + "/cubby-cookies.json"
	cookieFileVersion = 1
	cookieLimit       = 30 * time.Second
)

type cookieJar struct {
	Version int `json:"version"`
	// Cookies are as the browser gave them, which is how it takes them back.
	Cookies []map[string]any `json:"cookies"`
}

func saveCookies(tools *devtools.Conn) error {
	jar := cookieJar{Version: cookieFileVersion}
	if err := ask(tools, cookieLimit, "Storage.getCookies", nil, &jar); err != nil {
		return err
	}
	text, err := json.Marshal(jar)
	if err != nil {
		return err
	}
	// The browser's user owns the folder, and must not lead root to write elsewhere.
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

// savedCookies are what a browser that is about to start lacks.
type savedCookies struct {
	cookieJar
	// complete is set if they are newer than all that the browser wrote itself.
	complete bool
}

// readCookies must come before the browser starts, and touches its database.
func readCookies() (saved savedCookies, found bool) {
	text, readErr := os.ReadFile(cookieFile)
	info, statErr := os.Stat(cookieFile)
	if errors.Join(readErr, statErr) != nil || json.Unmarshal(text, &saved.cookieJar) != nil || saved.Version != cookieFileVersion {
		return saved, false
	}
	saved.complete = !slices.ContainsFunc([]string{"/Default/Cookies", "/Default/Network/Cookies"}, func(name string) bool {
		database, err := os.Stat(browserProfile + name)
		return err == nil && database.ModTime().After(info.ModTime())
	})
	if !saved.complete {
		saved.Cookies = slices.DeleteFunc(saved.Cookies, func(cookie map[string]any) bool { return cookie["session"] != true })
	}
	return saved, true
}

func (s savedCookies) load(tools *devtools.Conn) error {
	if s.complete {
		if err := ask(tools, cookieLimit, "Storage.clearCookies", nil, nil); err != nil {
			return err
		}
	}
	if ask(tools, cookieLimit, "Storage.setCookies", devtools.Params{"cookies": s.Cookies}, nil) != nil {
		// One cookie that the browser will not take back fails the whole batch.
		for _, cookie := range s.Cookies {
			tools.Root().Tell("Storage.setCookies", devtools.Params{"cookies": []any{cookie}})
		}
	}
	// Starting has made the database look newer, though it has none of these yet.
	return saveCookies(tools)
}
