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

// startMemoryGuard stands in for Linux's killer of the largest process, which gVisor lacks.
// Without it the host's would act, and end the whole sandbox.
func startMemoryGuard() error {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return err
	}
	go func() {
		for size := int64(info.Totalram); ; {
			room := size - usedMemory(size)
			if room < 0 {
				killLargest()
			}
			time.Sleep(max(20*time.Millisecond, time.Duration(float64(room)/fastestGrowth*float64(time.Second))))
		}
	}()
	return nil
}

// usedMemory may be too high, but only while it is well below size: the exact figure is dear.
func usedMemory(size int64) int64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) == nil && int64(info.Totalram-info.Freeram) < size {
		return int64(info.Totalram - info.Freeram) // with mapped files, which the host can drop
	}
	text, _ := os.ReadFile("/proc/meminfo")               // a guest that has hidden it goes unguarded
	_, rest, _ := strings.Cut(string(text), "AnonPages:") // here with the files in memory
	var kilobytes int64
	_, _ = fmt.Sscan(rest, &kilobytes) // likewise
	return kilobytes << 10
}

func killLargest() {
	pids, _ := group(groupRoot).members() // those that are listed will do
	largest, most := 0, int64(0)
	for _, pid := range pids {
		var virtual, resident int64
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid)) // one that has ended has no size
		if _, err := fmt.Sscan(string(text), &virtual, &resident); err == nil && resident > most {
			largest, most = pid, resident
		}
	}
	if largest == 0 || syscall.Kill(largest, syscall.SIGKILL) != nil {
		return
	}
	// Until its memory is back, another look would only find another victim.
	for deadline := time.Now().Add(5 * time.Second); syscall.Kill(largest, 0) == nil && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
}
