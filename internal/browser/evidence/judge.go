package evidence

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"cubby/internal/core"
	"cubby/internal/sys/tail"
)

// Outcome is what a view shows about a login.
type Outcome int

// The outcomes. The zero value is LoggedOut, so that nothing passes by default.
const (
	LoggedOut Outcome = iota
	LoggedIn
	// SignedOnAgain means that the site's session had ended, and that its provider made a new session during this load.
	SignedOnAgain
	// Unavailable means that the site failed, which shows nothing about the login.
	Unavailable
)

// Verdict is an outcome with its reason.
type Verdict struct {
	Outcome
	Why string
	// MayChange is set if the page may only be slow to draw, so that the verdict stands only after a wait.
	MayChange bool
}

// Passes reports whether the browser that loaded the view is logged in now.
func (v Verdict) Passes() bool { return v.Outcome == LoggedIn || v.Outcome == SignedOnAgain }

func loggedOut(format string, args ...any) Verdict {
	return Verdict{Outcome: LoggedOut, Why: fmt.Sprintf(format, args...)}
}

// shown cleans and shortens a page's text for use in a message.
func shown(text string) string { return fmt.Sprintf("%.200s", tail.Clean(text)) }

// Judge says whether a view of a check's page is the user's.
func Judge(check core.DerivedCheck, view View) Verdict {
	if verdict, decided := judgeAnswer(check, view); decided {
		return verdict
	}
	verdict := judgeContent(check, view)
	if verdict.Outcome == LoggedOut && verdict.MayChange && view.Troubled {
		why := "the requests of " + shown(view.URL) + " met a server's error"
		return Verdict{Outcome: Unavailable, Why: why, MayChange: true}
	}
	if verdict.Outcome == LoggedIn && !check.AlwaysSignsOn && passesThrough(view, check.LoginOrigins) {
		verdict.Outcome = SignedOnAgain
	}
	return verdict
}

func passesThrough(view View, origins []string) bool {
	return slices.ContainsFunc(view.Origins, func(origin string) bool { return slices.Contains(origins, origin) })
}

// judgeAnswer decides by where the load has ended, and by its status.
func judgeAnswer(check core.DerivedCheck, view View) (verdict Verdict, decided bool) {
	asked, ended := shown(check.URL), shown(view.URL)
	atLoginPrefix := check.LoginPrefix != "" && strings.HasPrefix(view.Address, check.LoginPrefix)
	atStrangerURL := check.StrangerURL != "" && shapeOf(view.URL) == shapeOf(check.StrangerURL)
	switch origin := OriginOf(view.URL); {
	case atLoginPrefix || atStrangerURL || slices.Contains(check.LoginOrigins, origin):
		return loggedOut("%s led to the login page, %s", asked, ended), true
	case origin != OriginOf(check.URL) && origin != "":
		return loggedOut("%s led to another origin, %s", asked, ended), true
	case view.Outage != nil:
		return Verdict{Outcome: Unavailable, Why: view.Outage.Error()}, true
	case isRefusal(view.Status), check.StrangerStatus != 0 && view.Status == check.StrangerStatus:
		return loggedOut("%s answered %d", ended, view.Status), true
	case view.Status >= http.StatusBadRequest && check.Selector == "":
		why := fmt.Sprintf("%s answered %d; if that lasts, name another page with --check-url", ended, view.Status)
		return Verdict{Outcome: Unavailable, Why: why}, true
	case origin == "":
		return loggedOut("%s led to no page of the web", asked), true
	}
	return Verdict{}, false
}

// judgeContent decides by the requests and signs of a page that is on the site's own origin.
func judgeContent(check core.DerivedCheck, view View) Verdict {
	page := shown(view.URL)
	if check.Selector != "" && !view.HasSelector {
		verdict := loggedOut("%s has nothing that matches %.200q", page, check.Selector)
		verdict.MayChange = !view.AsksPassword
		return verdict
	}
	if check.ByOwner {
		return Verdict{Outcome: LoggedIn}
	}
	if view.AsksPassword && !check.AsksUser {
		return loggedOut("%s asks for a password", page)
	}
	if key := refusedRequest(check, view); key != "" {
		verdict := loggedOut("the request %s was answered with %d", shown(key), view.Requests[key])
		// The page may be about to renew its token, and to ask again.
		verdict.MayChange = true
		return verdict
	}
	if why := whyNotTheUsers(check, view); why != "" {
		return Verdict{Outcome: LoggedOut, Why: page + " " + why, MayChange: true}
	}
	// A page may draw cached content before it asks its server.
	return Verdict{Outcome: LoggedIn, MayChange: len(check.Requests) > 0 && !hasSucceeded(check.Requests, view)}
}

func hasSucceeded(keys []string, view View) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return isSuccess(view.Requests[key]) })
}

// refusedRequest returns the key of a request whose refusal means that the login has ended, or "".
// A request that the check does not know counts only if no request that needs the login has succeeded.
func refusedRequest(check core.DerivedCheck, view View) string {
	for _, key := range check.Requests {
		if status := view.Requests[key]; isRefusal(status) || status == Redirected {
			return key
		}
	}
	if len(check.Requests) == 0 || hasSucceeded(check.Requests, view) {
		return ""
	}
	for _, key := range view.requestsWhere(isRefusal) {
		if !slices.Contains(check.RefusedToUser, key) {
			return key
		}
	}
	return ""
}

// whyNotTheUsers says how a page differs from the user's view, or returns "" if the page has the user's signs.
func whyNotTheUsers(check core.DerivedCheck, view View) string {
	ofUser, ofStranger := shareOf(check.UserSigns, view), shareOf(check.StrangerSigns, view)
	// A page's content may link to the login page, so a way to log out outweighs that.
	offersLogout := slices.ContainsFunc(check.UserSigns, isSignOut) && ofUser >= ofStranger
	hasMoved := shapeOf(view.URL) != shapeOf(check.UserURL)
	// A site's notice of an ended session has some of its layout too.
	mayBeNotice := ofUser < 0.5 && !offersLogout && (hasMoved || offersLogin(view))
	switch {
	case hasMoved && loginStepPath.MatchString(pathOf(view.URL)):
		return "is a step of the login"
	case ofStranger >= 0.5 && !offersLogout:
		return "offers to log in, as it does to a stranger"
	case len(check.UserSigns) > 0 && (ofUser == 0 || mayBeNotice):
		return "lacks what the user is shown, such as " + describeSign(firstMissing(check.UserSigns, view))
	case len(check.UserSigns) == 0 && hasMoved:
		return "is not where the user is led"
	}
	return ""
}

func firstMissing(signs []string, view View) string {
	at := slices.IndexFunc(signs, func(sign string) bool { return !slices.Contains(view.Signs, sign) })
	return signs[max(at, 0)]
}
