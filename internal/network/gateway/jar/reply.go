package jar

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"cubby/internal/guest/proto/webstate"
)

// SetMarkers edits a reply's header so that it sets the markers that the browser lacks, and clears none.
// Call it after StoreCookies.
func (v *Visit) SetMarkers(header http.Header) {
	dropCookieClearing(header)
	if !v.browser || v.bare {
		return
	}
	markers := slices.Concat(v.missing, v.briefMarkers)
	// A frame's marker is set before any cookie needs it, or concurrent requests would each name the partition anew.
	if v.needsPartition && (v.loadsPage || v.usedPartition) {
		markers = append(markers, v.partition.marker(v.site))
	}
	for _, marker := range markers {
		header.Add("Set-Cookie", setCookieLine(marker))
	}
}

// noteOffered works out the markers that a reply's cookies call for.
func (v *Visit) noteOffered(offered []entry) {
	for _, e := range offered {
		v.usedPartition = v.usedPartition || e.PartitionKey != ""
	}
	// Over HTTPS the headers show whether a form loads a tab, so a Secure cookie needs no marker for that.
	followsForms := func(e entry) bool { return !e.postsUntil.IsZero() && !e.Secure }
	if slices.ContainsFunc(offered, followsForms) {
		// A browser counts postGrace from the last change of a cookie's value.
		v.addBriefMarker(recentMarker, rand.Text(), "")
	}
}

// addBriefMarker has the reply set a marker that lasts for postGrace.
func (v *Visit) addBriefMarker(name, value, sameSite string) {
	marker := newMarker(name, sameSite, v.site)
	marker.Value = value
	marker.Expires = float64(time.Now().Add(postGrace).Unix())
	v.briefMarkers = append(v.briefMarkers, marker)
}

// setCookieLine returns a marker's Set-Cookie value. It uses Max-Age, since a guest's clock may be off.
func setCookieLine(marker webstate.Cookie) string {
	age := int64(marker.Expires) - time.Now().Unix()
	text := fmt.Sprintf("%s=%s; Path=/; Max-Age=%d; HttpOnly", marker.Name, marker.Value, age)
	if strings.HasPrefix(marker.Domain, ".") {
		text += "; Domain=" + marker.Domain
	}
	if marker.SameSite != "" {
		text += "; SameSite=" + marker.SameSite
	}
	if marker.Secure {
		text += "; Secure"
	}
	if marker.PartitionKey != "" {
		text += "; Partitioned"
	}
	return text
}

// dropCookieClearing takes "cookies" out of Clear-Site-Data. That directive would clear the markers, and the page
// that came with it could then neither use the login nor log in again.
func dropCookieClearing(header http.Header) {
	var kept []string
	for kind := range strings.SplitSeq(strings.Join(header["Clear-Site-Data"], ","), ",") {
		switch trim(kind) {
		case "", `"cookies"`:
		case `"*"`:
			kept = append(kept, `"cache"`, `"storage"`)
		default:
			kept = append(kept, trim(kind))
		}
	}
	header.Del("Clear-Site-Data")
	if len(kept) > 0 {
		header.Set("Clear-Site-Data", strings.Join(kept, ", "))
	}
}
