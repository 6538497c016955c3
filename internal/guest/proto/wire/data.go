package wire

import (
	"io"
)

// DataWriter returns a writer that sends data frames. Its Close sends the end frame.
func (c *Conn) DataWriter() io.WriteCloser { return dataWriter{c} }

type dataWriter struct{ conn *Conn }

func (w dataWriter) Write(data []byte) (int, error) {
	for sent := 0; sent < len(data); sent += ChunkSize {
		if err := w.conn.WriteFrame(KindData, data[sent:min(sent+ChunkSize, len(data))]); err != nil {
			return sent, err
		}
	}
	return len(data), nil
}

func (w dataWriter) Close() error { return w.conn.WriteFrame(KindEnd, nil) }

// SendData sends all of source, then the end frame. If source fails there is no
// end frame, so the peer cannot mistake a part for the whole. sizeHint sizes the buffer, and is negative if unknown.
func (c *Conn) SendData(source io.Reader, sizeHint int64) error {
	size := int64(ChunkSize)
	if sizeHint >= 0 {
		size = min(max(sizeHint, 4096), size)
	}
	writer := c.DataWriter()
	// Hiding WriteTo keeps io.CopyBuffer from swapping our buffer for a small one.
	if _, err := io.CopyBuffer(writer, struct{ io.Reader }{source}, make([]byte, size)); err != nil {
		return err
	}
	return writer.Close()
}

// ReceiveData copies data frames to sink up to the end frame, and returns their size.
func (c *Conn) ReceiveData(sink io.Writer) (int64, error) {
	var total int64
	for {
		kind, payload, err := c.ReadFrame()
		switch {
		case err != nil:
			return total, err
		case kind == KindEnd:
			return total, nil
		case kind != KindData:
			return total, Unexpected(kind)
		}
		if _, err := sink.Write(payload); err != nil {
			return total, err
		}
		total += int64(len(payload))
	}
}
