package jar

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"cubby/internal/guest/proto/webstate"
)

// request is what a request's markers and headers say about the cookies that it may carry and set.
// A guest can lie in both. They guard the login against pages, not against the guest.
type request struct {
	place
	method string
	// bare is set for a request that neither carries cookies nor sets any.
	bare bool
	// static is set for an image or the like.
	static bool

	// browser is false for a client such as curl, which has no rules for SameSite and is given no markers.
	browser bool
	// strict, lax and none are set if the request carries the cookies with that SameSite.
	strict, lax, none bool
	// recent is set if it carries the cookies that were set without SameSite within postGrace.
	recent bool
	// partition is the partition whose cookies it carries, or zero.
	partition partition
	// loadsPage is set for a navigation, and loadsTab if the navigation is known to be a tab's and not a frame's.
	loadsPage, loadsTab bool
	// needsPartition is set if it was made in a partition that has no marker yet.
	needsPartition bool
	// missing are the markers that the browser seems to have lost, or never to have had.
	missing []webstate.Cookie
	// receipt is the value of its receiptMarker.
	receipt string
}

var staticDestinations = []string{"image", "style", "script", "font", "audio", "video"}

func requestOf(out *http.Request) request {
	header := out.Header
	r := request{place: placeOf(out.URL), method: out.Method}
	r.static = slices.Contains(staticDestinations, header.Get("Sec-Fetch-Dest"))
	// The reply to TRACE or TRACK repeats the request.
	r.bare = strings.EqualFold(r.method, http.MethodTrace) || strings.EqualFold(r.method, "TRACK")
	r.browser = isFromBrowser(header, r.secure)
	if !r.browser {
		r.strict, r.lax, r.none = true, true, true
		r.partition = ownPartition(r.site)
		return r
	}

	markers := markersIn(header)
	_, r.strict = markers[strictMarker]
	_, r.lax = markers[laxMarker]
	_, r.none = markers[noneMarker]
	_, r.recent = markers[recentMarker]
	r.partition = parsePartition(markers[partitionMarker])
	r.receipt = markers[receiptMarker]

	r.loadsPage, r.loadsTab = isNavigation(header), isTabNavigation(header)
	r.recent = r.recent || r.loadsTab
	r.allowForMissingMarkers(header)
	includesCredentials := r.none || isWebSocket(header) || storageAccess(header) != ""
	r.needsPartition = r.secure && r.partition == (partition{}) && includesCredentials
	return r
}

// allowForMissingMarkers serves a browser whose cookies were cleared, or whose login did not yet cover the site.
// Most requests without markers look just like credentials: "omit". So only a request that would certainly
// have carried a marker counts as missing it.
func (r *request) allowForMissingMarkers(header http.Header) {
	switch {
	case r.loadsTab && (!r.none || r.partition != ownPartition(r.site)):
		sameSite := header.Get("Sec-Fetch-Site") != "cross-site"
		r.strict = r.strict || sameSite
		r.lax = r.lax || sameSite || r.hasSafeMethod()
		r.none, r.partition = true, ownPartition(r.site)
		r.missing = siteMarkers(r.site)
	case !r.none && storageAccess(header) == "active":
		r.none = true
		r.missing = []webstate.Cookie{newMarker(noneMarker, webstate.None, r.site)}
	case !r.secure && r.loadsPage && !r.lax:
		// This may be a frame in another site, so it gets no cookie. Such a frame cannot set these markers either.
		r.missing = []webstate.Cookie{
			newMarker(strictMarker, webstate.Strict, r.site),
			newMarker(laxMarker, webstate.Lax, r.site),
		}
	}
}

func (r request) hasSafeMethod() bool {
	return r.method == http.MethodGet || r.method == http.MethodHead
}

// carries reports whether a cookie goes with the request.
func (r request) carries(e entry, now time.Time) bool {
	if r.bare || e.site != r.site || e.ExpiredAt(now.Unix()) || !r.matches(e.Cookie) {
		return false
	}
	partitioned := e.PartitionKey != ""
	if partitioned && partitionOf(e.Cookie) != r.partition {
		return false
	}
	switch e.SameSite {
	case webstate.None:
		// A browser that blocks third-party cookies still sends partitioned ones. Plain HTTP never has noneMarker.
		return r.none || r.lax || partitioned
	case webstate.Strict:
		return r.strict
	}
	return r.lax || (r.recent && now.Before(e.postsUntil))
}

// sets reports whether SameSite lets the reply set a cookie. A tab's reply may set any, whichever site linked to it.
func (r request) sets(e entry) bool {
	if e.SameSite == webstate.None {
		return r.none || r.lax || e.PartitionKey != ""
	}
	return r.lax || r.loadsTab || r.needsReceipt()
}
