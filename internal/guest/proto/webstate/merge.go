package webstate

import (
	"reflect"
	"slices"
)

// An entry is a cookie, an item of storage, or a database. These functions match entries by key, and never split one.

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

// Equal reports whether s and other have the same entries, in any order.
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

// operation says which entries combine keeps. Each but unlike is named for its method of State.
type operation int

const (
	with operation = iota
	except
	only
	// unlike keeps the entries that the other state lacks, or has with another value.
	unlike
)

// combine applies an operation to the cookies, and to each origin's storage. It drops the origins that become empty.
func combine(ours, theirs State, op operation) State {
	result := State{Cookies: combineLists(ours.Cookies, theirs.Cookies, Cookie.Key, op)}
	ourOrigins, theirOrigins := byName(ours.Origins), byName(theirs.Origins)
	itemName := func(i Item) string { return i.Name }
	databaseName := func(d Database) string { return d.Name }
	done := map[string]bool{}
	for _, origin := range slices.Concat(ours.Origins, theirs.Origins) {
		if done[origin.Origin] {
			continue
		}
		done[origin.Origin] = true
		a, b := ourOrigins[origin.Origin], theirOrigins[origin.Origin]
		a.Origin = origin.Origin
		a.LocalStorage = combineLists(a.LocalStorage, b.LocalStorage, itemName, op)
		a.SessionStorage = combineLists(a.SessionStorage, b.SessionStorage, itemName, op)
		a.IndexedDB = combineLists(a.IndexedDB, b.IndexedDB, databaseName, op)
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
		var keep bool
		switch op {
		case with, except:
			keep = !shared
		case only:
			keep = shared
		case unlike:
			keep = !shared || !reflect.DeepEqual(entry, other)
		}
		if keep {
			result = append(result, entry)
		}
	}
	if op == with {
		result = append(result, theirs...)
	}
	return result
}
