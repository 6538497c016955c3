package cookies

import (
	"errors"
	"slices"
	"strings"
	"time"

	"cubby/internal/guest/proto/webstate"
)

// replayJar follows the cookies of a HAR as the browser's own jar did.
type replayJar struct {
	now     time.Time
	entries []*jarEntry
	byName  map[string][]*jarEntry
}

// jarEntry is the newest known state of one cookie.
type jarEntry struct {
	draft draft
	key   webstate.Key
	// bad is true if the draft cannot load for a reason other than its expiry.
	bad bool
	// guessed is true if the cookie was seen only in Cookie headers, which give no domain or path.
	guessed bool
	// replaced is true once the real domain and path of a guessed cookie are known.
	replaced bool
	expired  bool
}

func newReplayJar(now time.Time) *replayJar {
	return &replayJar{now: now, byName: map[string][]*jarEntry{}}
}

// replay applies the cookies of one request or response.
func (j *replayJar) replay(message harMessage, drafts []draft) {
	sent := map[[2]string]bool{}
	for _, d := range drafts {
		sent[[2]string{d.name, d.value}] = true
	}
	for _, d := range drafts {
		cookie, err := d.cookie("", j.now)
		entry := jarEntry{draft: d, key: cookie.Key(), guessed: !message.isResponse && d.domain == ""}
		entry.expired = errors.Is(err, errExpired)
		entry.bad = err != nil && !entry.expired
		if entry.guessed && !entry.bad && j.updateKnown(message, d, sent) {
			continue
		}
		j.store(entry)
	}
}

// updateKnown reports whether the jar already has a cookie that is in a Cookie header. If so, the jar adopts the
// header's value, which a script may have changed, unless the request also carries the jar's value.
func (j *replayJar) updateKnown(request harMessage, d draft, sent map[[2]string]bool) bool {
	var stale *jarEntry
	known := false
	for _, entry := range j.byName[d.name] {
		if entry.bad || entry.replaced || !covers(entry.key.Domain, request.from.host) ||
			!strings.HasPrefix(request.path+"/", strings.TrimSuffix(entry.key.Path, "/")+"/") {
			continue
		}
		if entry.draft.value == d.value {
			return true
		}
		if entry.expired {
			continue
		}
		known = true
		if !sent[[2]string{d.name, entry.draft.value}] {
			stale = entry
		}
	}
	if stale != nil {
		stale.draft.value = d.value
	}
	return known
}

// store adds or replaces a cookie. A cookie with a known domain also replaces the guessed cookies that it covers.
func (j *replayJar) store(entry jarEntry) {
	name := entry.draft.name
	for _, old := range j.byName[name] {
		if old.guessed && !entry.guessed && !entry.bad && covers(entry.key.Domain, old.key.Domain) {
			old.replaced = true
		}
	}
	isSame := func(old *jarEntry) bool { return old.key == entry.key && old.bad == entry.bad }
	if i := slices.IndexFunc(j.byName[name], isSame); i >= 0 {
		*j.byName[name][i] = entry
		return
	}
	j.entries = append(j.entries, &entry)
	j.byName[name] = append(j.byName[name], &entry)
}

// drafts returns the jar's cookies. It includes the bad and the expired, so that they can be reported as skipped.
func (j *replayJar) drafts() []draft {
	var drafts []draft
	for _, entry := range j.entries {
		if !entry.replaced {
			drafts = append(drafts, entry.draft)
		}
	}
	return drafts
}

// covers reports whether a cookie with the domain is sent to the host.
func covers(domain, host string) bool {
	return domain == host || strings.HasPrefix(domain, ".") && strings.HasSuffix("."+host, domain)
}
