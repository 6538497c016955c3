package jar

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"cubby/internal/guest/proto/webstate"
)

// A marker is an HttpOnly cookie with no secret in it, which a browser holds for a whole site.
// The browser sends a marker wherever it would send a real cookie with the same attributes,
// so the markers on a request tell which sealed cookies belong on it.
const (
	markerPrefix = "__cubby_"

	// These markers have the SameSite that they are named after.
	strictMarker = markerPrefix + "strict"
	laxMarker    = markerPrefix + "lax"
	noneMarker   = markerPrefix + "none"
	// partitionMarker is Partitioned, and its value names the partition that it is in.
	partitionMarker = markerPrefix + "partition"
	// recentMarker has no SameSite, so for postGrace it is sent with a form that another site posts into a tab.
	recentMarker = markerPrefix + "recent"
	// receiptMarker shows that the browser took Lax cookies from the reply that its value names. See receipt.go.
	receiptMarker = markerPrefix + "receipt"
)

// Markers returns the marker cookies that a browser must hold for its requests to get a jar's cookies.
func Markers(contents Contents) []webstate.Cookie {
	var markers []webstate.Cookie
	for _, site := range contents.Sites {
		markers = append(markers, siteMarkers(plainHost(site))...)
	}
	for _, c := range contents.Cookies {
		in := partitionOf(c)
		if in == (partition{}) || in.isUnnamed() {
			continue
		}
		marker := in.marker(SiteOf(c.Domain))
		isListed := slices.ContainsFunc(markers, func(other webstate.Cookie) bool { return other.Key() == marker.Key() })
		if !isListed {
			markers = append(markers, marker)
		}
	}
	return markers
}

// WithoutMarkers returns a state without its marker cookies, fit to be stored or exported.
func WithoutMarkers(state webstate.State) webstate.State {
	hasMarkerName := func(c webstate.Cookie) bool { return isMarker(c.Name) }
	state.Cookies = slices.DeleteFunc(slices.Clone(state.Cookies), hasMarkerName)
	return state
}

// StripMarkers removes the markers from a request's header, and leaves a header that has none as it is.
func StripMarkers(header http.Header) {
	pairs := cookiePairs(header)
	if !slices.ContainsFunc(pairs, isMarker) {
		return
	}
	pairs = slices.DeleteFunc(pairs, isMarker)
	if len(pairs) == 0 {
		header.Del("Cookie")
		return
	}
	header.Set("Cookie", strings.Join(pairs, "; "))
}

// isMarker reports whether a cookie is a marker, given its name or its name=value pair.
func isMarker(text string) bool { return strings.HasPrefix(text, markerPrefix) }

// cookiePairs returns each name=value of a request's Cookie headers.
func cookiePairs(header http.Header) (pairs []string) {
	for pair := range strings.SplitSeq(strings.Join(header["Cookie"], ";"), ";") {
		if trim(pair) != "" {
			pairs = append(pairs, trim(pair))
		}
	}
	return pairs
}

// markersIn returns the values of a request's markers, by their names.
func markersIn(header http.Header) map[string]string {
	values := map[string]string{}
	for _, pair := range cookiePairs(header) {
		if isMarker(pair) {
			name, value, _ := strings.Cut(pair, "=")
			values[name] = value
		}
	}
	return values
}

// siteMarkers returns the markers that every covered site has.
func siteMarkers(site string) []webstate.Cookie {
	return []webstate.Cookie{
		newMarker(strictMarker, webstate.Strict, site),
		newMarker(laxMarker, webstate.Lax, site),
		newMarker(noneMarker, webstate.None, site),
		ownPartition(site).marker(site),
	}
}

// newMarker returns a marker for all of a site's hosts and paths, which lasts as long as a browser lets it.
func newMarker(name, sameSite, site string) webstate.Cookie {
	domain := "." + site
	if !hasSubdomains(site) {
		domain = bracketed(site)
	}
	return webstate.Cookie{
		Name: name, Value: "1", Domain: domain, Path: "/", Expires: float64(time.Now().Unix() + maxLifeSeconds),
		// A browser refuses SameSite=None without Secure. The other markers must reach plain HTTP too.
		HTTPOnly: true, Secure: sameSite == webstate.None, SameSite: sameSite,
	}
}
