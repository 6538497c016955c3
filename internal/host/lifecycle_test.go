package host_test

import (
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/host/hosttest"
)

func TestFirst(t *testing.T) {
	for range 2 {
		hosttest.Run(t, hosttest.Options{Configure: func(c *host.Config) { c.PoolEach, c.PoolTotal = 1, 1 }}, func(t *testing.T, r *hosttest.Rig) {
			id := r.Create(host.Spec{Lifecycle: core.Lifecycle{HibernateAfter: time.Minute}})
			r.WriteFile(id, "a", "one")
			r.Sleep(time.Minute)
			r.ExpectStatus(id, core.Hibernated)
			r.ExpectFile(id, "a", "one")
			r.Restart()
			r.ExpectFile(id, "a", "one")
			r.Kill()
			r.Start()
			r.ExpectFile(id, "a", "one")
			r.Create(host.Spec{})
			r.Sleep(time.Second * 2)
			if r.Host.Pool.Ready() != 1 {
				t.Fatal("no pool")
			}
		})
	}
}
