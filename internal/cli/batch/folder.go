package batch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"

	"cubby/internal/cli/task"
	"cubby/internal/cli/transfer"
)

const (
	// SummaryFile is the name of the summary in a batch's output folder.
	SummaryFile = "summary.json"
	// earlierFolder holds the old folders of the tasks that --resume runs again.
	earlierFolder = "earlier"
)

var taskFolderName = regexp.MustCompile(`^\d{4,5}$`)

func taskFolder(number int) string { return fmt.Sprintf("%04d", number) }

// folder is a batch's output folder. Only one batch at a time can lock it.
type folder struct {
	dir  string
	lock *os.File
}

// openFolder creates and locks the folder, and saves the summary. It fails if the results of two batches would mix.
// With resume, it first copies the records of the tasks that have succeeded into summary.
func openFolder(dir string, summary *Summary, resume bool) (*folder, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fmt.Errorf("--out: %w", err)
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, fmt.Errorf("--out: %w", err)
	}
	f := &folder{dir: dir, lock: lock}
	if err := f.initialise(summary, resume); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *folder) close() { _ = f.lock.Close() } // it was only read

func (f *folder) initialise(summary *Summary, resume bool) error {
	// Any other failure means a file system without locks, which is no reason to stop.
	err := syscall.Flock(int(f.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("another batch is writing to %s; choose another --out", f.dir)
	}
	names, err := f.lock.Readdirnames(0)
	if err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	// File managers and version control leave hidden files in a folder that looks empty to its user.
	names = slices.DeleteFunc(names, func(name string) bool { return name[0] == '.' })
	if len(names) > 0 {
		if err := f.reuse(names, summary, resume); err != nil {
			return err
		}
	}
	return f.save(summary)
}

// reuse prepares a folder that is not empty. It must hold an earlier batch.
func (f *folder) reuse(names []string, summary *Summary, resume bool) error {
	content, err := os.ReadFile(filepath.Join(f.dir, SummaryFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("read the earlier batch's summary: %w", err)
	}
	var old Summary
	err = json.Unmarshal(content, &old)
	switch {
	case err != nil || old.Version == 0 || len(old.Tasks) == 0:
		return fmt.Errorf("%s is not empty, and has no batch's %s; choose another --out, or empty it", f.dir, SummaryFile)
	case old.Version != summaryVersion:
		return fmt.Errorf("%s holds a batch of a newer cubby; upgrade, or choose another --out", f.dir)
	case !resume && slices.ContainsFunc(names, taskFolderName.MatchString):
		return fmt.Errorf("%s holds the results of an earlier batch; "+
			"choose another --out, empty it, or go on with that batch with --resume", f.dir)
	case resume:
		if err := summary.copySuccesses(&old); err != nil {
			return err
		}
	}
	if err := f.archiveUnsuccessful(names, summary); err != nil {
		return fmt.Errorf("move the earlier results aside: %w", err)
	}
	return nil
}

// archiveUnsuccessful moves the files of unsuccessful tasks into earlierFolder. Nothing is deleted.
func (f *folder) archiveUnsuccessful(names []string, summary *Summary) error {
	succeeded := map[string]bool{}
	for _, record := range summary.Tasks {
		succeeded[taskFolder(record.Task)] = record.Status == statusSucceeded
	}
	archive := filepath.Join(f.dir, earlierFolder, summary.StartedAt.Format("20060102T150405.000Z"))
	for _, name := range names {
		if succeeded[name] || (!taskFolderName.MatchString(name) && name != task.LoginScreenshot) {
			continue
		}
		if err := os.MkdirAll(archive, 0o777); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(f.dir, name), filepath.Join(archive, name)); err != nil {
			return err
		}
	}
	return nil
}

// save replaces the summary file atomically. Only its owner can read it, since it holds the input rows.
func (f *folder) save(summary *Summary) error {
	err := transfer.SaveFile(filepath.Join(f.dir, SummaryFile), 0o600, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(summary)
	})
	if err != nil {
		return fmt.Errorf("save %s in %s: %w", SummaryFile, f.dir, err)
	}
	return nil
}
