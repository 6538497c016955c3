package qemu

import "time"

// counterKHz measures the rate of the host's time stamp counter, which an emulated guest reads as its own.
// If the guest's kernel has to measure that rate against an emulated timer, it sometimes fails, and hangs.
func counterKHz() int64 {
	startTicks, start := sampleCounter()
	time.Sleep(50 * time.Millisecond)
	endTicks, end := sampleCounter()
	return int64(float64(endTicks-startTicks) / end.Sub(start).Seconds() / 1000)
}

// sampleCounter reads the counter and the clock together, and takes the attempt that was least interrupted.
func sampleCounter() (ticks uint64, at time.Time) {
	narrowest := time.Hour
	for range 32 {
		before := time.Now()
		read := readCounter()
		if width := time.Since(before); width < narrowest {
			narrowest, ticks, at = width, read, before.Add(width/2)
		}
	}
	return ticks, at
}
