package webstate

import (
	"encoding/json"
	"fmt"
	"maps"
	"testing"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
)

// place is an entry's kind, its domain or origin, and its name.
type place [3]string

var entries = rapid.MapOf(rapid.Custom(func(t *rapid.T) place {
	pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "") }
	return place{pick("cookie", "partitioned", "local", "session", "database"), pick("a", "b"), pick("x", "y")}
}), rapid.IntRange(1, 2))

func stateOf(model map[place]int) (s State) {
	origins := map[string]*Origin{"a": {Origin: "a"}, "b": {Origin: "b"}}
	for at, value := range model {
		item, origin := Item{at[2], fmt.Sprint(value)}, origins[at[1]]
		switch at[0] {
		case "cookie":
			s.Cookies = append(s.Cookies, Cookie{Name: item.Name, Value: item.Value, Domain: at[1]})
		case "partitioned":
			s.Cookies = append(s.Cookies, Cookie{Name: item.Name, Value: item.Value, Domain: at[1], PartitionKey: "top", CrossSiteAncestor: new(true)})
		case "local":
			origin.LocalStorage = append(origin.LocalStorage, item)
		case "session":
			origin.SessionStorage = append(origin.SessionStorage, item)
		default:
			origin.IndexedDB = append(origin.IndexedDB, Database{Name: item.Name, Stores: json.RawMessage(item.Value)})
		}
	}
	s.Origins = []Origin{*origins["a"], *origins["b"]}
	return s
}

func TestOperationsMatchAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ours, before, after := entries.Draw(t, "ours"), entries.Draw(t, "before"), entries.Draw(t, "after")
		with, except, only, merged := maps.Clone(ours), maps.Clone(ours), maps.Clone(ours), maps.Clone(ours)
		maps.Copy(with, after)
		maps.DeleteFunc(except, func(at place, _ int) bool { return after[at] != 0 })
		maps.DeleteFunc(only, func(at place, _ int) bool { return after[at] == 0 })
		maps.DeleteFunc(merged, func(at place, _ int) bool { return before[at] != 0 && after[at] == 0 })
		for at, value := range after {
			if before[at] != value {
				merged[at] = value
			}
		}
		s, other := stateOf(ours), stateOf(after)
		if s.Equal(other) != maps.Equal(ours, after) {
			t.Fatal("Equal is wrong")
		}
		for name, pair := range map[string][2]State{
			"With": {s.With(other), stateOf(with)}, "Except": {s.Except(other), stateOf(except)}, "Only": {s.Only(other), stateOf(only)},
			"Merge": {s.Merge(stateOf(before), other), stateOf(merged)},
		} {
			if !pair[0].Equal(pair[1]) {
				t.Fatalf("%s gave %+v, want %+v", name, pair[0], pair[1])
			}
		}
	})
}

func TestJSONHasNoNull(t *testing.T) {
	text, err := json.Marshal(State{Origins: []Origin{{Origin: "a"}}})
	if want := `{"cookies":[],"origins":[{"origin":"a","localStorage":[]}]}`; err != nil || string(text) != want {
		t.Errorf("got %s, %v", text, err)
	}
}
