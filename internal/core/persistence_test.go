package core

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
)

func TestTheDefaultTTLWaitsForHibernation(t *testing.T) {
	for _, test := range []struct {
		lifecycle Lifecycle
		applies   bool
	}{
		{Lifecycle{HibernateAfter: time.Minute}, false},
		{Lifecycle{HibernateAfter: time.Hour}, false},
		{Lifecycle{HibernateAfter: time.Minute, TTL: time.Minute}, false},
		{Lifecycle{HibernateAfter: time.Hour, TTL: time.Minute}, true},
		{Lifecycle{Autosave: time.Minute}, true},
	} {
		if expires := test.lifecycle.Expiry(0, 24*time.Hour) != ""; expires != test.applies {
			t.Errorf("%+v expires: %v", test.lifecycle, expires)
		}
	}
}

func TestOnlyTimeWithAMachineCountsAsAwake(t *testing.T) {
	now := time.Now()
	for status, want := range map[Status]time.Duration{Running: 61 * time.Minute, Paused: 61 * time.Minute, Hibernated: time.Minute} {
		if got := (Sandbox{Status: status, AwakeBefore: time.Minute, StartedAt: now.Add(-time.Hour)}).Awake(now); got != want {
			t.Errorf("%s: %v", status, got)
		}
	}
}

func TestRetentionIsBoundedAndKeepsTheLastPointBeforeEachRecentHost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var kept []Snapshot
		var hosts, before []string
		count := rapid.IntRange(1, 80).Draw(t, "save points")
		for i := range count {
			if i > 0 && rapid.Bool().Draw(t, "a new host") {
				hosts, before = append(slices.Clip(hosts), fmt.Sprint("host", i)), append(before, fmt.Sprint(i-1))
			}
			kept = append(kept, Snapshot{ID: fmt.Sprint(i), Hosts: hosts})
			superseded := SupersededSavePoints(kept)
			kept = slices.DeleteFunc(kept, func(s Snapshot) bool { return slices.Contains(superseded, s.ID) })
		}
		want := before[max(0, len(before)-MilestoneSavePoints):]
		for i := max(0, count-NewestSavePoints); i < count; i++ {
			want = append(want, fmt.Sprint(i))
		}
		for _, id := range want {
			if !slices.ContainsFunc(kept, func(s Snapshot) bool { return s.ID == id }) || len(kept) > NewestSavePoints+MilestoneSavePoints {
				t.Fatalf("of %d it keeps %v, and should keep %s", count, kept, id)
			}
		}
	})
}

func TestContactedHostsMatchSubdomainsAndUnknownMatchesAll(t *testing.T) {
	s := Snapshot{Hosts: []string{"cdn.shop.example", "192.0.2.1"}}
	for host, want := range map[string]bool{"cdn.shop.example": true, "shop.example": true, "192.0.2.1": true, "hop.example": false, "a.cdn.shop.example": false} {
		if s.MayHaveContacted(host) != want || !(Snapshot{Hosts: []string{UnknownHosts}}).MayHaveContacted(host) {
			t.Errorf("wrong for %s", host)
		}
	}
}

func TestASnapshotNameCannotPassForAnID(t *testing.T) {
	if ValidateSnapshotName(NewID(SnapshotPrefix)) == nil || ValidateSnapshotName("snap-1") != nil || ValidateSnapshotName("") != nil {
		t.Error("an id is taken, or a name is refused")
	}
}

func FuzzMountPaths(f *testing.F) {
	for _, pair := range [][2]string{{"", "/data"}, {"/data/", "/data2"}, {"/a", "/a/b"}, {"/", ""}, {"/usr", "/x"}, {"/x/../proc/1", "/y"}, {"x", "/y"}} {
		f.Add(pair[0], pair[1])
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		list := []Attachment{{Name: "a", MountPath: first}, {Name: "b", MountPath: second}}
		if err := CleanAttachments(list); err != nil {
			if CodeOf(err) != CodeInvalid || first+second == "/data" || second == "/data2" && first == "/data/" {
				t.Fatal(err)
			}
			return
		}
		for i, a := range list {
			for _, needed := range []string{"/bin/sh", "/usr/bin/env", "/proc/1", list[1-i].MountPath + "/"} {
				if a.MountPath != path.Clean("/"+a.MountPath) || a.MountPath == "/" || strings.HasPrefix(needed+"/", a.MountPath+"/") {
					t.Fatalf("%+v hides %s", list, needed)
				}
			}
		}
	})
}
