package capacity

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"cubby/internal/machine"
	"cubby/internal/sys/disk"
)

// HostGauge measures this host's free memory, and the free space under dataDir.
func HostGauge(dataDir string) Gauge {
	root := os.DirFS("/")
	return func() (machine.Usage, error) {
		memory, memoryErr := freeMemory(root)
		space, diskErr := disk.Free(dataDir)
		return machine.Usage{Memory: memory, Disk: space}, errors.Join(memoryErr, diskErr)
	}
}

// memoryFiles are the names that one version of cgroups gives to its memory files and statistics.
type memoryFiles struct{ mount, limit, usage, statPrefix string }

var (
	groupsV1 = memoryFiles{"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"}
	groupsV2 = memoryFiles{"sys/fs/cgroup", "memory.max", "memory.current", ""}
)

// freeMemory is the least that the host, or any control group around this process, has left.
func freeMemory(root fs.FS) (int64, error) {
	kilobytes, found := readNumber(root, "proc/meminfo", "MemAvailable:")
	if !found {
		return 0, errors.New("/proc/meminfo does not say how much memory is available")
	}
	free := kilobytes << 10
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // absent where there are none
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		switch {
		case len(fields) != 3:
		case fields[1] == "":
			free = groupsV2.leastFree(root, fields[2], free)
		case slices.Contains(strings.Split(fields[1], ","), "memory"):
			free = groupsV1.leastFree(root, fields[2], free)
		}
	}
	return free, nil
}

// leastFree returns the least of free and of what a cgroup and each of its ancestors has left.
func (f memoryFiles) leastFree(root fs.FS, group string, free int64) int64 {
	const unlimited = 1 << 60
	for group = path.Clean("/" + group); ; group = path.Dir(group) {
		dir := path.Join(f.mount, group)
		if limit, limited := readNumber(root, dir+"/"+f.limit, ""); limited && limit < unlimited {
			// Cached files count as used, but give way when memory is needed.
			usage, _ := readNumber(root, dir+"/"+f.usage, "")
			active, _ := readNumber(root, dir+"/memory.stat", f.statPrefix+"active_file ")
			inactive, _ := readNumber(root, dir+"/memory.stat", f.statPrefix+"inactive_file ")
			free = min(free, limit-usage+active+inactive)
		}
		if group == "/" {
			return free
		}
	}
}

// readNumber returns the number after the label at the start of one of a file's lines.
func readNumber(root fs.FS, name, label string) (int64, bool) {
	text, err := fs.ReadFile(root, name)
	if err != nil {
		return 0, false
	}
	for line := range strings.Lines(string(text)) {
		if rest, found := strings.CutPrefix(line, label); found {
			number, err := strconv.ParseInt(strings.Trim(rest, " \nkB"), 10, 64)
			return number, err == nil
		}
	}
	return 0, false
}
