package gateway

import (
	"fmt"
	"testing"
)

func TestAHeldGuestWaitsForItsPolicy(t *testing.T) {
	allowed, refused := startSite(t, echo), startSite(t, echo)
	guest, control := newGuest(t), NewControl(NewLog(nil))
	g := guest.attach(startDNS(t).network(Config{AllowPrivate: loopbackOnly}), Held{control}, "")
	outcomes := map[uint16]chan error{allowed: make(chan error, 1), refused: make(chan error, 1)}
	for port, outcome := range outcomes {
		go func() {
			_, err := guest.tryDial(localhost, port)
			outcome <- err
		}()
	}
	eventually(t, "both wait", func() bool {
		g.deferred.mu.Lock()
		defer g.deferred.mu.Unlock()
		return len(g.deferred.frames) >= 2
	})
	guest.listen(80, echo)
	fromServer := must(g.DialGuest(t.Context(), 80))
	defer hangUp(fromServer)
	expectEcho(t, fromServer)
	if len(outcomes[allowed])+len(outcomes[refused])+len(g.Log()) > 0 {
		t.Fatalf("something was judged before there was a policy: %+v", g.Log())
	}

	control.Set(only(fmt.Sprintf("%s:%d", localhost, allowed)))
	g.LetOut()
	if first, second := <-outcomes[allowed], <-outcomes[refused]; first != nil || second == nil {
		t.Errorf("the allowed one: %v; the other: %v", first, second)
	}
}
