package cookies

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
)

// loader collects a file's cookies and storage, and the parts that are skipped.
type loader struct {
	url string
	now time.Time

	format string
	// listed and entries count cookies and storage against their limits.
	listed, entries int
	cookies         []webstate.Cookie
	origins         []webstate.Origin
	skipped         []Skipped
	httpOnlyUnknown map[webstate.Key]bool
}

// plainName matches a cookie name that is safe to show. It does not match "sid=value", or a long token.
// It is compiled at first use, which saves each start of the CLI several milliseconds.
var plainName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[\pL\pN_.$%:@!~*+|#\[\]-]{1,100}$`)
})

// add loads a cookie or skips it. It fails only when there are too many.
func (l *loader) add(d draft) error {
	l.listed++
	if l.listed > maxCookies {
		return tooMany("cookies", maxCookies)
	}
	cookie, err := d.cookie(l.url, l.now)
	if d.isSetCookie && errors.Is(err, errExpired) {
		isDeleted := func(earlier webstate.Cookie) bool { return earlier.Key() == cookie.Key() }
		l.cookies = slices.DeleteFunc(l.cookies, isDeleted)
	}
	switch {
	case err == nil:
		l.cookies = append(l.cookies, cookie)
		l.httpOnlyUnknown[cookie.Key()] = d.httpOnlyUnknown
	case d.nameInDoubt || !plainName().MatchString(cookie.Name):
		l.skip("", cookie.Domain, d.place+": "+err.Error())
	default:
		l.skip(cookie.Name, cookie.Domain, err.Error())
	}
	return nil
}

func (l *loader) skip(name, domain, reason string) {
	l.skipped = append(l.skipped, Skipped{name, domain, reason})
}

func (l *loader) result() (File, error) {
	state := webstate.State{Cookies: lastWins(l.cookies, webstate.Cookie.Key), Origins: mergeOrigins(l.origins)}
	if len(state.Cookies) == 0 && len(state.Origins) == 0 {
		return File{}, nothingLoaded(l.skipped)
	}
	// JSON's escapes can make the state larger than the file was.
	if written, err := json.Marshal(state); err != nil || len(written) > MaxBytes {
		return File{}, core.Errorf(core.CodeTooLarge,
			"the cookies and storage are over %d MiB as JSON; %s", MaxBytes>>20, exportLess)
	}
	return File{state, l.format, l.skipped, l.httpOnlyUnknown}, nil
}

func nothingLoaded(skipped []Skipped) error {
	const most = 3
	if len(skipped) == 0 {
		return invalid("the cookie file holds no cookies and no storage; export it again while logged in")
	}
	var causes []string
	for _, one := range skipped[:min(most, len(skipped))] {
		causes = append(causes, one.String())
	}
	if len(skipped) > most {
		causes = append(causes, fmt.Sprintf("and %d more", len(skipped)-most))
	}
	return invalid("nothing in the cookie file can be loaded: %s", strings.Join(causes, "; "))
}

// lastWins keeps the last of the items that share a key, in the place of the first.
func lastWins[T any, K comparable](items []T, key func(T) K) []T {
	var kept []T
	places := map[K]int{}
	for _, item := range items {
		if place, seen := places[key(item)]; seen {
			kept[place] = item
			continue
		}
		places[key(item)] = len(kept)
		kept = append(kept, item)
	}
	return kept
}
