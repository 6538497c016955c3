package profile

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"cubby/internal/browser"
	"cubby/internal/browser/evidence"
	"cubby/internal/core"
	"cubby/internal/host"
)

const (
	// A page counts as drawn when it has not changed for usualStableTime.
	// If no page then shows a difference, one page is tried again with longStableTime.
	usualStableTime = 400 * time.Millisecond
	longStableTime  = 3 * time.Second
	// checkLifetime is how long new logins inherit a derived check. The site may change so that a stranger passes it.
	checkLifetime = 24 * time.Hour
)

// viewer is a browser that loads pages for a comparison, once in a hidden page and once in a tab.
// A fork's check runs in a hidden page and its start page is a tab, so a difference must show in both.
type viewer struct {
	browser Browser
	tab     Page
}

func (v viewer) observe(
	ctx context.Context, subject browser.Subject, stableFor time.Duration,
) ([]evidence.View, error) {
	hidden, err := v.browser.OpenPage(ctx, hiddenPage)
	if err != nil {
		return nil, err
	}
	first, err := hidden.Observe(ctx, subject, stableFor)
	hidden.Close()
	if err != nil {
		return nil, err
	}
	// A site may lock an account whose HTTP login it has refused a few times.
	if first.Status == http.StatusUnauthorized {
		return []evidence.View{first}, nil
	}
	second, err := v.tab.Observe(ctx, subject, stableFor)
	if err != nil {
		return nil, err
	}
	return []evidence.View{first, second}, nil
}

// verifyDraft shows that a browser with a draft's state is logged in, and gives the draft the check that says so.
// The caller has a slot for login sandboxes.
func (j *job) verifyDraft(ctx context.Context, user viewer, d *draft) error {
	if j.mayInheritCheck(d) {
		_, err := user.tab.Check(ctx, d.Check, d.User)
		// No stranger has been tried with any other scripts.
		if err == nil && d.Check.ServedDigest != "" && j.servedDigest(ctx, user.tab, d) != d.Check.ServedDigest {
			d.Check.ServedDigest = ""
		}
		// A new login that fails the old check may have met a changed site. A rebuild has no new login.
		if !isLoggedOut(err) || d.Source == core.FromRebuild {
			return err
		}
	}
	pages := pagesToCompare(j.profile, d)
	if len(pages) == 0 {
		return noCheck("Cubby knows no page of the site; name one that needs the login with --start-url")
	}
	return j.withExtraSandbox(host.LoginSpec{Network: pageNetwork(j.profile)}, func(stranger *loginSandbox) error {
		tab, err := stranger.browser.OpenPage(ctx, visibleTab)
		if err != nil {
			return err
		}
		search := derivation{profile: j.profile, draft: d, user: user, stranger: viewer{stranger.browser, tab}}
		if err := search.run(ctx, pages); err != nil {
			return err
		}
		digest := j.servedDigest(ctx, user.tab, d)
		if digest != "" && j.serverRefusesStrangers(ctx, stranger, tab, d) {
			d.Check.ServedDigest = digest
		}
		// A fork that is logged out must reach the same hosts as the stranger did, for its check to say so.
		return j.addPageHosts(stranger, d, time.Time{})
	})
}

// mayInheritCheck reports whether a draft may use the check that it has from the current generation.
func (j *job) mayInheritCheck(d *draft) bool {
	if !hasCheck(j.profile, d.Login) {
		return false
	}
	if d.Source == core.FromRebuild {
		return true
	}
	onSameSite := ownPage(j.profile) != "" || evidence.OriginOf(d.LandedURL) == evidence.OriginOf(d.Check.URL)
	return onSameSite && d.User == j.current.User && time.Since(d.Check.DerivedAt) < checkLifetime
}

// pagesToCompare returns the pages that may tell the user from a stranger, best first. All have the site's origin.
func pagesToCompare(p core.Profile, d *draft) []string {
	first := cmp.Or(ownPage(p), d.LandedURL)
	if first == "" {
		return nil
	}
	site := evidence.OriginOf(first)
	// The form comes last, because some sites end the session of a user who loads it.
	candidates := []string{ownPage(p), d.LandedURL, site + "/", d.formURL}
	if !evidence.IsLasting(d.LandedURL) {
		candidates = []string{ownPage(p), site + "/", d.LandedURL, d.formURL}
	}
	var pages []string
	for _, page := range candidates {
		if evidence.OriginOf(page) == site && !slices.Contains(pages, page) {
			pages = append(pages, page)
		}
	}
	return pages
}

func noCheck(reason string) error {
	return failure(core.CauseNoCheck,
		"no check can tell whether it is logged in: %s, or accept unjudged logins with --no-check", reason)
}

// derivation compares pages as the user and a stranger see them, until a page gives a check.
type derivation struct {
	profile        core.Profile
	draft          *draft
	user, stranger viewer
}

// run gives the draft the check of the first page that has one.
func (w derivation) run(ctx context.Context, pages []string) error {
	var findings []*evidence.NoCheckError
	isLandingUsable := true
	for i, page := range pages {
		finding, err := w.compare(ctx, page, i == 0, usualStableTime)
		if err != nil {
			return err
		}
		if finding == nil {
			if !isLandingUsable {
				w.draft.LandedURL = w.draft.Check.UserURL
			}
			return nil
		}
		if w.isFinal(page, finding) {
			return explainFinding(finding)
		}
		if page == w.draft.LandedURL && finding.Finding != evidence.NoDifference {
			isLandingUsable = false
		}
		findings = append(findings, finding)
	}
	firstAlike := slices.IndexFunc(findings, func(finding *evidence.NoCheckError) bool {
		return finding.Finding == evidence.NoDifference
	})
	if firstAlike < 0 {
		return explainFinding(findings[0])
	}
	// An application may draw itself long after its last request.
	finding, err := w.compare(ctx, pages[firstAlike], firstAlike == 0, longStableTime)
	if err != nil || finding == nil {
		return err
	}
	return explainFinding(finding)
}

// isFinal reports whether a finding makes other pages pointless. If a page that should know the user does not,
// then a difference on another page would show only that a login was begun.
func (w derivation) isFinal(page string, finding *evidence.NoCheckError) bool {
	if page == ownPage(w.profile) {
		return finding.Finding != evidence.NoDifference
	}
	// A site may answer its form with the user's page, and still show the form to anyone who loads that address.
	isForm := page == w.draft.SignInURL || page == w.draft.formURL
	return page == w.draft.LandedURL && !isForm && finding.Finding == evidence.UserIsStranger
}

func explainFinding(finding *evidence.NoCheckError) error {
	switch finding.Finding {
	case evidence.UserIsStranger:
		return browser.LoggedOutError(finding.Why)
	case evidence.PageFailed:
		return browser.Unavailable(finding.Why)
	}
	return noCheck(finding.Why +
		"; name a page that needs the login with --check-url, or what only the user is shown with --selector")
}

// compare gives the draft a check of a page, or returns why the page has none.
// The owner's selector applies to the first page alone.
func (w derivation) compare(
	ctx context.Context, page string, isFirst bool, stableFor time.Duration,
) (*evidence.NoCheckError, error) {
	comparison := evidence.Comparison{
		URL:          page,
		LoginOrigins: w.draft.loginOrigins,
		FormURL:      w.draft.SignInURL,
		LoginPrefix:  w.profile.Check.LoginURL,
	}
	if isFirst {
		comparison.Selector = w.profile.Check.Selector
	}
	subject := browser.Subject{URL: page, User: w.draft.User, Selector: comparison.Selector}
	var userErr, strangerErr error
	var both sync.WaitGroup
	both.Go(func() { comparison.User, userErr = w.user.observe(ctx, subject, stableFor) })
	both.Go(func() { comparison.Stranger, strangerErr = w.stranger.observe(ctx, subject, stableFor) })
	both.Wait()
	if err := cmp.Or(userErr, strangerErr); err != nil {
		return nil, err
	}
	check, err := evidence.Derive(comparison)
	if finding, found := errors.AsType[*evidence.NoCheckError](err); found {
		return finding, nil
	}
	if err != nil {
		return nil, err
	}
	check.Settings = checkSettingsDigest(w.profile)
	check.DerivedAt = now()
	w.draft.Check = check
	return nil, nil
}
