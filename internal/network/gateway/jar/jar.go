// Package jar keeps a login's HttpOnly cookies where no guest can read them.
//
// Many gateways share one Jar. Each request is a Visit, which gets cookies and
// takes in its reply's as a browser would (RFC 6265bis), and waits for its turn
// where the site rotates them. No error of this package quotes a cookie.
//
// A request's headers do not tell how SameSite, partitions and credentials modes
// apply to it, so the browser decides: see Markers.
package jar

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"cubby/internal/guest/proto/webstate"
	"cubby/internal/network/gateway/mask"
)

// Order says when requests take turns. The zero Order is Auto.
type Order string

// The orders. Auto is Never until a reply has replaced a cookie's value, and Always from then on.
const (
	Auto   Order = "auto"
	Always Order = "always"
	Never  Order = "never"
)

// Contents is all of a jar that outlives it.
type Contents struct {
	// Sites are those whose hosts the jar covers, as SiteOf names them.
	Sites []string `json:"sites"`
	// Rotates is set once a reply has replaced a cookie's value.
	Rotates bool `json:"rotates"`
	// Cookies are oldest first.
	Cookies []webstate.Cookie `json:"cookies"`
}

// entry is a cookie and what is known of it only while the jar lives.
type entry struct {
	webstate.Cookie
	site string
	// setBy numbers the visit whose reply gave it its value.
	setBy uint64
	// postsUntil is how long it follows a form that is posted from another site.
	postsUntil time.Time
}

// Jar is safe for concurrent use.
type Jar struct {
	sites []string
	save  func(Contents) error
	turn  *semaphore.Weighted

	// saving keeps saves in the order of their changes, while requests go on reading. It is taken before mu.
	saving  sync.Mutex
	unsaved bool

	mu      sync.Mutex
	order   Order
	rotates bool
	entries []entry // oldest first
	visits  uint64
	// masks has a site's set until one of its cookies changes.
	masks     map[string]*mask.Set
	longPolls []uint64
	// held are the replies that wait for a receipt, oldest first.
	held []heldReply
}

// New returns a jar that calls save after each change, in order, before the reply that caused it goes on.
// It leaves out a cookie that no header could carry, and any marker.
func New(contents Contents, save func(Contents) error) *Jar {
	j := &Jar{save: save, turn: semaphore.NewWeighted(wholeTurn), rotates: contents.Rotates, masks: map[string]*mask.Set{}}
	for _, site := range contents.Sites {
		j.sites = append(j.sites, plainHost(site))
	}
	for _, c := range contents.Cookies {
		if fitsHeader(c) && !isMarker(c.Name) {
			j.entries = append(j.entries, entry{Cookie: c, site: SiteOf(c.Domain)})
		}
	}
	return j
}

// Contents returns a copy, without the cookies that have expired.
func (j *Jar) Contents() Contents {
	j.mu.Lock()
	defer j.mu.Unlock()
	contents, now := Contents{Sites: append([]string{}, j.sites...), Rotates: j.rotates, Cookies: []webstate.Cookie{}}, time.Now().Unix()
	for _, e := range j.entries {
		if !e.ExpiredAt(now) {
			contents.Cookies = append(contents.Cookies, e.Cookie)
		}
	}
	return contents
}

// SetOrder holds for the requests that begin after it.
func (j *Jar) SetOrder(order Order) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.order = order
}

// Covers reports whether a host's HttpOnly cookies belong in the jar. A nil jar covers none.
func (j *Jar) Covers(host string) bool { return j != nil && slices.Contains(j.sites, SiteOf(host)) }
