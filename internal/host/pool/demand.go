package pool

import (
	"slices"
	"time"
)

const (
	// burstWindow is how close together takes must be to count as one burst.
	burstWindow = 30 * time.Second
	// demandMemory is how long a stock stays large enough for a burst.
	demandMemory = 10 * time.Minute
)

// demand measures how far a source's takers get ahead of its builds. A stock of that size would have served them all.
type demand struct {
	// unreplaced has the times of the recent takes, whether or not they found an item, that no build has made up for.
	unreplaced []time.Time
	// reachedAt[i] is when there were last more than i such takes.
	reachedAt []time.Time
}

// noteTake counts a take. The peak never passes limit.
func (d *demand) noteTake(limit int) {
	d.unreplaced = slices.DeleteFunc(d.unreplaced, func(at time.Time) bool { return time.Since(at) > burstWindow })
	d.unreplaced = append(d.unreplaced, time.Now())
	d.unreplaced = d.unreplaced[max(0, len(d.unreplaced)-limit):]
	depth := len(d.unreplaced)
	deeper := d.reachedAt[min(depth, len(d.reachedAt)):]
	d.reachedAt = append(slices.Repeat([]time.Time{time.Now()}, depth), deeper...)
}

func (d *demand) noteBuild() {
	if len(d.unreplaced) > 0 {
		d.unreplaced = d.unreplaced[1:]
	}
}

// peak is the most items that the source's takers have lately needed at once.
func (d *demand) peak() (count int) {
	for _, at := range d.reachedAt {
		if time.Since(at) < demandMemory {
			count++
		}
	}
	return count
}
