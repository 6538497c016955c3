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
	turn    *turn
	masks   mask.Set
	// sitesMasks is the jar's set that was last added to masks.
	sitesMasks *mask.Set
	// earned are the markers that its reply's cookies call for, and usedPartition is set if one of those cookies is Partitioned.
	earned        []webstate.Cookie
	usedPartition bool
	// redeemErr is from saving the cookies that its receipt stood for. Take reports it.
	redeemErr error
}

// Begin waits for a request's turn, if it needs one, and reads its cookies. Its URL must be the one that
// is dialled and sent. If it is misaddressed, its reply is searched, but it neither gets nor sets a cookie.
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
	if ordered := v.read(); ordered {
		var err error
		if v.turn, err = j.awaitTurn(ctx, v.request); err != nil {
			return nil, err
		}
		v.read()
	}
	return v, nil
}

// read picks the visit's cookies, and reports whether they call for a turn.
func (v *Visit) read() (ordered bool) {
	j, now := v.jar, time.Now()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.visits++
	v.number, v.carried = j.visits, nil
	for _, e := range j.entries {
		if v.carries(e, now) {
			v.carried = append(v.carried, e.Cookie)
		}
	}
	slices.SortStableFunc(v.carried, func(a, b webstate.Cookie) int { return len(b.Path) - len(a.Path) })
	v.sitesMasks = j.masksOf(v.site)
	v.masks = *v.sitesMasks
	return len(v.carried) > 0 && j.orders(v.request)
}

// AddTo puts the cookies into a request's header, in place of the guest's of the same names. It reports whether there were any.
func (v *Visit) AddTo(header http.Header) bool {
	if len(v.carried) == 0 {
		return false
	}
	// These go first, or an open quote in one of the guest's could make them part of its value.
	var pairs []string
	names := map[string]bool{}
	for _, c := range v.carried {
		pairs, names[c.Name] = append(pairs, strings.TrimPrefix(c.Name+"="+c.Value, "=")), true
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
