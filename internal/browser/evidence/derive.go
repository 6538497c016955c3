package evidence

import (
	"net/http"
	"slices"
	"strings"

	"cubby/internal/core"
)

const (
	maxRequests     = 20
	maxLoginOrigins = 16
)

// Comparison holds views of one page: as the logged-in user sees it, and as a stranger without the login sees it.
type Comparison struct {
	URL string
	// User and Stranger each have at least one view.
	// With two, content that changes from load to load is not mistaken for a difference.
	User, Stranger []View
	// LoginOrigins are the origins of the login's identity provider. FormURL is where the login found its form.
	LoginOrigins []string
	FormURL      string
	// LoginPrefix and Selector are the rules that the profile's owner has given for this page, if any.
	LoginPrefix, Selector string
}

// Finding says why a comparison gives no check.
type Finding int

// The findings.
const (
	// NoDifference means that the page looks the same to the user and to a stranger, as a public page does.
	NoDifference Finding = iota
	// UserIsStranger means that the page treats the user as logged out.
	UserIsStranger
	// PageFailed means that the user or the stranger got no usable answer.
	PageFailed
)

// NoCheckError says why a comparison gives no check.
type NoCheckError struct {
	Finding
	Why string
}

func (e *NoCheckError) Error() string { return e.Why }

// Derive returns a check that passes each of the user's views, and none of the stranger's.
// Its error is a *NoCheckError.
func Derive(c Comparison) (core.DerivedCheck, error) {
	check := c.deriveFromAnswers()
	if err := c.requireUser(check); err != nil {
		return core.DerivedCheck{}, err
	}
	check.LoginPage = c.loginPage(check)
	hasOwnRule := check.Selector != "" || slices.ContainsFunc(c.Stranger, func(view View) bool {
		return check.LoginPrefix != "" && strings.HasPrefix(view.Address, check.LoginPrefix)
	})
	if hasOwnRule && c.requireStrangerFails(check) == nil {
		return check, nil
	}
	check.ByOwner = false
	hasEvidence := c.deriveFromContent(&check)
	if err := c.requireUser(check); err != nil {
		return core.DerivedCheck{}, err
	}
	if err := c.requireNoLoginStep(check); err != nil {
		return core.DerivedCheck{}, err
	}
	if err := c.requireStrangerFails(check); err != nil {
		return core.DerivedCheck{}, err
	}
	if !hasEvidence {
		return core.DerivedCheck{}, c.noDifference()
	}
	return check, nil
}

func (c Comparison) lastUser() View     { return c.User[len(c.User)-1] }
func (c Comparison) lastStranger() View { return c.Stranger[len(c.Stranger)-1] }

func (c Comparison) noDifference() error {
	return &NoCheckError{NoDifference, shown(c.URL) + " looks the same to a stranger"}
}

// deriveFromAnswers returns the part of a check that uses a load's final address and status, and the owner's rules.
func (c Comparison) deriveFromAnswers() core.DerivedCheck {
	user, stranger := c.lastUser(), c.lastStranger()
	check := core.DerivedCheck{
		URL:         c.URL,
		UserURL:     user.URL,
		LoginPrefix: c.LoginPrefix,
		Selector:    c.Selector,
		ByOwner:     true,
	}
	userOrigin := OriginOf(user.URL)
	if userOrigin != OriginOf(c.URL) && IsAlias(c.URL, user.Address) && !slices.Contains(c.LoginOrigins, userOrigin) {
		check.URL = userOrigin + pathOf(c.URL)
	}
	origins := slices.Concat(c.LoginOrigins, stranger.Origins)
	isForeign := func(origin string) bool { return origin != OriginOf(c.URL) && origin != OriginOf(check.URL) }
	check.LoginOrigins = pick(slices.Compact(slices.Sorted(slices.Values(origins))), maxLoginOrigins, isForeign)
	check.AlwaysSignsOn = passesThrough(user, check.LoginOrigins)

	// A page that leads somewhere else at each load, such as to a random article, has sent nobody away.
	userEnds := inAny(c.User, endOf)
	if sentAway := inAll(c.Stranger, endOf); len(sentAway) > 0 && !userEnds[sentAway[0]] {
		check.StrangerURL = stranger.URL
	}
	if stranger.Status >= http.StatusBadRequest && stranger.Outage == nil && user.Status < http.StatusBadRequest {
		check.StrangerStatus = stranger.Status
	}
	return check
}

func endOf(view View) []string { return []string{shapeOf(view.URL)} }

// deriveFromContent adds the page's requests and signs to a check.
// It reports whether a login explains any of the differences.
func (c Comparison) deriveFromContent(check *core.DerivedCheck) (hasEvidence bool) {
	check.AsksUser = slices.ContainsFunc(c.User, func(view View) bool { return view.AsksPassword })
	check.AsksStranger = c.lastStranger().AsksPassword
	c.deriveFromRequests(check)

	isSentAway := check.StrangerURL != "" || OriginOf(c.lastStranger().URL) != OriginOf(check.URL)
	isTurnedAway := isSentAway || check.StrangerStatus != 0
	if !isTurnedAway {
		check.StrangerSigns = pick(exclusiveSigns(c.Stranger, c.User), maxLoginSigns, isSignIn)
	}
	// A notice on cookies or age turns a stranger away too, but the page behind the notice offers everyone a login.
	isAskedForPassword := check.AsksStranger && !check.AsksUser
	isAskedToLogIn := isAskedForPassword || len(check.RefusedToStranger) > 0 || len(check.StrangerSigns) > 0
	hasEvidence = isAskedToLogIn || (isTurnedAway && !offersLogin(c.lastUser()))

	userOnly := exclusiveSigns(c.User, c.Stranger)
	check.UserSigns = loginSigns(userOnly)
	// The user's name alone may be passing content, such as a row in a list.
	hasLastingSign := slices.ContainsFunc(check.UserSigns, func(sign string) bool { return !isName(sign) })
	if hasLastingSign || (len(check.UserSigns) > 0 && !hasEvidence) {
		return true
	}
	// The layout still shows that the site's own page has answered, and not a notice in its place.
	// On a public page, the signs that only the user had may be passing content, so there the shared layout counts too.
	if !isTurnedAway {
		userOnly = inAll(c.User, signsOf)
	}
	check.UserSigns = append(check.UserSigns, pick(userOnly, maxStructureSigns, structureSign.MatchString)...)
	return hasEvidence
}

// deriveFromRequests adds the requests that succeed only for the user, and those that are refused even to the user.
func (c Comparison) deriveFromRequests(check *core.DerivedCheck) {
	succeeded := func(view View) []string { return view.requestsWhere(isSuccess) }
	refused := func(view View) []string { return view.requestsWhere(isRefusal) }
	ofUser := inAll(c.User, succeeded)
	ofStranger, refusedToStranger := inAny(c.Stranger, succeeded), inAny(c.Stranger, refused)
	check.RefusedToStranger = pick(ofUser, maxRequests, func(key string) bool {
		return refusedToStranger[key] && !ofStranger[key]
	})
	others := pick(ofUser, maxRequests, func(key string) bool { return !refusedToStranger[key] && !ofStranger[key] })
	check.Requests = slices.Concat(check.RefusedToStranger, others)
	for _, view := range c.User {
		isNew := func(key string) bool { return !slices.Contains(check.RefusedToUser, key) }
		check.RefusedToUser = append(check.RefusedToUser, pick(refused(view), maxRequests, isNew)...)
	}
}

// requireUser fails unless a check passes each of the user's views.
func (c Comparison) requireUser(check core.DerivedCheck) error {
	for _, view := range c.User {
		switch verdict := Judge(check, view); verdict.Outcome {
		case Unavailable:
			return &NoCheckError{PageFailed, verdict.Why}
		case LoggedOut:
			if check.ByOwner {
				return &NoCheckError{UserIsStranger, verdict.Why}
			}
			// The user's own views disagree, so nothing lasting was found.
			return &NoCheckError{NoDifference, verdict.Why}
		}
	}
	return nil
}

// requireNoLoginStep fails if the user's view is a step of the login, which differs from a stranger's view too.
func (c Comparison) requireNoLoginStep(check core.DerivedCheck) error {
	user := c.lastUser()
	path := pathOf(user.URL)
	wasRedirected := shapeOf(user.URL) != shapeOf(check.URL) && !strings.HasPrefix(check.URL, user.URL)
	offersLogout := slices.ContainsFunc(check.UserSigns, isSignOut)
	sameAsStranger := shapeOf(user.URL) == shapeOf(c.lastStranger().URL)
	switch {
	case loginStepPath.MatchString(path):
		return &NoCheckError{UserIsStranger, shown(c.URL) + " led to a step of the login, " + shown(user.URL)}
	case offersLogout:
	case wasRedirected && sameAsStranger && (check.AsksUser || loginPath.MatchString(path)):
		return &NoCheckError{UserIsStranger, shown(c.URL) + " led to the login page, " + shown(user.URL)}
	case check.AsksUser:
		return &NoCheckError{UserIsStranger, shown(user.URL) + " asks for a password"}
	}
	return nil
}

// requireStrangerFails fails unless a check finds each of the stranger's views logged out.
func (c Comparison) requireStrangerFails(check core.DerivedCheck) error {
	for _, view := range c.Stranger {
		verdict := Judge(check, view)
		if verdict.Outcome == Unavailable {
			return &NoCheckError{PageFailed, verdict.Why}
		}
		if verdict.Passes() {
			return c.noDifference()
		}
	}
	return nil
}

// loginPage returns an address to which the site sends only logged-out visitors, or "" if none is certain.
func (c Comparison) loginPage(check core.DerivedCheck) string {
	for _, address := range []string{check.StrangerURL, c.FormURL} {
		page := PageAt(address)
		path := pathOf(page.URL)
		switch {
		case address == "" || page.Matches(check.UserURL) || page.Matches(check.URL):
		case OriginOf(address) != OriginOf(check.URL):
			return address
		case path == "/":
			// Strangers may be sent to the front page, but so are many tasks that are logged in.
		case loginPath.MatchString(path) || !slices.Contains(c.lastUser().Signs, "link "+path):
			// A path that the user's page links to may be a script such as /index.php, which serves every page.
			return address
		}
	}
	return ""
}
