package profile

import (
	"context"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"cubby/internal/browser/evidence"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/guest/proto/wire"
)

// This file learns whether one request can pass a generation's check, in place of a load of the check's page.
// No step's failure is an error: the generation's checks then load the page.

// servedDigest returns the digest with which one request passes a draft's check, or "" if no request can.
// The page is the user's, and has just loaded the check and passed it.
func (j *job) servedDigest(ctx context.Context, page Page, d *draft) string {
	// An exclusive profile's fork has no tab to ask from, and a site may count each refusal as a wrong HTTP login.
	if j.profile.Exclusive || d.Basic.Used || page.AsksForData() {
		return ""
	}
	first, err := page.FetchServed(ctx, d.Check, d.User)
	if err != nil {
		return ""
	}
	check := d.Check
	check.ServedDigest = first.Digest
	if !evidence.PassesAsServed(check, first) {
		return ""
	}
	// Scripts that differ in each answer would make every later request a wasted one.
	second, err := page.FetchServed(ctx, check, d.User)
	if err != nil || !evidence.PassesAsServed(check, second) {
		return ""
	}
	return check.ServedDigest
}

// serverRefusesStrangers reports whether the check's page is logged out as it is served: with no cookies, and with
// cookies of no session. Some servers look only at whether a cookie is there, and leave the rest to the page's scripts.
// The tab is the stranger's, and has loaded the check's page.
func (j *job) serverRefusesStrangers(ctx context.Context, stranger *loginSandbox, tab Page, d *draft) bool {
	isRefused := func() bool {
		page, err := tab.FetchServed(ctx, d.Check, d.User)
		return err == nil && evidence.RefusesAsServed(d.Check, page)
	}
	if !isRefused() {
		return false
	}
	sealed, err := j.sealedCookies(ctx, d.Login)
	if err != nil {
		return false
	}
	cookies := slices.Concat(d.state.Cookies, sealed.Cookies)
	if len(cookies) == 0 {
		return false
	}
	for i := range cookies {
		cookies[i].Value = scrambled(cookies[i].Value)
	}
	if err := stranger.Agent.SetLogin(ctx, wire.Login{}, webstate.State{Cookies: cookies}); err != nil {
		return false
	}
	return isRefused()
}

// maxFlagLength is the length up to which a cookie's value is taken for a flag, such as "true", and not for a token.
const maxFlagLength = 5

var (
	escapeOrAlphanumeric = regexp.MustCompile(`%[[:xdigit:]]{2}|[[:alnum:]]`)
	// alphabets keep a number a number, and hexadecimal hexadecimal.
	alphabets = []string{"0123456789", "abcdef", "ghijklmnopqrstuvwxyz", "ABCDEF", "GHIJKLMNOPQRSTUVWXYZ"}
)

// scrambled returns a cookie's value with the same form, and with random letters and digits, so that it names no
// session and no user. It returns a flag unchanged.
func scrambled(value string) string {
	if len(value) <= maxFlagLength {
		return value
	}
	return escapeOrAlphanumeric.ReplaceAllStringFunc(value, func(part string) string {
		for _, alphabet := range alphabets {
			if strings.Contains(alphabet, part) {
				return string(alphabet[rand.IntN(len(alphabet))])
			}
		}
		return part
	})
}
