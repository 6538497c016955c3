package gateway

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/stack"

	"cubby/internal/guest/proto/wire"
)

const (
	maxFrameSize = header.EthernetMinimumSize + wire.MTU
	queueLength  = 512
	// flushTimeout is how long the last resets get to reach a guest that may be paused.
	flushTimeout = 20 * time.Millisecond
	// interruptTimeout is how long a Read or Write gets to notice that the link was closed.
	interruptTimeout = time.Second
)

// frameBuffers are shared, so that an idle gateway holds none for writing.
var frameBuffers = sync.Pool{New: func() any { return new([maxFrameSize]byte) }}

// link is netstack's NIC. Netstack sees bare IP packets, and every frame goes
// to the guest's fixed MAC address, so there is no neighbour table to poison.
type link struct {
	*channel.Endpoint
	conn io.ReadWriteCloser
	// Two queues, so that nothing the guest provokes can crowd out DialGuest's packets.
	hostQueue, egressQueue chan *stack.PacketBuffer
	closing                chan struct{}
	readerDone, writerDone chan struct{}
}

func newLink(conn io.ReadWriteCloser) *link {
	endpoint := channel.New(0, wire.MTU, "")
	// Checksums are not verified: frames cross only memory, and a hostile guest can compute them anyway.
	endpoint.LinkEPCapabilities = stack.CapabilityRXChecksumOffload
	return &link{
		Endpoint:    endpoint,
		conn:        conn,
		hostQueue:   make(chan *stack.PacketBuffer, queueLength),
		egressQueue: make(chan *stack.PacketBuffer, queueLength),
		closing:     make(chan struct{}),
		readerDone:  make(chan struct{}),
		writerDone:  make(chan struct{}),
	}
}

// start passes each frame to receive until reading fails. receive must neither keep the frame nor block.
func (l *link) start(receive func(frame []byte), failed func(error)) {
	go l.writeFrames()
	go func() {
		defer close(l.readerDone)
		frame := make([]byte, maxFrameSize)
		for {
			size, err := l.conn.Read(frame)
			switch {
			case err == nil:
				receive(frame[:size])
			case errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ENOBUFS):
				// A datagram socket can report the fate of an earlier write here.
				time.Sleep(time.Millisecond)
			default:
				failed(err)
				return
			}
		}
	}()
}

// deliver hands netstack a copy of an IPv4 packet.
func (l *link) deliver(packet []byte) {
	copied := packetBufferOf(packet)
	l.InjectInbound(header.IPv4ProtocolNumber, copied)
	copied.DecRef()
}

// send queues an IPv4 packet that netstack did not make.
func (l *link) send(packet []byte) { enqueue(l.egressQueue, packetBufferOf(packet)) }

func packetBufferOf(packet []byte) *stack.PacketBuffer {
	return stack.NewPacketBuffer(stack.PacketBufferOptions{Payload: buffer.MakeWithData(packet)})
}

// WritePackets implements stack.LinkWriter. It never blocks: netstack calls it with locks held.
func (l *link) WritePackets(packets stack.PacketBufferList) (int, tcpip.Error) {
	for _, packet := range packets.AsSlice() {
		queue := l.egressQueue
		if belongsToHost(packet) {
			queue = l.hostQueue
		}
		enqueue(queue, packet.Clone())
	}
	return packets.Len(), nil
}

// belongsToHost reports whether a packet is of one of DialGuest's connections.
// Resets do not count, since a guest can provoke them from any port of the gateway.
func belongsToHost(packet *stack.PacketBuffer) bool {
	segment := header.TCP(packet.TransportHeader().Slice())
	return len(segment) >= header.TCPMinimumSize &&
		packet.Network().SourceAddress() == tcpip.AddrFrom4(wire.GatewayIP) &&
		segment.SourcePort() != dnsPort && !segment.Flags().Contains(header.TCPFlagRst)
}

func enqueue(queue chan<- *stack.PacketBuffer, packet *stack.PacketBuffer) {
	select {
	case queue <- packet:
	default:
		packet.DecRef()
	}
}

func (l *link) writeFrames() {
	defer close(l.writerDone)
	for {
		select {
		case packet := <-l.hostQueue:
			l.writeFrame(packet)
		case packet := <-l.egressQueue:
			l.writeFrame(packet)
		case <-l.closing:
			if len(l.hostQueue)+len(l.egressQueue) == 0 {
				return
			}
		}
	}
}

func (l *link) writeFrame(packet *stack.PacketBuffer) {
	space := frameBuffers.Get().(*[maxFrameSize]byte)
	defer frameBuffers.Put(space)
	frame := append(space[:0], ethernetToGuest...)
	for _, part := range packet.AsSlices() {
		frame = append(frame, part...)
	}
	packet.DecRef()
	_, _ = l.conn.Write(frame) // A failed write is a lost frame, which TCP repairs. The reader notices a dead link.
}

func (l *link) shutDown() error {
	close(l.closing)
	awaitAll(flushTimeout, l.writerDone)
	err := l.conn.Close()
	if !awaitAll(interruptTimeout, l.writerDone, l.readerDone) {
		return errors.New("closing the guest's link did not interrupt it; its descriptor must be non-blocking")
	}
	if errors.Is(err, net.ErrClosed) || errors.Is(err, os.ErrClosed) {
		return nil
	}
	return err
}

// awaitAll reports whether all the channels were closed within the limit.
func awaitAll(limit time.Duration, events ...<-chan struct{}) bool {
	timeout := time.After(limit)
	for _, event := range events {
		select {
		case <-event:
		case <-timeout:
			return false
		}
	}
	return true
}
