package core

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestAfterLoss(t *testing.T) {
	durable, local := Snapshot{ID: "durable", Durable: true}, Snapshot{ID: "local"}
	autosaves := Lifecycle{Autosave: time.Second}
	for name, test := range map[string]struct {
		Sandbox
		points []Snapshot
		want   string
	}{
		"a disposable one":          {Sandbox{Status: Running}, nil, "failed  false []"},
		"one being created":         {Sandbox{Status: Creating}, nil, "deleted  false []"},
		"a login's":                 {Sandbox{Status: Running, ForLogin: true}, nil, "deleted  false []"},
		"one that autosaves":        {Sandbox{Status: Running, Lifecycle: autosaves}, []Snapshot{durable, local}, "hibernated running false [local]"},
		"one that has not yet":      {Sandbox{Status: Paused, Lifecycle: autosaves}, nil, "hibernated paused false []"},
		"one that was never sent":   {Sandbox{Status: Hibernated, CleanSinceSnapshot: true}, []Snapshot{local}, "failed  false []"},
		"one whose last was not":    {Sandbox{Status: Hibernated, CleanSinceSnapshot: true}, []Snapshot{durable, local}, "hibernated  false [local]"},
		"one of a server that left": {Sandbox{Status: Running, CleanSinceSnapshot: true}, []Snapshot{durable}, "hibernated running true []"},
	} {
		s, superseded, _ := AfterLoss(test.Sandbox, test.points, "lost", time.Now())
		if got := fmt.Sprint(s.Status, " ", s.RecoverTo, " ", s.CleanSinceSnapshot, " ", superseded); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestTheNewestDurableSavePointIsKept(t *testing.T) {
	points := []Snapshot{{ID: "a", Durable: true}, {ID: "b", Durable: true}, {ID: "c"}, {}, {}, {}}
	if got := SupersededSavePoints(points); !slices.Equal(got, []string{"c", "a"}) {
		t.Error(got)
	}
}
