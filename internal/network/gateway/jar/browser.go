package jar

import (
	"net/http"
	"strings"
)

// isFromBrowser tells a browser from a client such as curl. A page cannot make its browser's requests fail this test.
func isFromBrowser(header http.Header, secure bool) bool {
	if header.Get("Sec-Fetch-Site") != "" {
		return true
	}
	// Only plain HTTP and WebSockets go without Sec-Fetch headers.
	if secure && !isWebSocket(header) {
		return false
	}
	// Playwright can give a browser any User-Agent. Node's fetch sends "Accept-Language: *",
	// and curl sends no Accept-Encoding even where it is told to pass for a browser.
	language := header.Get("Accept-Language")
	likeBrowser := strings.HasPrefix(header.Get("User-Agent"), "Mozilla/") || (language != "" && language != "*")
	return likeBrowser && header.Get("Accept-Encoding") != ""
}

func isWebSocket(header http.Header) bool {
	return strings.EqualFold(header.Get("Upgrade"), "websocket")
}

// isNavigation reports whether a request loads a tab or a frame. Plain HTTP has only the second header.
func isNavigation(header http.Header) bool {
	return header.Get("Sec-Fetch-Mode") == "navigate" || header.Get("Upgrade-Insecure-Requests") != ""
}

// isTabNavigation reports whether a request is known to load a tab. Over plain HTTP that is never known.
func isTabNavigation(header http.Header) bool {
	// A navigation that a service worker passes on has the destination "empty".
	destination := header.Get("Sec-Fetch-Dest")
	mayBeTab := destination == "document" || destination == "empty"
	return header.Get("Sec-Fetch-Mode") == "navigate" && mayBeTab && storageAccess(header) == ""
}

// storageAccess returns a header that is empty unless a request includes credentials and is made within another site.
// It is "active" if the browser lets that request use third-party cookies.
func storageAccess(header http.Header) string { return header.Get("Sec-Fetch-Storage-Access") }
