package guest

import (
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"cubby/internal/guest/proto/wire"
)

// connectionsIn returns the connections that cross the link, from the text of /proc/net/tcp or tcp6.
func connectionsIn(table string) (found []wire.Connection) {
	const closed, listening = "07", "0A"
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) < 4 || fields[3] == closed || fields[3] == listening {
			continue
		}
		local, guestPort, localOK := endpointIn(fields[1])
		peer, peerPort, peerOK := endpointIn(fields[2])
		if localOK && peerOK && crossesLink(local, peer) {
			found = append(found, wire.Connection{GuestPort: guestPort, PeerIP: peer, PeerPort: peerPort})
		}
	}
	return found
}

// endpointIn parses an address and a port of /proc/net/tcp or tcp6.
// Of an IPv6 address it returns the last four bytes, which hold a mapped IPv4 address.
func endpointIn(field string) (address [4]byte, port uint16, ok bool) {
	digits, portDigits, _ := strings.Cut(field, ":")
	words, addressErr := hex.DecodeString(digits)
	number, portErr := strconv.ParseUint(portDigits, 16, 16)
	if addressErr != nil || portErr != nil || len(words) < len(address) {
		return address, 0, false
	}
	copy(address[:], words[len(words)-len(address):])
	slices.Reverse(address[:]) // each word is printed as a little-endian number
	return address, uint16(number), true
}

// crossesLink reports whether a connection leaves the guest.
func crossesLink(local, peer [4]byte) bool {
	return local == wire.GuestIP && peer != wire.GuestIP && peer[0] != 127
}
