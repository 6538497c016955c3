package drive

import (
	"context"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/guest/proto/devtools"
)

// Navigate loads a page.
func (s Sandbox) Navigate(ctx context.Context, request client.NavigateRequest) (client.Page, error) {
	address, err := WebAddress(request.URL)
	if err != nil {
		return client.Page{}, err
	}
	open := ifNone
	if request.NewTab {
		if open = always; request.Tab != "" {
			return client.Page{}, invalid("give tab or new_tab, not both")
		}
	}
	return s.inTab(ctx, request.InTab, open, func(t *tab) error { return t.navigate(address) })
}

func (t *tab) navigate(address string) error {
	t.locked(func() { t.reloading = true })
	t.ready()
	var outcome struct{ IsDownload bool }
	switch err := t.Ask(t.ctx, "Page.navigate", devtools.Params{"url": address}, &outcome); {
	case err != nil && strings.Contains(err.Error(), "invalid URL"):
		return errBadAddress
	case err != nil:
		return t.giveUp(err)
	}
	t.locked(func() { t.reloading = false })
	for outcome.IsDownload {
		if _, downloads := t.noted(); len(downloads) > 0 {
			return nil
		}
		if err := t.pause(); err != nil {
			return err
		}
	}
	return t.settle()
}

var (
	errBadAddress = invalid("url is not a web address; write it as in https://shop.example/orders")
	schemePattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*):`)
	hostAndPort   = regexp.MustCompile(`^[^:/?#]+:\d+([/?#]|$)`)
	// ownHost is the sandbox itself, where a server seldom has a certificate.
	ownHost = regexp.MustCompile(`^((?i:localhost)|127\.0\.0\.1|\[::1\])(:\d+)?([/?#]|$)`)
	// authority is all that is checked of an address: a browser takes paths that url.Parse does not.
	authority = regexp.MustCompile(`^(?i:https?)://[^/?#\\]+`)
)

// WebAddress returns an address that the browser can take for nothing but http, https or a blank page.
func WebAddress(given string) (string, error) {
	address := strings.TrimSpace(given)
	switch scheme := schemePattern.FindStringSubmatch(address); {
	case address == blankURL:
		return address, nil
	case scheme == nil || hostAndPort.MatchString(address):
		if address = strings.TrimPrefix(address, "//"); ownHost.MatchString(address) {
			address = "http://" + address
		} else {
			address = "https://" + address
		}
	case !strings.EqualFold(scheme[1], "http") && !strings.EqualFold(scheme[1], "https"):
		return "", invalid("url has the scheme %.20q, and must be http or https", scheme[1])
	}
	if start, err := url.Parse(authority.FindString(address)); err != nil || start.Hostname() == "" || strings.ContainsFunc(address, unicode.IsControl) {
		return "", errBadAddress
	}
	return address, nil
}

// refusalOf returns the reason, if the gateway's latest verdict on a host was to refuse it.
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
