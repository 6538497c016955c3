package cgroup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestGroupsAreBelowTheServersOrBesideIt(t *testing.T) {
	root := t.TempDir()
	for _, dir := range []string{"system.slice", "memory/app", "cpu", "cpuacct", "systemd/app"} {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for _, test := range []struct {
		own     string
		unified bool
		want    string
	}{
		{"0::/system.slice/cubby.service\n", true, "system.slice/id"},
		{"0::/\n", true, "id"},
		{"3:memory:/app\n2:cpu,cpuacct:/docker/hidden\n1:name=systemd:/app\n0::/app\n", false, "memory/app/id cpu/id cpuacct/id systemd/app/id"},
	} {
		got := groupsIn(root, test.own, "id", test.unified)
		if strings.ReplaceAll(strings.Join(got.All, " "), root+"/", "") != test.want || got.Memory != got.All[0] {
			t.Errorf("%q gave %+v", test.own, got)
		}
	}
}

func FuzzGroupsIn(f *testing.F) {
	f.Add("3:memory:/app\n0::/a:b\n", false)
	f.Fuzz(func(t *testing.T, own string, unified bool) {
		// Only a guest's own groups may ever be emptied or removed.
		if found := groupsIn("/absent", own, "id", unified); slices.ContainsFunc(found.All, func(dir string) bool { return filepath.Base(dir) != "id" }) {
			t.Errorf("got %+v", found)
		}
	})
}
