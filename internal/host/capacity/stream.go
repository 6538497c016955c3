package capacity

import "io"

// checkInterval is how many bytes of a stream pass between looks at the disk.
const checkInterval = 8 * mib

// GuardWriter returns a writer that fails before the host's disk is down to its reserve.
func (l *Ledger) GuardWriter(sink io.Writer) io.Writer {
	return &guardedWriter{ledger: l, sink: sink}
}

// GuardReader does the same for a stream that something else will write.
func (l *Ledger) GuardReader(source io.Reader) io.Reader {
	return io.TeeReader(source, l.GuardWriter(io.Discard))
}

type guardedWriter struct {
	ledger    *Ledger
	sink      io.Writer
	unchecked int
}

func (w *guardedWriter) Write(data []byte) (int, error) {
	w.unchecked += len(data)
	if w.unchecked >= checkInterval {
		w.unchecked = 0
		if err := w.ledger.RoomOnDisk(checkInterval); err != nil {
			return 0, err
		}
	}
	return w.sink.Write(data)
}
