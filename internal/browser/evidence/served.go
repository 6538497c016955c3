package evidence

import (
	"net/http"
	"slices"
	"strings"

	"cubby/internal/core"
)

// Served is a page as its server sent it: fetched with one request, and parsed without running its scripts.
type Served struct {
	View
	// Digest covers what could change the page in a browser: its scripts, and the cookies that scripts can read.
	// It is empty if the page depends on more than that, such as a frame or the browser's storage.
	Digest string
}

// PassesAsServed reports whether a served page proves the login. If it does not, only a load of the page can decide.
//
// A server can end a session with a script, so the user's signs prove nothing alone. The page must also have the very
// scripts that it had when the check was derived.
func PassesAsServed(check core.DerivedCheck, page Served) bool {
	hasSameScripts := check.ServedDigest != "" && page.Digest == check.ServedDigest
	return hasSameScripts && showsUser(check, page.View)
}

// RefusesAsServed reports whether a stranger's served page is logged out before any script has run.
// An outage is no refusal.
func RefusesAsServed(check core.DerivedCheck, page Served) bool {
	return Judge(check, page.View).Outcome == LoggedOut
}

// showsUser is a stricter Judge, for a view that says nothing of which parts are visible.
func showsUser(check core.DerivedCheck, view View) bool {
	isAboutVisibility := func(sign string) bool { return strings.HasPrefix(sign, shownPrefix) }
	switch {
	case view.Status != http.StatusOK || view.URL != check.UserURL || view.AsksPassword:
		return false
	case slices.ContainsFunc(slices.Concat(check.UserSigns, check.StrangerSigns), isAboutVisibility):
		return false
	case shareOf(check.StrangerSigns, view) > 0:
		return false
	case !check.ByOwner && shareOf(check.UserSigns, view) < 0.5:
		return false
	}
	verdict := Judge(check, view)
	return verdict.Outcome == LoggedIn && !verdict.MayChange
}
