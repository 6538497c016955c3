package guest

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"cubby/internal/guest/proto/wire"
)

const connectionTable = `  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode
   1: 02FF7F64:0001 00000000:0000 0A 00000000:00000000 00:00000000 00000000     0        0 1
   2: 02FF7F64:C000 050012C6:01BB 01 00000000:00000000 00:00000000 00000000     0        0 2
   3: 0100007F:2406 0100007F:C001 01 00000000:00000000 00:00000000 00000000     0        0 3
   4: 02FF7F64:C002 02FF7F64:1F40 01 00000000:00000000 00:00000000 00000000     0        0 4
   5: 0000000000000000FFFF000002FF7F64:C003 0000000000000000FFFF0000060012C6:0050 08 00000000:00000000 00:00000000 00000000 0 0 5
   6: 02FF7F64:C004 050012C6:01BB 07 00000000:00000000 00:00000000 00000000     0        0 6
`

func TestOnlyConnectionsThatCrossTheLinkAreStale(t *testing.T) {
	want := []wire.Connection{{GuestPort: 0xc000, PeerIP: [4]byte{198, 18, 0, 5}, PeerPort: 443}, {GuestPort: 0xc003, PeerIP: [4]byte{198, 18, 0, 6}, PeerPort: 80}}
	if got := connectionsIn(connectionTable); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func FuzzConnectionsIn(f *testing.F) {
	f.Add(connectionTable)
	f.Fuzz(func(t *testing.T, table string) {
		for _, c := range connectionsIn(table) {
			if !crossesLink(wire.GuestIP, c.PeerIP) {
				t.Errorf("%v is inside the guest", c)
			}
		}
	})
}

func TestAFrozenClockReachesNoDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock, start := &runningClock{origin: time.Now()}, time.Now()
		time.AfterFunc(time.Second, func() { clock.setFrozen(true) })
		time.AfterFunc(time.Minute, func() { clock.setFrozen(true) })
		time.AfterFunc(time.Hour+time.Second, func() { clock.setFrozen(false) })
		if _, ended := clock.await(5*time.Second, nil); ended || time.Since(start) != time.Hour+5*time.Second {
			t.Errorf("five seconds had passed after %v", time.Since(start))
		}
	})
}
