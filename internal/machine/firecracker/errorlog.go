package firecracker

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"cubby/internal/machine"
)

// These are the lines that Firecracker logs when a drive fails. Its metrics cannot replace them: the metrics count a
// failed write together with a guest's malformed requests, and leave out the flush that a save makes.
var (
	failedRead   = []byte("Failed to execute In virtio block request")
	failedWrites = [][]byte{
		[]byte("Failed to execute Out virtio block request"),
		[]byte("Failed to execute Flush virtio block request"),
		[]byte("Failed to drain ops and flush block data"),
	}
)

const (
	// logBurst is how many failed requests Firecracker is sure to log. From 1.16 on it may drop the rest.
	logBurst = 10
	// maxUnreadLog is half of the jail's free space. A longer log may have dropped a line for lack of space.
	maxUnreadLog = maxStateSize
)

// errorLog reads Firecracker's log, to learn of writes that the host lost. It is safe for concurrent use.
//
// The log is a file in the jail. The jail is in memory, so a full disk loses no line. The jail lasts as long as the
// machine, so the next server finds the same lines. The guest cannot write to the log through its console.
type errorLog struct {
	// echo gets each line once, to explain the machine's end.
	echo io.Writer

	mu sync.Mutex
	// file is nil after close, and for a machine that was started without a log.
	file *os.File
	// offset is where the lines that have not been read begin.
	offset int64
	// retained counts the bytes that have been read and not freed.
	retained    int
	failedReads int
	lost        error
}

// attach takes ownership of an open log, and skips the part that an earlier server has freed.
func (l *errorLog) attach(file *os.File, echo io.Writer) error {
	info, err := file.Stat()
	if err != nil {
		return errors.Join(fmt.Errorf("open Firecracker's log: %w", err), file.Close())
	}
	if !info.Mode().IsRegular() {
		return errors.Join(fmt.Errorf("open Firecracker's log: it has the mode %v", info.Mode()), file.Close())
	}
	offset, err := file.Seek(0, unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) {
		offset, err = info.Size(), nil // the whole log has been freed
	}
	if err != nil {
		return errors.Join(fmt.Errorf("find the start of Firecracker's log: %w", err), file.Close())
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.file, l.offset, l.echo = file, offset, echo
	return nil
}

// check reads the new lines. Once it has returned machine.ErrWriteLost, it always does.
func (l *errorLog) check() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil || l.lost != nil {
		return l.lost
	}
	unread, err := io.ReadAll(io.NewSectionReader(l.file, l.offset, maxUnreadLog))
	if err != nil {
		return fmt.Errorf("read Firecracker's log: %w", err)
	}
	if l.retained+len(unread) >= maxUnreadLog {
		l.lost = fmt.Errorf("%w, or may not have: Firecracker's log of errors has overflowed", machine.ErrWriteLost)
		return l.lost
	}
	// Firecracker may be in the middle of the last line.
	lines := unread[:bytes.LastIndexByte(unread, '\n')+1]
	if len(lines) == 0 {
		return nil
	}
	l.offset += int64(len(lines))
	_, _ = l.echo.Write(bytes.TrimLeft(lines, "\x00")) // a buffer does not fail
	l.failedReads += bytes.Count(lines, failedRead)
	if l.failedReads >= logBurst || mentionsFailedWrite(lines) {
		l.lost = machine.ErrWriteLost
		return l.lost
	}
	if l.failedReads > 0 {
		l.retained += len(lines) // the next server must count these failures too
		return nil
	}
	return l.freeReadLines()
}

func mentionsFailedWrite(lines []byte) bool {
	for _, failure := range failedWrites {
		if bytes.Contains(lines, failure) {
			return true
		}
	}
	return false
}

// freeReadLines punches a hole over the lines that have been read, so that the log does not fill the jail.
func (l *errorLog) freeReadLines() error {
	err := unix.Fallocate(int(l.file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, l.offset)
	if err != nil {
		return fmt.Errorf("trim Firecracker's log: %w", err)
	}
	return nil
}

// close reads the last lines and closes the file, so that the jail's memory can be freed. It is idempotent.
func (l *errorLog) close() {
	_ = l.check() // only the echo matters, and a lost write is remembered
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file != nil {
		_ = l.file.Close() // nothing was written through it
		l.file = nil
	}
}
