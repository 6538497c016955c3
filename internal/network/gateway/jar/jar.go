// Package jar keeps a login's HttpOnly cookies where no guest can read them.
//
// Many gateways share one Jar. Each request is a Visit, which gets cookies and stores its reply's cookies
// as a browser would (RFC 6265bis). Where the site rotates its cookies, requests are serialised by the jar's lock.
// No error of this package quotes a cookie.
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

// Order says when requests are serialised. The zero Order is Auto.
type Order string

// The orders. Auto is Never until a reply has replaced a cookie's value, and Always from then on.
const (
	Auto   Order = "auto"
	Always Order = "always"
	Never  Order = "never"
)

// Contents is the part of a jar that is stored.
type Contents struct {
	// Sites are the sites whose hosts the jar covers, as SiteOf names them.
	Sites []string `json:"sites"`
	// Rotates is set once a reply has replaced a cookie's value.
	Rotates bool `json:"rotates"`
	// Cookies are oldest first.
	Cookies []webstate.Cookie `json:"cookies"`
}

// entry is a cookie, with what is known about it only in memory.
type entry struct {
	webstate.Cookie
	site string
	// setBy is the number of the visit whose reply set the value.
	setBy uint64
	// postsUntil is until when the cookie is sent with a form that another site posts.
	postsUntil time.Time
}

// Jar holds one login's sealed cookies. It is safe for concurrent use.
type Jar struct {
	sites []string
	save  func(Contents) error
	// requestLock serialises requests. Static requests share it; see lock.go.
	requestLock *semaphore.Weighted

	// saving keeps saves in the order of their changes, while requests go on reading. It is taken before mu.
	saving  sync.Mutex
	unsaved bool

	mu    sync.Mutex
	order Order
	// holdLimit is zero for defaultHoldLimit.
	holdLimit time.Duration
	rotates   bool
	entries   []entry // oldest first
	visits    uint64
	// masks caches each site's set until one of the site's cookies changes.
	masks map[string]*mask.Set
	// longPolls are the routes that are exempt from requestLock, oldest first.
	longPolls []uint64
	// pending are the replies that wait for a receipt, oldest first.
	pending []pendingReply
}

// New returns a jar that calls save after each change, in order, before the reply that caused it goes on.
// It leaves out a cookie that no header could carry, and any marker.
func New(contents Contents, save func(Contents) error) *Jar {
	j := &Jar{
		save:        save,
		requestLock: semaphore.NewWeighted(exclusiveWeight),
		rotates:     contents.Rotates,
		masks:       map[string]*mask.Set{},
	}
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
	now := time.Now().Unix()
	contents := Contents{Sites: append([]string{}, j.sites...), Rotates: j.rotates, Cookies: []webstate.Cookie{}}
	for _, e := range j.entries {
		if !e.ExpiredAt(now) {
			contents.Cookies = append(contents.Cookies, e.Cookie)
		}
	}
	return contents
}

// SetOrder sets the order of the requests that begin from now on.
func (j *Jar) SetOrder(order Order) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.order = order
}

// Covers reports whether a host's HttpOnly cookies belong in the jar. A nil jar covers none.
func (j *Jar) Covers(host string) bool { return j != nil && slices.Contains(j.sites, SiteOf(host)) }
