package mask

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
)

// From RFC 6455, section 5.2.
const (
	finalBit, reservedBits, opcodeBits = 0x80, 0x70, 0x0f
	controlBit, maskedBit              = 0x08, 0x80
	continuation                       = 0x00
	maxShortLength                     = 125
	twoByteLength, eightByteLength     = 126, 127
)

// fragmentSize bounds how much of one message is buffered. A longer message is passed on in fragments.
const fragmentSize = 256 << 10

var errBadFrame = errors.New("the site sent a WebSocket frame that cannot be read")

// CopyWebSocket masks each message that a server sends, across its fragments.
// No extension may have been agreed: a compressed frame is an error.
func (s Set) CopyWebSocket(to io.Writer, from io.Reader) error {
	frames := &reframer{Set: s, to: to, from: bufio.NewReader(from)}
	for {
		if _, err := frames.from.Peek(1); errors.Is(err, io.EOF) {
			return nil
		}
		if err := frames.next(); err != nil {
			return err
		}
	}
}

type reframer struct {
	Set
	to   io.Writer
	from *bufio.Reader
	// These describe the message in progress. opcode is for the next frame to go out.
	inMessage bool
	opcode    byte
	held      []byte
}

func (r *reframer) next() error {
	first, length, err := readFrameHeader(r.from)
	opcode := first & opcodeBits
	switch {
	case err != nil:
		return err
	case opcode&controlBit != 0:
		return r.passControl(first, length)
	case r.inMessage != (opcode == continuation):
		return errBadFrame
	case !r.inMessage:
		r.inMessage, r.opcode = true, opcode
	}
	for length > 0 {
		if len(r.held) >= fragmentSize {
			if err := r.passFragment(); err != nil {
				return err
			}
		}
		had, more := len(r.held), int(min(length, bufferSize))
		r.held = slices.Grow(r.held, more)[:had+more]
		if _, err := io.ReadFull(r.from, r.held[had:]); err != nil {
			return err
		}
		length -= uint64(more)
	}
	if first&finalBit == 0 {
		return nil
	}
	message := r.held
	r.inMessage = false
	r.held = nil
	r.maskInPlace(message)
	return writeFrame(r.to, finalBit|r.opcode, message)
}

func (r *reframer) passFragment() error {
	r.maskInPlace(r.held)
	ready := len(r.held) - r.possiblePrefix(r.held)
	err := writeFrame(r.to, r.opcode, r.held[:ready])
	r.opcode = continuation
	r.held = append(r.held[:0], r.held[ready:]...)
	return err
}

func (r *reframer) passControl(first byte, length uint64) error {
	if length > maxShortLength || first&finalBit == 0 {
		return errBadFrame
	}
	payload := make([]byte, length)
	if _, err := io.ReadFull(r.from, payload); err != nil {
		return err
	}
	r.maskInPlace(payload)
	return writeFrame(r.to, first, payload)
}

func readFrameHeader(from io.Reader) (first byte, length uint64, err error) {
	var header [2]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return 0, 0, err
	}
	if header[0]&reservedBits != 0 || header[1]&maskedBit != 0 {
		return 0, 0, errBadFrame
	}
	var extended [8]byte
	switch header[1] {
	case twoByteLength:
		_, err = io.ReadFull(from, extended[6:])
	case eightByteLength:
		_, err = io.ReadFull(from, extended[:])
	default:
		extended[7] = header[1]
	}
	return header[0], binary.BigEndian.Uint64(extended[:]), err
}

func writeFrame(to io.Writer, first byte, payload []byte) error {
	frame := append(make([]byte, 0, 10+len(payload)), first)
	switch length := len(payload); {
	case length <= maxShortLength:
		frame = append(frame, byte(length))
	case length <= math.MaxUint16:
		frame = binary.BigEndian.AppendUint16(append(frame, twoByteLength), uint16(length))
	default:
		frame = binary.BigEndian.AppendUint64(append(frame, eightByteLength), uint64(length))
	}
	_, err := to.Write(append(frame, payload...))
	return err
}
