package drive

import (
	"context"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	cdppage "github.com/chromedp/cdproto/page"

	"cubby/client"
	"cubby/internal/browser/cdpcall"
	"cubby/internal/core"
)

// Navigate loads a page.
func (s Sandbox) Navigate(ctx context.Context, request client.NavigateRequest) (client.Page, error) {
	address, err := WebAddress(request.URL)
	if err != nil {
		return client.Page{}, err
	}
	if request.NewTab && request.Tab != "" {
		return client.Page{}, invalid("give tab or new_tab, not both")
	}
	open := openIfNone
	if request.NewTab {
		open = openAlways
	}
	return s.inTab(ctx, request.InTab, open, func(t *tab) error { return t.navigate(address) })
}

func (t *tab) navigate(address string) error {
	t.locked(func() { t.reloading = true })
	t.activate()
	result, err := cdpcall.Call(t.ctx, t, cdppage.Navigate, cdppage.NavigateParams{URL: address})
	switch {
	case err != nil && strings.Contains(err.Error(), "invalid URL"):
		return errBadAddress
	case err != nil:
		return t.stopLateLoad(err)
	}
	t.locked(func() { t.reloading = false })
	if result.IsDownload {
		return t.awaitEvent(math.MaxInt64, t.hasDownloads)
	}
	// Until the page has loaded, a question to it would only take its time.
	if _, err := t.awaitChange(0); err != nil && !t.timedOut() {
		return err
	}
	return t.settle()
}

func (t *tab) hasDownloads() bool {
	_, downloads := t.dialogsAndDownloads()
	return len(downloads) > 0
}

var (
	errBadAddress = invalid("url is not a web address; write it as in https://shop.example/orders")
	schemePattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*):`)
	hostAndPort   = regexp.MustCompile(`^[^:/?#]+:\d+([/?#]|$)`)
	// ownHost matches the sandbox itself, where a server seldom has a certificate.
	ownHost = regexp.MustCompile(`^((?i:localhost)|127\.0\.0\.1|\[::1\])(:\d+)?([/?#]|$)`)
	// authority matches the only part of an address that is checked: a browser accepts paths that url.Parse rejects.
	authority = regexp.MustCompile(`^(?i:https?)://[^/?#\\]+`)
)

// WebAddress completes an address, so that the browser can only read it as http, https or a blank page.
func WebAddress(given string) (string, error) {
	address := strings.TrimSpace(given)
	switch scheme := schemePattern.FindStringSubmatch(address); {
	case address == blankURL:
		return address, nil
	case scheme == nil || hostAndPort.MatchString(address):
		address = strings.TrimPrefix(address, "//")
		if ownHost.MatchString(address) {
			address = "http://" + address
		} else {
			address = "https://" + address
		}
	case !strings.EqualFold(scheme[1], "http") && !strings.EqualFold(scheme[1], "https"):
		return "", invalid("url has the scheme %.20q, and must be http or https", scheme[1])
	}
	start, err := url.Parse(authority.FindString(address))
	if err != nil || start.Hostname() == "" || strings.ContainsFunc(address, unicode.IsControl) {
		return "", errBadAddress
	}
	return address, nil
}

// refusalOf returns why the gateway refused a host, or "" if its latest verdict on the host was not a refusal.
func refusalOf(log []core.Egress, host, port string) string {
	for _, verdict := range slices.Backward(log) {
		if verdict.Host == strings.TrimSuffix(host, ".") && (verdict.Port == 0 || strconv.Itoa(verdict.Port) == port) {
			if verdict.Allowed {
				break
			}
			return verdict.Reason
		}
	}
	return ""
}
