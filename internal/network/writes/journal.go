package writes

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/network/writes/rules"
	"cubby/internal/storage/store"
)

// saveDelay is how long a refusal or a status stays unsaved, so that a flood of refusals is few transactions.
const saveDelay = time.Second

var errRecordFull = fmt.Errorf("the sandbox has made %d writes, which fills its record; fork it", maxAllowedEntries)

// journal adds to one running sandbox's record of writes, and keeps the counts of its rules.
type journal struct {
	store             *store.Store
	logger            *slog.Logger
	tenant, sandboxID string

	// saveLock is held for a whole save, so that an older state of an entry never overwrites a newer. It is taken before
	// mu. Writes that arrive during a save share the next one.
	saveLock sync.Mutex
	// failing is set while saves fail, so that a run of failures is logged once. saveLock guards it.
	failing bool

	mu sync.Mutex
	// totals has no Used until load.
	totals store.WriteTotals
	// overflow is the entry that counts the refusals for which there is no room.
	overflow    core.Write
	unsaved     map[int64]core.Write
	unsavedUsed map[string]int
	// timer is set while a save is due.
	timer  *time.Timer
	closed bool
}

// load reads where the stored record ends, unless it has done so before.
func (j *journal) load(ctx context.Context) error {
	j.saveLock.Lock()
	defer j.saveLock.Unlock()
	j.mu.Lock()
	isLoaded := j.totals.Used != nil
	j.mu.Unlock()
	if isLoaded {
		return nil
	}
	totals, err := j.store.Writes.Totals(ctx, j.sandboxID)
	if err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.totals, j.unsaved, j.unsavedUsed = totals, map[int64]core.Write{}, map[string]int{}
	return nil
}

// lastNumber returns the number of the newest entry.
func (j *journal) lastNumber() int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.totals.Last
}

// addIfAllowed has judge give a verdict from the counts. If that allows the write, it spends the rules' counts in the
// same step, and returns when the entry is stored.
func (j *journal) addIfAllowed(
	entry *core.Write, judge func(used map[string]int) rules.Verdict,
) (rules.Verdict, error) {
	verdict, err := j.countIfAllowed(entry, judge)
	if err != nil || verdict.Action != core.AllowWrite {
		return verdict, err
	}
	return verdict, j.save()
}

func (j *journal) countIfAllowed(entry *core.Write, judge func(map[string]int) rules.Verdict) (rules.Verdict, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	verdict := judge(j.totals.Used)
	if verdict.Action != core.AllowWrite {
		return verdict, nil
	}
	if j.totals.Allowed >= maxAllowedEntries {
		return verdict, errRecordFull
	}
	for id, uses := range verdict.Spends {
		j.totals.Used[id] += uses
		j.unsavedUsed[id] = j.totals.Used[id]
	}
	j.totals.Allowed++
	if entry.Number != 0 {
		j.totals.Refused-- // it was entered as refused while it was held
	}
	entry.Allowed, entry.Reason = true, verdict.Reason
	j.putLocked(entry)
	return verdict, nil
}

// addRefused adds or replaces the entry of a write that is not sent. It reports false if the record has only
// counted it.
func (j *journal) addRefused(entry *core.Write) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if entry.Number == 0 && j.totals.Refused >= maxRefusedEntries {
		if j.overflow.Number == 0 {
			j.overflow = core.Write{Time: entry.Time, Reason: "further writes were refused, and only counted"}
		}
		j.overflow.Omitted++
		j.putLocked(&j.overflow)
		return false
	}
	if entry.Number == 0 {
		j.totals.Refused++
	}
	j.putLocked(entry)
	return true
}

// addHeld adds the entry of a write that waits for a person, as a refusal. There is always room for it: the limits on
// prompts bound such entries.
func (j *journal) addHeld(entry *core.Write) {
	j.mu.Lock()
	j.totals.Refused++
	j.putLocked(entry)
	j.mu.Unlock()
	_ = j.save() // it logs a failure, and the timer tries again
}

// update replaces an entry.
func (j *journal) update(entry core.Write) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.putLocked(&entry)
}

// putLocked numbers an entry if it is new, and has it saved soon.
func (j *journal) putLocked(entry *core.Write) {
	if entry.Number == 0 {
		j.totals.Last++
		entry.Number = j.totals.Last
	}
	j.unsaved[entry.Number] = *entry
	j.saveSoonLocked()
}

func (j *journal) saveSoonLocked() {
	if j.timer == nil && !j.closed {
		j.timer = time.AfterFunc(saveDelay, func() { _ = j.save() }) // save logs a failure, and sets the timer again
	}
}

// save returns when all that has been added so far is stored.
func (j *journal) save() error {
	j.saveLock.Lock()
	defer j.saveLock.Unlock()
	entries, used := j.takeUnsaved()
	if len(entries) == 0 {
		return nil
	}
	// A guest that hangs up must not cancel the saving of its writes.
	err := j.store.Writes.Save(context.Background(), j.tenant, j.sandboxID, slices.Collect(maps.Values(entries)), used)
	if err != nil {
		j.putBack(entries, used)
		if !j.failing {
			j.logger.Error("could not save a sandbox's record of writes", "sandbox", j.sandboxID, "error", err)
		}
	}
	j.failing = err != nil
	return err
}

func (j *journal) takeUnsaved() (entries map[int64]core.Write, used map[string]int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.timer != nil {
		j.timer.Stop()
		j.timer = nil
	}
	entries, used = j.unsaved, j.unsavedUsed
	j.unsaved, j.unsavedUsed = map[int64]core.Write{}, map[string]int{}
	return entries, used
}

// putBack keeps what a save has failed to store, unless it has changed since.
func (j *journal) putBack(entries map[int64]core.Write, used map[string]int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	maps.Copy(entries, j.unsaved)
	maps.Copy(used, j.unsavedUsed)
	j.unsaved, j.unsavedUsed = entries, used
	j.saveSoonLocked()
}

// close saves a last time.
func (j *journal) close() {
	j.mu.Lock()
	j.closed = true
	j.mu.Unlock()
	_ = j.save() // it logs a failure. Each write that was sent has been stored already
}
