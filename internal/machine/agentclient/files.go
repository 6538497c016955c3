package agentclient

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
)

const (
	// MaxListing is the most entries that List returns.
	MaxListing      = 100_000
	maxListingBytes = 32 << 20
	fileCallLimit   = 5 * time.Minute
)

// Stat describes a file, or a link itself.
func (c *Client) Stat(ctx context.Context, path string) (file wire.File, err error) {
	err = c.ask(ctx, fileCallLimit, wire.Request{Op: wire.OpStat, Path: wire.Bytes(path)}, &file)
	return file, err
}

// Mkdir makes a folder and its parents.
func (c *Client) Mkdir(ctx context.Context, path string) (file wire.File, err error) {
	err = c.ask(ctx, fileCallLimit, wire.Request{Op: wire.OpMkdir, Path: wire.Bytes(path)}, &file)
	return file, err
}

// Remove removes a file or a folder.
func (c *Client) Remove(ctx context.Context, path string, recursive bool) error {
	request := wire.Request{Op: wire.OpRemove, Path: wire.Bytes(path), Recursive: recursive}
	return c.ask(ctx, fileCallLimit, request, &wire.Done{})
}

// List returns a folder's entries, sorted by name.
func (c *Client) List(ctx context.Context, path string) ([]wire.File, error) {
	ctx, cancel := c.clock.withTimeout(ctx, fileCallLimit)
	defer cancel()
	call, err := c.open(ctx, wire.Request{Op: wire.OpList, Path: wire.Bytes(path)})
	if err != nil {
		return nil, err
	}
	defer call.close()
	var files []wire.File
	size := 0
	err = eachMessage(call, func(file wire.File) error {
		size += len(file.Name) + len(file.Target)
		if len(files) == MaxListing || size > c.listingBytes {
			return core.Errorf(core.CodeTooLarge, "folder %q has more than %d entries; list it with a command",
				path, len(files))
		}
		files = append(files, file)
		return nil
	})
	slices.SortFunc(files, func(a, b wire.File) int { return cmp.Compare(a.Name, b.Name) })
	return files, err
}

// eachMessage reads messages up to an end frame.
func eachMessage[T any](call *call, use func(T) error) error {
	for {
		kind, payload, err := call.ReadFrame()
		if err != nil {
			return explain(call.ctx, err)
		}
		if kind == wire.KindEnd {
			return nil
		}
		var message T
		if kind != wire.KindMessage || wire.Decode(payload, &message) != nil {
			return errProtocol
		}
		if err := use(message); err != nil {
			return err
		}
	}
}

// ReadFile streams a file to sink. Nothing is written if it cannot be opened.
func (c *Client) ReadFile(ctx context.Context, path string, sink io.Writer) error {
	call, err := c.open(ctx, wire.Request{Op: wire.OpRead, Path: wire.Bytes(path)})
	if err != nil {
		return err
	}
	defer call.close()
	if err := call.receive(&wire.File{}); err != nil {
		return err
	}
	_, err = call.ReceiveData(callerWriter{sink})
	return explain(ctx, err)
}

// WriteFile replaces a file with all of source, or leaves it as it was. Size is
// -1 if unknown. A zero mode keeps the old file's.
func (c *Client) WriteFile(
	ctx context.Context, path string, source io.Reader, size int64, mode fs.FileMode,
) (wire.File, error) {
	call, err := c.open(ctx, wire.Request{Op: wire.OpWrite, Path: wire.Bytes(path), Size: size, Mode: uint32(mode)})
	if err != nil {
		return wire.File{}, err
	}
	defer call.close()
	if err := call.receive(&wire.Done{}); err != nil {
		return wire.File{}, err
	}
	// The answer is read during the upload, so that a full disk stops the upload at once.
	var file wire.File
	answer := make(chan error, 1)
	failed, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	go func() {
		err := call.receive(&file)
		if err != nil {
			fail(err)
			call.close() // ends a write that the guest will never take
		}
		answer <- err
	}()
	if err := call.SendData(callerReader{source, failed}, size); err != nil {
		if refusal := context.Cause(failed); refusal != nil {
			return wire.File{}, refusal
		}
		return wire.File{}, explain(ctx, err)
	}
	if err := <-answer; err != nil {
		return wire.File{}, err
	}
	return file, c.CheckWrites()
}

// callerWriter marks the errors of the caller's writer as callerError.
type callerWriter struct{ sink io.Writer }

func (w callerWriter) Write(data []byte) (int, error) {
	written, err := w.sink.Write(data)
	if err != nil {
		return written, callerError{err}
	}
	return written, nil
}

// callerReader marks the errors of the caller's reader as callerError, and stops reading when until ends.
type callerReader struct {
	source io.Reader
	until  context.Context
}

func (r callerReader) Read(buffer []byte) (int, error) {
	if err := r.until.Err(); err != nil {
		return 0, err
	}
	size, err := r.source.Read(buffer)
	if err != nil && err != io.EOF { // an error that wraps io.EOF means that the input was cut short
		return size, callerError{err}
	}
	return size, err
}
