package batch

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/readable"
	"cubby/internal/cli/stdio"
	"cubby/internal/cli/task"
	"cubby/internal/cli/writereport"
)

// summaryVersion increases only if a field's meaning changes. Adding a field does not change it.
const summaryVersion = 1

// maxFailuresListed limits the table of failures that Print shows.
const maxFailuresListed = 20

// Status is the state of one task.
type Status string

const (
	statusNotRun      Status = "not_run"
	statusRunning     Status = "running"
	statusSucceeded   Status = "succeeded"
	statusFailed      Status = "failed"
	statusInterrupted Status = "interrupted"
)

// Summary is the content of the summary file, and what --json prints.
type Summary struct {
	Version   int       `json:"version"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	// Stopped says why the batch did not reach its last task.
	Stopped string   `json:"stopped,omitempty"`
	Counts  Counts   `json:"counts"`
	Tasks   []Record `json:"tasks"`
}

// Counts has the number of tasks with each status.
type Counts struct {
	Succeeded   int `json:"succeeded"`
	Failed      int `json:"failed"`
	Interrupted int `json:"interrupted"`
	Running     int `json:"running"`
	NotRun      int `json:"not_run"`
}

// Record is one task's entry in the summary.
type Record struct {
	Task   int    `json:"task"`
	Status Status `json:"status"`
	Script string `json:"script"`
	Line   int    `json:"line,omitempty"`
	Input  string `json:"input,omitempty"`

	Folder     string    `json:"folder,omitempty"`
	SandboxID  string    `json:"sandbox_id,omitempty"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	DurationMS int64     `json:"duration_ms,omitempty"`
	ExitCode   *int      `json:"exit_code,omitempty"`
	TimedOut   bool      `json:"timed_out,omitempty"`
	LoggedOut  bool      `json:"logged_out,omitempty"`
	Error      string    `json:"error,omitempty"`
	ErrorCode  string    `json:"error_code,omitempty"`
	// Writes is nil if the task had no write rules.
	Writes *writereport.Counts `json:"writes,omitempty"`
}

// origin names a task by its line or its script. It leaves out the row, which may hold a token, since it is logged.
func (r *Record) origin() string {
	if r.Line > 0 {
		return fmt.Sprintf("line %d", r.Line)
	}
	return r.Script
}

// setOutcome records what task.Task.Execute returned. As with `cubby run`, the task has succeeded only if err is nil.
func (r *Record) setOutcome(result *task.Result, err error) {
	if result != nil {
		r.ExitCode = &result.Exit.ExitCode
		r.TimedOut = result.Exit.TimedOut
		r.LoggedOut = result.Login.LoggedOut
	}
	if err == nil {
		r.Status = statusSucceeded
		return
	}
	r.Status = statusFailed
	_, scriptEnded := errors.AsType[clierr.ExitStatus](err)
	switch {
	case !scriptEnded:
		r.Error = clierr.Explain(err)
		r.ErrorCode = client.ErrorCode(err)
	case r.TimedOut:
		r.Error = "timed out; raise --timeout to allow longer"
	case r.LoggedOut:
		r.Error = result.Login.Problem
	case result.Exit.ExitCode != 0:
		r.Error = fmt.Sprintf("exit code %d", result.Exit.ExitCode)
	default:
		r.Error = result.Login.Problem
		r.ErrorCode = client.ErrorCode(result.Login.CheckError)
	}
}

func newSummary(tasks []Task) *Summary {
	s := &Summary{Version: summaryVersion, StartedAt: time.Now().UTC(), Counts: Counts{NotRun: len(tasks)}}
	for i, t := range tasks {
		record := Record{Task: i + 1, Status: statusNotRun, Script: t.file}
		if t.row != nil {
			record.Line = t.row.Line
			record.Input = t.row.Text
		}
		s.Tasks = append(s.Tasks, record)
	}
	return s
}

// set replaces a task's record, and updates the counts.
func (s *Summary) set(record Record) {
	counts := map[Status]*int{
		statusNotRun:      &s.Counts.NotRun,
		statusRunning:     &s.Counts.Running,
		statusSucceeded:   &s.Counts.Succeeded,
		statusFailed:      &s.Counts.Failed,
		statusInterrupted: &s.Counts.Interrupted,
	}
	*counts[s.Tasks[record.Task-1].Status]--
	*counts[record.Status]++
	s.Tasks[record.Task-1] = record
}

// copySuccesses copies the records of the tasks that succeeded in an earlier batch. The user may have fixed a failed
// script or row, or added rows, but a success must not be credited to a different task.
func (s *Summary) copySuccesses(old *Summary) error {
	for i, done := range old.Tasks {
		if done.Status != statusSucceeded {
			continue
		}
		isSameTask := i < len(s.Tasks) && done.Input == s.Tasks[i].Input &&
			filepath.Clean(done.Script) == filepath.Clean(s.Tasks[i].Script)
		if !isSameTask {
			return fmt.Errorf("--resume: task %d (%s) succeeded with another script or row than it has now; "+
				"restore that, or choose another --out", i+1, done.origin())
		}
		done.Task = i + 1
		done.Line = s.Tasks[i].Line
		s.set(done)
	}
	return nil
}

// AllSucceeded reports whether every task has succeeded.
func (s *Summary) AllSucceeded() bool { return s.Counts.Succeeded == len(s.Tasks) }

// Print shows the failed tasks and the counts to a person. dir is the batch's output folder.
func (s *Summary) Print(streams *stdio.Streams, dir string) error {
	table := [][]any{{"TASK", "FROM", "STATUS", "FOLDER", "WHY"}}
	for _, r := range s.Tasks {
		if (r.Status == statusFailed || r.Status == statusInterrupted) && len(table) <= maxFailuresListed {
			folder := ""
			if r.Folder != "" {
				folder = filepath.Join(dir, r.Folder)
			}
			table = append(table, []any{r.Task, r.origin(), r.Status, folder, r.Error})
		}
	}
	if len(table) > 1 {
		if err := streams.PrintRows(table); err != nil {
			return err
		}
	}
	parts := []string{fmt.Sprintf("%d of %d succeeded", s.Counts.Succeeded, len(s.Tasks))}
	add := func(n int, what string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, what))
		}
	}
	add(s.Counts.Failed, "failed")
	add(s.Counts.Interrupted, "interrupted")
	add(s.Counts.NotRun, "not run")
	duration := readable.Millis(s.EndedAt.Sub(s.StartedAt).Milliseconds())
	summaryPath := filepath.Join(dir, SummaryFile)
	lines := []string{fmt.Sprintf("%s, in %s; see %s", strings.Join(parts, ", "), duration, summaryPath)}
	if !s.AllSucceeded() && s.Counts.NotRun < len(s.Tasks) {
		lines = append(lines, "to run those that have not succeeded, repeat the command with --resume")
	}
	return streams.PrintLines(lines)
}
