// Package wire is the protocol between the server and the guest agent.
//
// A call is one TCP connection. The server sends a Request, then any input as
// data frames and an end frame. The agent sends a reply or a Failure, then any
// output. A frame is one byte of kind, four of big-endian length, and the payload.
//
// It is not HTTP because the agent must stay free of package net, which links
// libc under a plain `go install`, and because no web page can speak it.
package wire

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
)

// Version is sent with each request. Snapshots keep their agent for ever, so a
// server must speak every version that was released.
const Version = 1

// Kind says what a frame's payload is.
type Kind byte

// The kinds of frame.
const (
	KindMessage   Kind = 'M' // JSON, whose type follows from the call
	KindFailure   Kind = 'F' // a Failure; ends the call
	KindData      Kind = 'D' // file content, or a command's input
	KindEnd       Kind = 'Z' // no more data
	KindStdout    Kind = '1'
	KindStderr    Kind = '2'
	KindSkip      Kind = 'S' // a Skip
	KindHeartbeat Kind = 'H' // the agent is alive, with nothing to say yet
)

const (
	// MaxPayload bounds what either side can make the other allocate.
	MaxPayload = 4 << 20
	// ChunkSize is how much data goes in one frame.
	ChunkSize  = 256 << 10
	headerSize = 5
)

// ErrProtocol marks a peer that broke the protocol.
var ErrProtocol = errors.New("protocol violation")

// Conn reads and writes frames. Any goroutine may write; only one may read.
type Conn struct {
	// reader is buffered, so that a small frame's header and payload take one system call.
	reader *bufio.Reader
	in     []byte

	writing sync.Mutex
	writer  io.Writer
	out     []byte
}

// NewConn frames a stream. It reads ahead, so nothing else can read frames from the stream.
func NewConn(stream io.ReadWriter) *Conn {
	return &Conn{reader: bufio.NewReader(stream), writer: stream}
}

// WriteFrame sends one frame.
func (c *Conn) WriteFrame(kind Kind, payload []byte) error {
	if len(payload) > MaxPayload {
		return fmt.Errorf("%w: a frame of %d bytes", ErrProtocol, len(payload))
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	c.out = binary.BigEndian.AppendUint32(append(c.out[:0], byte(kind)), uint32(len(payload)))
	c.out = append(c.out, payload...)
	_, err := c.writer.Write(c.out)
	return err
}

// Send writes value as a JSON frame.
func (c *Conn) Send(kind Kind, value any) error {
	payload, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return c.WriteFrame(kind, payload)
}

// ReadFrame returns the next frame that is not a heartbeat, valid until the next
// read. A failure frame is returned as a *Failure error. Every exchange has an
// explicit last frame, so the stream's end is always io.ErrUnexpectedEOF.
func (c *Conn) ReadFrame() (Kind, []byte, error) {
	for {
		var header [headerSize]byte
		if err := c.fill(header[:]); err != nil {
			return 0, nil, err
		}
		size := binary.BigEndian.Uint32(header[1:])
		if size > MaxPayload {
			return 0, nil, fmt.Errorf("%w: a frame of %d bytes", ErrProtocol, size)
		}
		c.in = slices.Grow(c.in[:0], int(size))[:size]
		if err := c.fill(c.in); err != nil {
			return 0, nil, err
		}
		switch kind := Kind(header[0]); kind {
		case KindHeartbeat:
		case KindFailure:
			var failure Failure
			if err := Decode(c.in, &failure); err != nil {
				return 0, nil, err
			}
			return 0, nil, &failure
		default:
			return kind, c.in, nil
		}
	}
}

// Receive reads the next frame, which must be a message, into value.
func (c *Conn) Receive(value any) error {
	kind, payload, err := c.ReadFrame()
	if err != nil {
		return err
	}
	if kind != KindMessage {
		return Unexpected(kind)
	}
	return Decode(payload, value)
}

func (c *Conn) fill(buffer []byte) error {
	_, err := io.ReadFull(c.reader, buffer)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// Decode reads a JSON payload.
func Decode(payload []byte, value any) error {
	if err := json.Unmarshal(payload, value); err != nil {
		return fmt.Errorf("%w: a malformed message", ErrProtocol)
	}
	return nil
}

// Unexpected is the error for a frame that does not belong where it came.
func Unexpected(kind Kind) error {
	return fmt.Errorf("%w: an unexpected frame of kind %q", ErrProtocol, byte(kind))
}
