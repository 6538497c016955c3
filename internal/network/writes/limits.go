package writes

import "time"

// The limits on what a guest can make the server hold, and a person see. docs/guides/writes.md lists them.
const (
	maxBodyBytes = 32 << 20
	// maxBodiesBytes bounds all the bodies that one sandbox has in the gateway at once.
	maxBodiesBytes = 64 << 20
	maxDecoders    = 2
	// cheapBytes is the size of a query and a body up to which a request needs no slot among the decoders.
	cheapBytes = 2 << 10

	maxHeldPerSandbox = 8
	// maxHeldPerTenant is counted on each host.
	maxHeldPerTenant = 64
	// A sandbox may put promptBurst requests to a person that are not approved, and then one in each promptInterval.
	promptBurst    = 20
	promptInterval = time.Minute

	// A record never drops an entry. Past these, allowed writes are refused, and refused ones are only counted.
	maxAllowedEntries = 50_000
	maxRefusedEntries = 10_000
	// These bound one entry.
	maxMethodBytes       = 32
	maxRecordedURLBytes  = 1024
	maxRecordedRuleBytes = 1536

	// These bound what a person is shown of one request.
	maxShownFields     = 500
	maxShownValueBytes = 8 << 10
	maxShownBytes      = 64 << 10
)
