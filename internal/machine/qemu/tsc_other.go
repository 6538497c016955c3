//go:build !amd64

package qemu

import "time"

// readCounter counts nanoseconds, as QEMU does on a host whose counter it does not know.
func readCounter() uint64 { return uint64(time.Now().UnixNano()) }
