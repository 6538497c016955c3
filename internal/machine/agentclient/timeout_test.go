package agentclient

import (
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"cubby/internal/guest/proto/wire"
)

func TestPausedTimeDoesNotCountTowardsATimeout(t *testing.T) {
	for _, test := range []struct {
		silentAfterwards time.Duration
		want             error
	}{{silenceLimit - 11*time.Second, nil}, {silenceLimit - 9*time.Second, errSilent}} {
		synctest.Test(t, func(t *testing.T) {
			var c *Client
			finished := make(chan struct{})
			c = against(func(conn net.Conn) {
				defer close(finished)
				time.Sleep(10 * time.Second)
				c.SetPaused(true)
				time.Sleep(time.Hour)
				c.SetPaused(false)
				time.Sleep(test.silentAfterwards)
				_ = wire.NewConn(conn).Send(wire.KindMessage, wire.Done{}) // the client may have left
			})
			if err := c.Kill(t.Context(), "id"); !errors.Is(err, test.want) {
				t.Errorf("after %v more: %v", test.silentAfterwards, err)
			}
			<-finished
		})
	}
}
