package webstate

import (
	"reflect"
	"slices"
)

// An entry is a cookie, an item of storage, or a database. These functions take each whole, by its key.

// With returns s with all of added's entries, which replace those of the same key.
func (s State) With(added State) State { return combine(s, added, with) }

// Except returns s without the entries whose keys other has.
func (s State) Except(other State) State { return combine(s, other, except) }

// Only returns the entries of s whose keys other has.
func (s State) Only(other State) State { return combine(s, other, only) }

// Merge returns s with the changes that lead from before to after.
func (s State) Merge(before, after State) State {
	return s.Except(before.Except(after)).With(combine(after, before, unlike))
}

// Equal reports whether both have the same entries, in any order.
func (s State) Equal(other State) bool {
	return combine(s, other, unlike).Empty() && other.Except(s).Empty()
}

// Empty reports whether s has no entry.
func (s State) Empty() bool { return len(s.Cookies) == 0 && len(s.Origins) == 0 }

// Origin returns an origin's storage, which may be empty.
func (s State) Origin(name string) Origin {
	if at := slices.IndexFunc(s.Origins, func(o Origin) bool { return o.Origin == name }); at >= 0 {
		return s.Origins[at]
	}
	return Origin{Origin: name}
}

// Empty reports whether the origin stores nothing.
func (o Origin) Empty() bool { return len(o.LocalStorage)+len(o.SessionStorage)+len(o.IndexedDB) == 0 }

type operation int

const (
	with operation = iota
	except
	only
	// unlike keeps the entries that the other lacks, or has with another value.
	unlike
)

func combine(ours, theirs State, op operation) State {
	result := State{Cookies: combineLists(ours.Cookies, theirs.Cookies, Cookie.Key, op)}
	done, ourOrigins, theirOrigins := map[string]bool{}, byName(ours.Origins), byName(theirs.Origins)
	for _, origin := range slices.Concat(ours.Origins, theirs.Origins) {
		if done[origin.Origin] {
			continue
		}
		done[origin.Origin] = true
		a, b, name := ourOrigins[origin.Origin], theirOrigins[origin.Origin], func(i Item) string { return i.Name }
		a.Origin = origin.Origin
		a.LocalStorage = combineLists(a.LocalStorage, b.LocalStorage, name, op)
		a.SessionStorage = combineLists(a.SessionStorage, b.SessionStorage, name, op)
		a.IndexedDB = combineLists(a.IndexedDB, b.IndexedDB, func(d Database) string { return d.Name }, op)
		if !a.Empty() {
			result.Origins = append(result.Origins, a)
		}
	}
	return result
}

func byName(origins []Origin) map[string]Origin {
	index := make(map[string]Origin, len(origins))
	for _, origin := range origins {
		index[origin.Origin] = origin
	}
	return index
}

func combineLists[T any, K comparable](ours, theirs []T, key func(T) K, op operation) (result []T) {
	byKey := make(map[K]T, len(theirs))
	for _, entry := range theirs {
		byKey[key(entry)] = entry
	}
	for _, entry := range ours {
		other, shared := byKey[key(entry)]
		if shared == (op == only) || (op == unlike && !reflect.DeepEqual(entry, other)) {
			result = append(result, entry)
		}
	}
	if op == with {
		result = append(result, theirs...)
	}
	return result
}
