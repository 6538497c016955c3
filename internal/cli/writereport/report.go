package writereport

import (
	"context"
	"fmt"
	"time"

	"cubby/client"
	"cubby/internal/cli/stdio"
	"cubby/internal/cli/writerules"
)

// fetchTimeout limits Fetch, which an interrupt does not stop.
const fetchTimeout = 10 * time.Second

// Report is what a task wrote.
type Report struct {
	Writes []client.Write
	// Learnt has the rules that allow just the writes that were sent. It is nil unless they were asked for and fetched.
	Learnt *client.Writes
}

// Fetch reads a sandbox's record, and with learn also the rules that it suggests. The report is nil if the sandbox has
// no rules or the record cannot be read. Fetch works even if ctx has ended, since an interrupted task has effects too.
//
// Call it after the sandbox is destroyed, if it is to be. Until then, a page may still write.
func Fetch(ctx context.Context, c *client.Client, sandbox client.Sandbox, learn bool) (*Report, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
	defer cancel()
	writes, err := c.ListWrites(ctx, sandbox.ID, 0)
	if len(writes) == 0 && !writerules.LookUp(ctx, c, sandbox).HasRules {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("could not read what the task changed; try `cubby sandbox writes %s`: %w", sandbox.ID, err)
	}
	report := &Report{Writes: writes}
	if !learn {
		return report, nil
	}
	learnt, err := c.SuggestWrites(ctx, sandbox.ID)
	if err != nil {
		return report, fmt.Errorf("could not learn write rules from the sandbox %s: %w", sandbox.ID, err)
	}
	report.Learnt = &learnt
	return report, nil
}

// Print fetches a sandbox's report, and writes it to standard error. It prints nothing if the sandbox has no rules.
func Print(ctx context.Context, streams *stdio.Streams, c *client.Client, sandbox client.Sandbox, learn bool) {
	report, err := Fetch(ctx, c, sandbox, learn)
	if err != nil {
		streams.Warn("%v", err)
	}
	if report == nil {
		return
	}
	streams.ResetTerminal()
	var tally Tally
	tally.Add(report.Writes...)
	if tally.Counts == (Counts{}) {
		streams.Note("writes: none")
	} else {
		streams.Note("writes: %v; the whole record: cubby sandbox writes %s", tally.Counts, sandbox.ID)
	}
	tally.Print(streams)
	if report.Learnt != nil {
		PrintLearnt(streams, sandbox.Profile, report.Learnt.Allow)
		printUnlearnt(streams, report.Writes)
	}
}

// printUnlearnt names the writes that were sent, and that the learnt rules would refuse.
func printUnlearnt(streams *stdio.Streams, writes []client.Write) {
	var unlearnt Tally
	for _, write := range writes {
		if write.Allowed && write.Rule == nil {
			unlearnt.Add(write)
		}
	}
	for _, k := range unlearnt.sent {
		streams.Warn("no narrow rule fits %s; if the task needs it, write one, or use --ask", k.request())
	}
}

// Print writes the tally's lines to standard error. A refusal is a problem, so even a quiet command shows it.
func (t *Tally) Print(streams *stdio.Streams) {
	for _, line := range t.SentLines() {
		streams.Note("%s", line)
	}
	for _, line := range t.RefusedLines() {
		streams.Warn("%s", line)
	}
}

// PrintLearnt shows how to allow only the writes that some rules name. profile is empty for a sandbox that has none.
func PrintLearnt(streams *stdio.Streams, profile string, rules []client.WriteRule) {
	const lead = "to allow just the writes that were sent, if you trust each"
	if profile == "" {
		streams.Warn("%s, replace --learn-writes with: %s", lead, writerules.AllowOnly(rules))
		return
	}
	streams.Warn("%s: cubby profile set %s %s", lead, profile, writerules.AllowOnly(rules))
}
