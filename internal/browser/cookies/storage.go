package cookies

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"cubby/internal/guest/proto/webstate"
)

// readOrigins reads the "origins" list of a storageState.
func (l *loader) readOrigins(list json.RawMessage) error {
	origins, err := elements(list, maxOrigins)
	switch {
	case err != nil:
		return invalid(`the cookie file's "origins" is not a list; export it again`)
	case len(origins) > maxOrigins:
		return tooMany("origins", maxOrigins)
	}
	for i, raw := range origins {
		fields, _ := asObject(raw) // a value that is not an object has no origin, and is skipped below
		site, ok := parseOrigin(fields.text("origin"))
		if !ok {
			l.skip("", "", fmt.Sprintf("origin %d: it is not one like https://shop.example", i+1))
			continue
		}
		o := webstate.Origin{Origin: site.String()}
		o.LocalStorage, err = readEntries(l, fields, "localStorage", o.Origin, readItem)
		if err != nil {
			return err
		}
		o.SessionStorage, err = readEntries(l, fields, "sessionStorage", o.Origin, readItem)
		if err != nil {
			return err
		}
		o.IndexedDB, err = readEntries(l, fields, "indexedDB", o.Origin, readDatabase)
		if err != nil {
			return err
		}
		if !o.Empty() {
			l.origins = append(l.origins, o)
		}
	}
	return nil
}

// readEntries reads one kind of an origin's storage. Its bad entries share one Skipped.
func readEntries[T any](l *loader, fields *object, kind, site string, read func(*object) (T, bool)) ([]T, error) {
	list, err := elements(fields.get(kind), maxEntries)
	if err != nil {
		l.skip(kind, site, err.Error())
	}
	l.entries += len(list)
	if l.entries > maxEntries {
		return nil, tooMany("entries of storage", maxEntries)
	}
	var entries []T
	var bad []int
	for i, raw := range list {
		o, _ := asObject(raw) // a value that is not an object has no name, and counts as bad
		if entry, ok := read(o); ok && o.get("name") != nil && o.fault == nil && utf8.Valid(raw) {
			entries = append(entries, entry)
		} else {
			bad = append(bad, i+1)
		}
	}
	if len(bad) > 0 {
		const reason = "%d of %d entries, from entry %d, are not UTF-8 in Playwright's form"
		l.skip(kind, site, fmt.Sprintf(reason, len(bad), len(list), bad[0]))
	}
	return entries, nil
}

func readItem(o *object) (webstate.Item, bool) {
	return webstate.Item{Name: o.text("name"), Value: o.text("value")}, o.has("value")
}

func readDatabase(o *object) (webstate.Database, bool) {
	// A page's numbers are exact up to 53 bits.
	version, err := strconv.ParseUint(o.text("version"), 10, 53)
	var stores bytes.Buffer
	ok := err == nil && version > 0 && json.Compact(&stores, o.get("stores")) == nil && stores.Bytes()[0] == '['
	return webstate.Database{Name: o.text("name"), Version: int64(version), Stores: stores.Bytes()}, ok
}

// mergeOrigins joins the origins that a file has spelled in two ways. Of entries that share a name, the last wins.
func mergeOrigins(origins []webstate.Origin) []webstate.Origin {
	var merged []webstate.Origin
	for _, o := range origins {
		i := slices.IndexFunc(merged, func(seen webstate.Origin) bool { return seen.Origin == o.Origin })
		if i < 0 {
			merged = append(merged, o)
			continue
		}
		merged[i].LocalStorage = append(merged[i].LocalStorage, o.LocalStorage...)
		merged[i].SessionStorage = append(merged[i].SessionStorage, o.SessionStorage...)
		merged[i].IndexedDB = append(merged[i].IndexedDB, o.IndexedDB...)
	}
	itemName := func(item webstate.Item) string { return item.Name }
	for i, o := range merged {
		merged[i].LocalStorage = lastWins(o.LocalStorage, itemName)
		merged[i].SessionStorage = lastWins(o.SessionStorage, itemName)
		merged[i].IndexedDB = lastWins(o.IndexedDB, func(db webstate.Database) string { return db.Name })
	}
	return merged
}
