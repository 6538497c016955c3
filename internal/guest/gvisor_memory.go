package guest

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// fastestGrowth is more bytes than a process can touch in a second.
const fastestGrowth = 4 << 30

// startMemoryGuard stands in for Linux's out-of-memory killer, which gVisor lacks.
// Without the guard, the host's killer would end the whole sandbox.
func startMemoryGuard() error {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return err
	}
	go func() {
		size := int64(info.Totalram)
		for {
			room := size - usedMemory(size)
			if room < 0 {
				killLargest()
			}
			time.Sleep(max(20*time.Millisecond, time.Duration(float64(room)/fastestGrowth*float64(time.Second))))
		}
	}()
	return nil
}

// usedMemory returns the bytes in use.
// The exact figure is costly, so a cheap overestimate serves while it is below size.
func usedMemory(size int64) int64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) == nil && int64(info.Totalram-info.Freeram) < size {
		return int64(info.Totalram - info.Freeram) // this includes mapped files, which the host can drop
	}
	// Errors are ignored: a guest that has hidden this file goes unguarded. gVisor's AnonPages includes files in memory.
	text, _ := os.ReadFile("/proc/meminfo")
	_, rest, _ := strings.Cut(string(text), "AnonPages:")
	var kilobytes int64
	_, _ = fmt.Sscan(rest, &kilobytes)
	return kilobytes << 10
}

// killLargest kills the process that has the most resident memory.
func killLargest() {
	pids, _ := group(groupRoot).members() // a partial list will do
	largest, most := 0, int64(0)
	for _, pid := range pids {
		var virtual, resident int64
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid)) // a process that has ended has no size
		if _, err := fmt.Sscan(string(text), &virtual, &resident); err == nil && resident > most {
			largest, most = pid, resident
		}
	}
	if largest == 0 || syscall.Kill(largest, syscall.SIGKILL) != nil {
		return
	}
	// Wait until the process's memory is free. Otherwise the next check would kill another process.
	deadline := time.Now().Add(5 * time.Second)
	for syscall.Kill(largest, 0) == nil && time.Now().Before(deadline) {
		time.Sleep(5 * time.Millisecond)
	}
}
