package web

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"cubby/internal/network/gateway/mask"
)

// These are how long the end of an unfinished line waits for the rest. Both are above a usual round trip.
const (
	streamPause = 200 * time.Millisecond
	sizedPause  = 2 * time.Second
)

// hide masks a reply's headers now, and its body as it comes. It asks admitDecoder before each large decoder.
func hide(masks mask.Set, reply *http.Response, admitDecoder func() bool) error {
	body, pause := reply.Body, sizedPause
	if reply.StatusCode == http.StatusSwitchingProtocols {
		socket, switched := body.(io.Writer)
		if !switched || !strings.EqualFold(reply.Header.Get("Upgrade"), "websocket") {
			return errUnreadable
		}
		hideInHeader(masks, reply.Header)
		reply.Status = "" // the site chose this text, and it would be passed on unmasked
		reply.Body = struct {
			io.Writer
			io.ReadCloser
		}{socket, newFiltered(body, func(to io.Writer) error { return masks.CopyWebSocket(to, body) })}
		return nil
	}
	chain, err := takeEncoding(reply)
	if err != nil {
		return err
	}
	var plain io.Reader = body
	for _, each := range chain {
		if each.large && !admitDecoder() {
			return errTooManyDecoders
		}
		plain = each.decode(reply.Request.Context(), plain)
	}
	hideInHeader(masks, reply.Header)
	hideInHeader(masks, reply.Trailer)
	if reply.ContentLength < 0 {
		pause = streamPause
	}
	reply.Body = newFiltered(body, func(to io.Writer) error { return masks.Copy(to, plain, pause) })
	return nil
}

func hideInHeader(masks mask.Set, header http.Header) {
	for name, lines := range header {
		if masks.InAnyCase(name) {
			delete(header, name)
		}
		for i, line := range lines {
			lines[i] = masks.Text(line)
		}
	}
}

// filtered is a body as a filter writes it. The filter starts at the first read, after the headers have been sent.
type filtered struct {
	*io.PipeReader
	start, stop func()
}

func newFiltered(body io.Closer, filter func(to io.Writer) error) io.ReadCloser {
	reader, writer := io.Pipe()
	var running sync.WaitGroup
	var begin sync.Once
	return &filtered{
		PipeReader: reader,
		start:      func() { begin.Do(func() { running.Go(func() { writer.CloseWithError(filter(writer)) }) }) },
		stop: sync.OnceFunc(func() {
			begin.Do(func() {}) // so that the filter never starts after this
			// Errors from closing do not change what was read.
			_ = reader.Close()
			_ = body.Close()
			running.Wait()
		}),
	}
}

func (f *filtered) Read(p []byte) (int, error) {
	f.start()
	return f.PipeReader.Read(p)
}

func (f *filtered) Close() error {
	f.stop()
	return nil
}
