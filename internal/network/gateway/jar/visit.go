package jar

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"cubby/internal/guest/proto/webstate"
	"cubby/internal/network/gateway/mask"
)

// Visit is one request and its reply. Only Sent may be called from another goroutine.
type Visit struct {
	jar *Jar
	request
	// number tells which of two visits read the jar first.
	number  uint64
	carried []webstate.Cookie
	lock    *heldLock
	masks   mask.Set
	// sitesMasks is the jar's set that was last added to masks.
	sitesMasks *mask.Set
	// briefMarkers are the markers that its reply's cookies call for.
	briefMarkers []webstate.Cookie
	// usedPartition is set if any of its reply's cookies is Partitioned.
	usedPartition bool
	// redeemErr is from saving the cookies that its receipt stood for. StoreCookies reports it.
	redeemErr error
}

// Begin takes the jar's lock if the request needs it, and picks the request's cookies. The request's URL must be
// the URL that is dialled and sent. A misaddressed request neither gets nor sets a cookie, but its reply is masked.
// Begin fails only if ctx ends. Otherwise End must be called.
func (j *Jar) Begin(ctx context.Context, out *http.Request, misaddressed bool) (*Visit, error) {
	v := &Visit{jar: j, request: requestOf(out)}
	v.bare = v.bare || misaddressed
	if v.needsPartition {
		v.partition = newUnnamedPartition()
	}
	if v.receipt != "" {
		v.redeemErr = j.redeem(v.receipt)
	}
	if needsLock := v.pickCookies(); !needsLock {
		return v, nil
	}
	var err error
	v.lock, err = j.acquireLock(ctx, v.request)
	if err != nil {
		return nil, err
	}
	v.pickCookies() // again, since the lock's previous holder may have changed them
	return v, nil
}

// pickCookies chooses the cookies that the visit carries, and reports whether sending them needs the jar's lock.
func (v *Visit) pickCookies() (needsLock bool) {
	j, now := v.jar, time.Now()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.visits++
	v.number = j.visits
	v.carried = nil
	for _, e := range j.entries {
		if v.carries(e, now) {
			v.carried = append(v.carried, e.Cookie)
		}
	}
	slices.SortStableFunc(v.carried, func(a, b webstate.Cookie) int { return len(b.Path) - len(a.Path) })
	v.sitesMasks = j.masksOf(v.site)
	v.masks = *v.sitesMasks
	return len(v.carried) > 0 && j.serialises(v.request)
}

// AddTo puts the visit's cookies into a request's header, replacing the guest's cookies of the same names.
// It reports whether there were any.
func (v *Visit) AddTo(header http.Header) bool {
	if len(v.carried) == 0 {
		return false
	}
	// The jar's cookies go first, or an open quote in a guest's cookie could make them part of its value.
	var pairs []string
	names := map[string]bool{}
	for _, c := range v.carried {
		pairs = append(pairs, strings.TrimPrefix(c.Name+"="+c.Value, "="))
		names[c.Name] = true
	}
	for _, pair := range cookiePairs(header) {
		name, _, named := strings.Cut(pair, "=")
		if !named {
			name = ""
		}
		if !names[trim(name)] {
			pairs = append(pairs, pair)
		}
	}
	header.Set("Cookie", strings.Join(pairs, "; "))
	return true
}
