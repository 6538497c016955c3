package wire

// Every guest has the same addresses, so a copy of one needs no re-addressing.
// Snapshots hold these values: they can never change.
var (
	GatewayIP  = [4]byte{100, 127, 255, 1}
	GuestIP    = [4]byte{100, 127, 255, 2}
	GatewayMAC = [6]byte{0x02, 0xcb, 0, 0, 0, 1}
	GuestMAC   = [6]byte{0x02, 0xcb, 0, 0, 0, 2}
)

const (
	// PrefixLength is the size of the link's subnet.
	PrefixLength = 30
	// MTU is as large as a TAP device allows, because the link's cost is per frame.
	MTU = 65520
	// AgentPort is on the Fetch standard's list of bad ports, so browsers refuse to dial it.
	AgentPort = 1
)
