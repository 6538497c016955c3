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
	"cubby/internal/host/supervisor"
)

const (
	// A page counts as drawn when it has not changed for usualCalm. If that shows no difference, it is given slowCalm.
	usualCalm, slowCalm = 400 * time.Millisecond, 3 * time.Second
	// checkLife is how long new logins take over the last one's check. The site may change, so that a stranger passes it.
	checkLife = 24 * time.Hour
)

// viewer is a browser that loads pages for a comparison, in a tab and in a hidden page.
// A fork's check runs in a hidden page and its start page is a tab, so what counts must show in both.
type viewer struct {
	*browser.Browser
	tab *browser.Page
}

func (v viewer) observe(ctx context.Context, subject browser.Subject, calm time.Duration) ([]evidence.View, error) {
	hidden, err := v.OpenPage(ctx, true)
	if err != nil {
		return nil, err
	}
	first, err := hidden.Observe(ctx, subject, calm)
	hidden.Close()
	if err != nil {
		return nil, err
	}
	// A site may lock an account whose HTTP login it has refused a few times.
	if first.Status == http.StatusUnauthorized {
		return []evidence.View{first}, nil
	}
	second, err := v.tab.Observe(ctx, subject, calm)
	return []evidence.View{first, second}, err
}

// prove shows that a browser which has a draft's state is logged in, and gives the draft the check that says so.
func (j *job) prove(ctx context.Context, user viewer, d *draft) error {
	if j.mayKeepCheck(d) {
		_, err := user.tab.Check(ctx, d.Check, d.User)
		// A new login that fails the old check may have met a changed site. A rebuild has no new login.
		if !isLoggedOut(err) || d.Source == core.FromRebuild {
			return err
		}
	}
	pages := pagesToCompare(j.profile, d)
	if len(pages) == 0 {
		return noCheck("Cubby knows no page of the site; name one that needs the login with --start-url")
	}
	// The caller has an errand's slot.
	stranger := host.LoginSpec{Profile: j.profile, Network: pageNetwork(j.profile)}
	return j.host.WithLoginSandbox(j.ctx, stranger, inBrowser(func(e *supervisor.Session, b *browser.Browser) error {
		tab, err := b.OpenPage(ctx, false)
		if err != nil {
			return err
		}
		work := derivation{profile: j.profile, draft: d, user: user, stranger: viewer{b, tab}}
		if err := work.run(ctx, pages); err != nil {
			return err
		}
		// A fork that is logged out must get as far as the stranger did, for its check to say so.
		return j.notePageHosts(e, d, time.Time{})
	}))
}

func (j *job) mayKeepCheck(d *draft) bool {
	if !hasCheck(j.profile, d.Login) {
		return false
	}
	if d.Source == core.FromRebuild {
		return true
	}
	onSameSite := ownPage(j.profile) != "" || evidence.OriginOf(d.LandedURL) == evidence.OriginOf(d.Check.URL)
	return onSameSite && d.User == j.current.User && time.Since(d.Check.DerivedAt) < checkLife
}

// pagesToCompare returns those that may tell the user from a stranger, best first. All are on the site's own origin.
func pagesToCompare(p core.Profile, d *draft) []string {
	first := cmp.Or(ownPage(p), d.LandedURL)
	if first == "" {
		return nil
	}
	site := evidence.OriginOf(first)
	// The form comes last, since some sites end the session of a user who loads it.
	wanted := []string{ownPage(p), d.LandedURL, site + "/", d.formURL}
	if !evidence.IsLasting(d.LandedURL) {
		wanted = []string{ownPage(p), site + "/", d.LandedURL, d.formURL}
	}
	var pages []string
	for _, page := range wanted {
		if evidence.OriginOf(page) == site && !slices.Contains(pages, page) {
			pages = append(pages, page)
		}
	}
	return pages
}

func noCheck(why string) error {
	return &refusal{cause: core.CauseNoCheck, reason: "no check can tell whether it is logged in: " + why +
		", or accept unjudged logins with --no-check"}
}

// derivation compares pages as the user and a stranger see them, until one gives a check.
type derivation struct {
	profile        core.Profile
	draft          *draft
	user, stranger viewer
}

func (w derivation) run(ctx context.Context, pages []string) error {
	var findings []*evidence.NoCheckError
	isLandingUsable := true
	for _, page := range pages {
		finding, err := w.try(ctx, page, page == pages[0], usualCalm)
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
			return errorOfFinding(finding)
		}
		isLandingUsable = isLandingUsable && (page != w.draft.LandedURL || finding.Finding == evidence.NoDifference)
		findings = append(findings, finding)
	}
	public := slices.IndexFunc(findings, func(f *evidence.NoCheckError) bool { return f.Finding == evidence.NoDifference })
	if public < 0 {
		return errorOfFinding(findings[0])
	}
	// An application may draw itself long after its last request.
	finding, err := w.try(ctx, pages[public], public == 0, slowCalm)
	if err != nil || finding == nil {
		return err
	}
	return errorOfFinding(finding)
}

// isFinal reports whether a finding makes other pages pointless. If a page that should know the user does not,
// then a difference on another page would show only that a login was begun.
func (w derivation) isFinal(page string, finding *evidence.NoCheckError) bool {
	if page == ownPage(w.profile) {
		return finding.Finding != evidence.NoDifference
	}
	// A site may answer its form with the user's page, and show the form at that address to anyone.
	isForm := page == w.draft.SignInURL || page == w.draft.formURL
	return page == w.draft.LandedURL && !isForm && finding.Finding == evidence.UserIsStranger
}

func errorOfFinding(finding *evidence.NoCheckError) error {
	switch finding.Finding {
	case evidence.UserIsStranger:
		return browser.LoggedOutError(finding.Why)
	case evidence.PageFailed:
		return browser.Unavailable(finding.Why)
	}
	return noCheck(finding.Why + "; name a page that needs the login with --check-url, or what only the user is shown with --selector")
}

// try gives the draft a check of a page, or returns why that page has none. The owner's selector is for the first page alone.
func (w derivation) try(ctx context.Context, page string, isFirst bool, calm time.Duration) (*evidence.NoCheckError, error) {
	d := w.draft
	comparison := evidence.Comparison{URL: page, LoginOrigins: d.loginOrigins, FormURL: d.SignInURL, LoginPrefix: w.profile.Check.LoginURL}
	if isFirst {
		comparison.Selector = w.profile.Check.Selector
	}
	subject := browser.Subject{URL: page, User: d.User, Selector: comparison.Selector}
	var userErr, strangerErr error
	var both sync.WaitGroup
	both.Go(func() { comparison.User, userErr = w.user.observe(ctx, subject, calm) })
	both.Go(func() { comparison.Stranger, strangerErr = w.stranger.observe(ctx, subject, calm) })
	both.Wait()
	if err := cmp.Or(userErr, strangerErr); err != nil {
		return nil, err
	}
	check, err := evidence.Derive(comparison)
	if finding, found := errors.AsType[*evidence.NoCheckError](err); found {
		return finding, nil
	}
	check.Settings, check.DerivedAt = checkSettingsOf(w.profile), now()
	d.Check = check
	return nil, err
}
