package capacity

import (
	"testing"
	"testing/fstest"
)

func hostWith(files map[string]string) fstest.MapFS {
	root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemFree:  1 kB\nMemAvailable:       10 kB\n")}}
	for name, text := range files {
		root[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return root
}

func TestFreeMemoryIsTheTightestLimit(t *testing.T) {
	const self, v1, v2 = "proc/self/cgroup", "sys/fs/cgroup/memory/", "sys/fs/cgroup/"
	for name, test := range map[string]struct {
		files map[string]string
		want  int64
	}{
		"no groups":        {nil, 10 << 10},
		"v2 with no limit": {map[string]string{self: "0::/a\n", v2 + "a/memory.max": "max\n", v2 + "a/memory.current": "5\n"}, 10 << 10},
		"v2 parent, with cache": {map[string]string{
			self: "0::/a/b\n", v2 + "a/b/memory.max": "9000\n", v2 + "a/memory.max": "5000\n", v2 + "a/memory.current": "4000\n",
			v2 + "a/memory.stat": "anon 7\ninactive_file 20\nactive_file 300\n",
		}, 1320},
		"v1 in a container": {map[string]string{
			self: "5:cpu:/x\n4:blkio,memory:/docker/abc\n0::/\n", v1 + "memory.limit_in_bytes": "5000\n", v1 + "memory.usage_in_bytes": "4000\n",
			v1 + "memory.stat": "active_file 1\ntotal_inactive_file 20\ntotal_active_file 300\n",
		}, 1320},
		"v1 with no limit": {map[string]string{
			self: "4:memory:/\n", v1 + "memory.limit_in_bytes": "9223372036854771712\n", v1 + "memory.stat": "total_active_file 999999\n",
		}, 10 << 10},
	} {
		if got, err := freeMemory(hostWith(test.files)); got != test.want || err != nil {
			t.Errorf("%s: %d, %v", name, got, err)
		}
	}
	if _, err := freeMemory(fstest.MapFS{}); err == nil {
		t.Error("a host that cannot be measured has a figure")
	}
}

func FuzzFreeMemory(f *testing.F) {
	f.Add("0::/../a\n4:memory:b\n", "5000\n", "active_file 300\n")
	f.Fuzz(func(t *testing.T, groups, limit, stat string) {
		got, err := freeMemory(hostWith(map[string]string{"proc/self/cgroup": groups, "sys/fs/cgroup/memory.max": limit, "sys/fs/cgroup/memory.stat": stat}))
		if err != nil || got > 10<<10 {
			t.Fatalf("more than the host has: %d, %v", got, err)
		}
	})
}
