// Package evidence derives a login's check from how a page differs for the user and for a stranger,
// and judges later views of the page by that check.
//
// It drives no browser: it is given views, and returns checks and verdicts.
package evidence

import (
	"net/http"
	"slices"
)

// Redirected is the status recorded for a request that was redirected to another page, such as the login form.
const Redirected = http.StatusFound

// View is what one load of a page has shown.
type View struct {
	// Address is where the load ended, and URL is the same without the parts that may hold a token.
	Address, URL string
	// Origins are all the origins that the load has passed through.
	Origins []string
	Status  int
	// Outage, unless nil, says why the site gave no usable answer.
	Outage error
	// Troubled is set if one of the page's own requests has met a server's error.
	Troubled bool
	// Requests has the latest status of each of the page's requests to its own site, by RequestKey.
	Requests map[string]int

	// AsksPassword is set if the page shows a login form with a password field.
	AsksPassword bool
	// HasSelector is set if the owner's selector matches.
	HasSelector bool
	// Signs are the page's parts, each as a kind and a name: "link /logout", "id user-menu".
	// The script signs.js in package browser makes them.
	Signs []string
}

func isRefusal(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

func isSuccess(status int) bool {
	return status >= http.StatusOK && status < http.StatusMultipleChoices
}

// requestsWhere returns the keys of the requests whose status passes a test, in order.
func (v View) requestsWhere(test func(status int) bool) []string {
	var keys []string
	for key, status := range v.Requests {
		if test(status) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// inAll returns the items that every view has, in the first view's order.
func inAll(views []View, items func(View) []string) []string {
	common := slices.Clone(items(views[0]))
	for _, view := range views[1:] {
		has := setOf(items(view))
		common = slices.DeleteFunc(common, func(item string) bool { return !has[item] })
	}
	return common
}

// inAny returns the items that at least one view has.
func inAny(views []View, items func(View) []string) map[string]bool {
	var all []string
	for _, view := range views {
		all = append(all, items(view)...)
	}
	return setOf(all)
}

func setOf(items []string) map[string]bool {
	set := make(map[string]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// pick returns up to limit of the items that pass a test.
func pick(items []string, limit int, test func(string) bool) []string {
	var picked []string
	for _, item := range items {
		if len(picked) < limit && test(item) {
			picked = append(picked, item)
		}
	}
	return picked
}
