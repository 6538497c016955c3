package batch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// taskLogs are the log files in a task's folder. The results go in a subfolder, so that a guest cannot replace a log.
type taskLogs struct {
	stdout, stderr, notes *boundedLog
	resultsDir            string
}

func (f *folder) newTaskLogs(number int, maxMB uint32) (*taskLogs, error) {
	dir := filepath.Join(f.dir, taskFolder(number))
	if err := os.Mkdir(dir, 0o777); err != nil {
		return nil, err
	}
	var failure error
	create := func(name string) *boundedLog {
		file, err := os.Create(filepath.Join(dir, name))
		failure = errors.Join(failure, err)
		return &boundedLog{file: file, left: int64(max(maxMB, 1)) << 20}
	}
	logs := &taskLogs{
		stdout:     create("stdout.log"),
		stderr:     create("stderr.log"),
		notes:      create("cubby.log"),
		resultsDir: filepath.Join(dir, "results"),
	}
	if failure != nil {
		_ = logs.close() // nothing was written
		return nil, failure
	}
	return logs, nil
}

func (l *taskLogs) close() error {
	return errors.Join(l.stdout.file.Close(), l.stderr.file.Close(), l.notes.file.Close())
}

// boundedLog is a log file with a size limit, so that a guest cannot fill the disk with its output.
type boundedLog struct {
	file *os.File
	left int64
}

func (l *boundedLog) Write(p []byte) (int, error) {
	n, err := l.file.Write(p[:min(int64(len(p)), l.left)])
	l.left -= int64(n)
	if err == nil && n < len(p) {
		err = fmt.Errorf("%s is full; print less, or raise --max-copy-mb", filepath.Base(l.file.Name()))
	}
	return n, err
}
