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

// SetMarkers has a reply's header give a browser the markers that it lacks, and clear none. It comes after Take.
func (v *Visit) SetMarkers(header http.Header) {
	spareCookies(header)
	if !v.browser || v.bare {
		return
	}
	markers := slices.Concat(v.missing, v.earned)
	// A frame's marker is set before any cookie needs it, or requests made at once would each name the partition anew.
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
	// Over HTTPS the headers tell a form that loads a tab, so a Secure cookie needs no marker for that.
	followsForms := func(e entry) bool { return !e.postsUntil.IsZero() && !e.Secure }
	if slices.ContainsFunc(offered, followsForms) {
		// A browser counts postGrace from the last change of a cookie's value.
		v.earn(recentMarker, rand.Text(), "")
	}
}

// earn has the reply set a marker that lasts for postGrace.
func (v *Visit) earn(name, value, sameSite string) {
	marker := newMarker(name, sameSite, v.site)
	marker.Value, marker.Expires = value, float64(time.Now().Add(postGrace).Unix())
	v.earned = append(v.earned, marker)
}

// setCookieLine gives the expiry as a Max-Age, since a guest's clock may be off.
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

// spareCookies takes "cookies" out of Clear-Site-Data. It would clear the markers, and the page
// that came with it could then neither use the login nor make a new one.
func spareCookies(header http.Header) {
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
