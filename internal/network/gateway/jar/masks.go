package jar

import (
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"cubby/internal/guest/proto/webstate"
	"cubby/internal/network/gateway/mask"
)

// minMasked keeps values such as "true" and "en-US" from being blotted out of pages.
const minMasked = 16

// inPages names the cookies whose values a site's own forms must repeat.
var inPages = regexp.MustCompile(`(?i)csrf|xsrf|forgery|verification`)

// Masks hides the site's values as they were when the request left, and after a Take, also as they are now.
func (v *Visit) Masks() mask.Set { return v.masks }

func (v *Visit) refreshMasks() {
	v.jar.mu.Lock()
	latest := v.jar.masksOf(v.site)
	v.jar.mu.Unlock()
	if latest != v.sitesMasks {
		v.masks, v.sitesMasks = v.masks.And(*latest), latest
	}
}

// masksOf needs j.mu.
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
		if len(c.Value) < minMasked || inPages.MatchString(c.Name) {
			continue
		}
		values = append(values, c.Value)
		// A site's framework strips quotes and escapes before its pages see a value.
		unquoted := strings.Trim(c.Value, `"`)
		unescaped, _ := url.PathUnescape(unquoted) // it is empty if it cannot be
		for _, seen := range []string{unquoted, unescaped} {
			if seen != c.Value && len(seen) >= minMasked && !strings.ContainsFunc(seen, unicode.IsControl) {
				values = append(values, seen)
			}
		}
	}
	return mask.New(values...)
}
