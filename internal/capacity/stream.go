package capacity

import "io"

// checkInterval is how many bytes of a stream pass between looks at the disk.
const checkInterval = 8 * mib

// diskWatch fails a stream that is bound for the host's disk before it reaches the reserve.
type diskWatch struct {
	ledger    *Ledger
	unchecked int
}

func (w *diskWatch) pass(size int) error {
	if w.unchecked += size; w.unchecked < checkInterval {
		return nil
	}
	w.unchecked = 0
	return w.ledger.RoomOnDisk(checkInterval)
}

// GuardWriter returns a writer that fails when the host's disk is full.
func (l *Ledger) GuardWriter(sink io.Writer) io.Writer {
	return &guardedWriter{diskWatch{ledger: l}, sink}
}

type guardedWriter struct {
	diskWatch
	sink io.Writer
}

func (w *guardedWriter) Write(data []byte) (int, error) {
	if err := w.pass(len(data)); err != nil {
		return 0, err
	}
	return w.sink.Write(data)
}

// GuardReader returns a reader that fails when the host's disk is full.
func (l *Ledger) GuardReader(source io.Reader) io.Reader {
	return &guardedReader{diskWatch{ledger: l}, source}
}

type guardedReader struct {
	diskWatch
	source io.Reader
}

func (r *guardedReader) Read(buffer []byte) (int, error) {
	size, err := r.source.Read(buffer)
	if full := r.pass(size); full != nil {
		return 0, full
	}
	return size, err
}
