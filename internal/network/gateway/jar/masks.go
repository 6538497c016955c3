package jar

import (
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"cubby/internal/guest/proto/webstate"
	"cubby/internal/network/gateway/mask"
)

// minMasked keeps short values such as "true" and "en-US" from being masked in pages.
const minMasked = 16

// csrfCookie matches the names of cookies whose values a site's own forms must repeat, and which are not masked.
var csrfCookie = regexp.MustCompile(`(?i)csrf|xsrf|forgery|verification`)

// Masks returns the set that hides the site's cookie values as they were when the request left.
// After StoreCookies, it also hides them as they are now.
func (v *Visit) Masks() mask.Set { return v.masks }

func (v *Visit) refreshMasks() {
	v.jar.mu.Lock()
	latest := v.jar.masksOf(v.site)
	v.jar.mu.Unlock()
	if latest != v.sitesMasks {
		v.masks = v.masks.And(*latest)
		v.sitesMasks = latest
	}
}

// masksOf returns the cached set for a site's cookies. The caller holds j.mu.
func (j *Jar) masksOf(site string) *mask.Set {
	if j.masks[site] == nil {
		var cookies []webstate.Cookie
		for _, e := range j.entries {
			if e.site == site {
				cookies = append(cookies, e.Cookie)
			}
		}
		j.masks[site] = new(masksFor(cookies))
	}
	return j.masks[site]
}

func masksFor(cookies []webstate.Cookie) mask.Set {
	var values []string
	for _, c := range cookies {
		if len(c.Value) < minMasked || csrfCookie.MatchString(c.Name) {
			continue
		}
		values = append(values, c.Value)
		// A site's framework strips quotes and escapes before its pages see a value.
		unquoted := strings.Trim(c.Value, `"`)
		unescaped, _ := url.PathUnescape(unquoted) // an error leaves it empty, and so too short to mask
		for _, seen := range []string{unquoted, unescaped} {
			if seen != c.Value && len(seen) >= minMasked && !strings.ContainsFunc(seen, unicode.IsControl) {
				values = append(values, seen)
			}
		}
	}
	return mask.New(values...)
}
