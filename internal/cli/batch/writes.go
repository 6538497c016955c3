package batch

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"

	"cubby/client"
	"cubby/internal/cli/approval"
	"cubby/internal/cli/writereport"
	"cubby/internal/cli/writerules"
	"cubby/internal/core"
)

// writesFile is the file in a task's folder that has its record of writes.
const writesFile = "writes.json"

// batchWrites is what the tasks of one run of a batch have written.
type batchWrites struct {
	tally writereport.Tally
	// isRecorded is set once a task has had write rules.
	isRecorded bool
	// isLearnt is set once a task has suggested rules, even if it needed none.
	isLearnt bool
	learnt   []client.WriteRule
	profile  string
}

// announceApprovals says when a task's request waits for a person, until stop is called.
// A batch asks no questions, since many tasks share its terminal.
func (b *Batch) announceApprovals(ctx context.Context, number int, sandbox client.Sandbox) (stop func()) {
	if !writerules.LookUp(ctx, b.launcher.Client, sandbox).CanAsk {
		return func() {}
	}
	announcer := approval.Announcer{Warn: func(format string, args ...any) {
		b.progress.Warn("task %d: "+format, append([]any{number}, args...)...)
	}}
	return approval.Watch(ctx, b.launcher.Client, sandbox.ID, announcer.Announce)
}

// collectWrites saves the record of a task whose sandbox is gone, and counts it in the summary.
func (b *Batch) collectWrites(ctx context.Context, number int, sandbox client.Sandbox, learn bool) {
	report, err := writereport.Fetch(ctx, b.launcher.Client, sandbox, learn)
	if err != nil {
		b.progress.Warn("task %d: %v", number, err)
	}
	if report == nil {
		return
	}
	if err := b.folder.saveWrites(number, report.Writes); err != nil {
		b.progress.Warn("task %d: could not save its writes: %v", number, err)
	}
	var ofTask writereport.Tally
	ofTask.Add(report.Writes...)

	b.mu.Lock()
	defer b.mu.Unlock()
	b.summary.Tasks[number-1].Writes = new(ofTask.Counts)
	b.changed.Notify()
	b.writes.isRecorded = true
	b.writes.tally.Add(report.Writes...)
	// Once there are too many rules to use, more would only take memory.
	if report.Learnt != nil && len(b.writes.learnt) <= core.MaxWriteRules {
		b.writes.isLearnt, b.writes.profile = true, sandbox.Profile
		b.writes.learnt = writerules.Add(b.writes.learnt, report.Learnt.Allow...)
	}
}

// saveWrites makes a private file, since a URL may hold a part of the task's row.
func (f *folder) saveWrites(number int, writes []client.Write) error {
	text, err := json.MarshalIndent(append([]client.Write{}, writes...), "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(f.dir, taskFolder(number), writesFile), append(text, '\n'), 0o600)
}

// reportWrites says what all the tasks together have changed and been refused.
func (b *Batch) reportWrites() {
	if !b.writes.isRecorded {
		return
	}
	streams := b.config.Streams
	streams.Note("writes: %v; each task's folder has its own in %s", b.writes.tally.Counts, writesFile)
	b.writes.tally.Print(streams)
	switch {
	case len(b.writes.learnt) > core.MaxWriteRules:
		streams.Warn("the tasks made over %d kinds of write; write rules with a * in the part of their URLs that differs",
			core.MaxWriteRules)
	case b.writes.isLearnt:
		writereport.PrintLearnt(streams, b.writes.profile, b.writes.learnt)
	}
}
