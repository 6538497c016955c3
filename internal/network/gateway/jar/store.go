package jar

import (
	"cmp"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"cubby/internal/guest/proto/webstate"
)

// maxPerSite is Chromium's bound.
const maxPerSite = 180

// errUnsaved stands in for the error of save, which could quote a cookie.
var errUnsaved = errors.New("the sealed cookies have changed and could not be saved")

// StoreCookies moves the sealed cookies from a reply's header or trailer into the jar.
// An error means only that the jar was not saved: the cookies have still been moved.
func (v *Visit) StoreCookies(header http.Header) error {
	if v.lock != nil {
		v.lock.answered.Store(true)
	}
	offered := v.withhold(header)
	defer v.refreshMasks()
	if len(offered) == 0 {
		return v.redeemErr
	}
	v.noteOffered(offered)
	if v.needsReceipt() {
		receipt := v.jar.deferCookies(v, offered)
		v.addBriefMarker(receiptMarker, receipt, webstate.Lax)
		return v.redeemErr
	}
	return v.storeAndSave(offered)
}

func (v *Visit) storeAndSave(offered []entry) error {
	j := v.jar
	j.saving.Lock()
	defer j.saving.Unlock()
	changed := v.store(offered)
	if j.save == nil || (!changed && !j.unsaved) {
		return nil
	}
	err := j.save(j.Contents())
	j.unsaved = err != nil
	if j.unsaved {
		return errUnsaved
	}
	return nil
}

// withhold removes the lines for sealed cookies from a reply's header, and leaves the others for the guest.
// It returns the removed cookies that a browser would accept, and only the last line for each.
func (v *Visit) withhold(header http.Header) (offered []entry) {
	if len(header["Set-Cookie"]) == 0 {
		return nil
	}
	sealed, now := v.sealedKeys(), time.Now()
	var passed []string
	var withheld []webstate.Cookie
	for _, text := range header["Set-Cookie"] {
		l := parse(text, now.Unix())
		// A browser sends a cookie without a name as its value alone, which could pass for a marker too.
		if isMarker(cmp.Or(l.Name, l.Value)) {
			continue
		}
		e, accepted := v.entryFor(l, now)
		// No browser accepts a line with a control character, which could hide HttpOnly or a sealed cookie's name.
		if !l.HTTPOnly && !sealed[e.Key()] && !strings.ContainsFunc(text, isControl) {
			passed = append(passed, text)
			continue
		}
		withheld = append(withheld, e.Cookie)
		if accepted {
			sealed[e.Key()] = true
			offered = append(slices.DeleteFunc(offered, e.sameAs), e)
		}
	}
	header["Set-Cookie"] = passed
	if passed == nil {
		delete(header, "Set-Cookie")
	}
	v.masks = v.masks.And(masksFor(withheld))
	return offered
}

func (v *Visit) sealedKeys() map[webstate.Key]bool {
	keys := map[webstate.Key]bool{}
	for _, c := range slices.Concat(v.carried, v.jar.Contents().Cookies) {
		keys[c.Key()] = true
	}
	return keys
}

func (e entry) sameAs(other entry) bool { return e.Key() == other.Key() }

func (v *Visit) store(offered []entry) (changed bool) {
	j, now := v.jar, time.Now().Unix()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = slices.DeleteFunc(j.entries, func(e entry) bool { return e.ExpiredAt(now) })
	for _, e := range offered {
		if (v.secure || !slices.ContainsFunc(j.entries, e.shadows)) && !v.isOutdated(e, now) {
			e.setBy = v.number
			changed = j.put(e, now) || changed
		}
	}
	if changed {
		delete(j.masks, v.site)
	}
	return changed
}

// isOutdated reports whether the jar has got a newer version of a cookie while this reply was on its way.
func (v *Visit) isOutdated(e entry, now int64) bool {
	stored := slices.IndexFunc(v.jar.entries, e.sameAs)
	if stored >= 0 && v.jar.entries[stored].setBy >= v.number {
		return v.jar.entries[stored].setBy > v.number
	}
	at := slices.IndexFunc(v.carried, func(c webstate.Cookie) bool { return c.Key() == e.Key() })
	if at < 0 {
		return false
	}
	// A site that renews or rejects the value that it was sent says nothing about a newer value.
	sent := v.carried[at]
	if stored < 0 {
		return e.Value == sent.Value && !sent.ExpiredAt(now)
	}
	return v.jar.entries[stored].Value != sent.Value && (e.Value == sent.Value || e.ExpiredAt(now))
}

// put adds, replaces or deletes one cookie. The caller holds j.mu.
func (j *Jar) put(e entry, now int64) (changed bool) {
	at := slices.IndexFunc(j.entries, e.sameAs)
	switch {
	case at < 0 && e.ExpiredAt(now):
		return false
	case at < 0:
		j.makeRoom(e.site)
		j.entries = append(j.entries, e)
		return true
	case e.ExpiredAt(now):
		j.entries = slices.Delete(j.entries, at, at+1)
		return true
	}
	old := j.entries[at]
	if old.Value == e.Value {
		e.setBy = old.setBy
		// Setting the same value again does not renew postGrace, but naming a SameSite ends it.
		if !e.postsUntil.IsZero() {
			e.postsUntil = old.postsUntil
		}
	} else {
		j.rotates = true
	}
	j.entries[at] = e
	return !reflect.DeepEqual(old.Cookie, e.Cookie)
}

// makeRoom evicts a full site's newest cookie. A browser would evict the oldest, but here the oldest is the login.
// The cookies of unnamed partitions go first, oldest first, since each fork may leave some behind.
func (j *Jar) makeRoom(site string) {
	count, newest := 0, 0
	for at, e := range j.entries {
		if e.site == site {
			count++
			newest = at
		}
	}
	if count < maxPerSite {
		return
	}
	evicted := slices.IndexFunc(j.entries, func(e entry) bool {
		return e.site == site && partitionOf(e.Cookie).isUnnamed()
	})
	if evicted < 0 {
		evicted = newest
	}
	j.entries = slices.Delete(j.entries, evicted, evicted+1)
}
