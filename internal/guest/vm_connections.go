package guest

import (
	"encoding/binary"
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/ioctl"
)

// Offsets into the kernel's struct inet_diag_msg, and sizes from linux/inet_diag.h.
const (
	socketIDOffset, socketIDSize = 4, 48
	inodeOffset, diagnosisSize   = 68, 72
)

// resetConnections aborts every TCP connection that crosses the link, except
// keep. Their peers are gone, and their owners would wait out a long timeout.
func resetConnections(keep *os.File) error {
	var kept unix.Stat_t
	if err := ioctl.WithFD(keep, func(fd int) error { return unix.Fstat(fd, &kept) }); err != nil {
		return err
	}
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	// An IPv6 socket crosses the link too when it is connected to a mapped address.
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		sockets, err := askKernel(fd, unix.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP, family, nil)
		if err != nil {
			return err
		}
		for _, socket := range sockets {
			id := socket[socketIDOffset:][:socketIDSize]
			inode := uint64(binary.NativeEndian.Uint32(socket[inodeOffset:]))
			if !crossesLink(addressesIn(family, id)) || inode == kept.Ino {
				continue
			}
			_, err := askKernel(fd, unix.SOCK_DESTROY, unix.NLM_F_ACK, family, id)
			if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ESTALE) {
				return err
			}
		}
	}
	return nil
}

// addressesIn reads a struct inet_diag_sockid. Of IPv6 addresses it returns the last four bytes.
func addressesIn(family byte, id []byte) (local, peer [4]byte) {
	if family == unix.AF_INET6 {
		return [4]byte(id[16:]), [4]byte(id[32:])
	}
	return [4]byte(id[4:]), [4]byte(id[20:])
}

// askKernel sends one struct inet_diag_req_v2, and returns the sockets in the answer.
func askKernel(fd int, kind, flags uint16, family byte, id []byte) ([][]byte, error) {
	const allButListening = 0xfff &^ (1 << unix.BPF_TCP_LISTEN)
	request := make([]byte, unix.NLMSG_HDRLEN+8+socketIDSize)
	binary.NativeEndian.PutUint32(request, uint32(len(request)))
	binary.NativeEndian.PutUint16(request[4:], kind)
	binary.NativeEndian.PutUint16(request[6:], unix.NLM_F_REQUEST|flags)
	body := request[unix.NLMSG_HDRLEN:]
	body[0], body[1] = family, unix.IPPROTO_TCP
	binary.NativeEndian.PutUint32(body[4:], allButListening)
	copy(body[8:], id)
	if _, err := unix.Write(fd, request); err != nil {
		return nil, err
	}
	var sockets [][]byte
	for {
		buffer := make([]byte, 32<<10)
		size, err := unix.Read(fd, buffer)
		if err != nil {
			return nil, err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:size])
		if err != nil {
			return nil, err
		}
		for _, message := range messages {
			if message.Header.Type == unix.NLMSG_DONE || message.Header.Type == unix.NLMSG_ERROR {
				if code := int32(binary.NativeEndian.Uint32(message.Data)); code != 0 {
					return nil, syscall.Errno(-code)
				}
				return sockets, nil
			}
			if len(message.Data) >= diagnosisSize {
				sockets = append(sockets, message.Data)
			}
		}
	}
}
