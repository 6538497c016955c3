package store

import (
	"fmt"
	"testing"
	"time"
)

func TestMessagesOfTwoHostsAreOrderedWhateverTheirClocksSay(t *testing.T) {
	one, two := openFleet(t)
	ctx, now := t.Context(), time.Now()
	check(t, one.Webhooks.Put(ctx, Webhook{Tenant: "a", Sealed: []byte("x")}))
	queue := func(host *Store, id, subject string, at time.Time) {
		check(t, host.Deliveries.Add(ctx, Delivery{ID: id, Tenant: "a", Subject: subject, SealedBody: []byte("x"), DueAt: at}))
	}
	queue(one, "unknown-subject", "", now.Add(time.Hour))
	queue(one, "required", "shop", now.Add(time.Hour))
	queue(one, "other", "bank", now.Add(time.Hour))
	queue(two, "after", "shop", now.Add(-time.Hour))
	var order []string
	for range 3 {
		first := must(two.Deliveries.First(ctx, must(two.Deliveries.Due(ctx, "a", now))))
		order = append(order, first.ID)
		check(t, two.Deliveries.Finish(ctx, first, now))
	}
	if fmt.Sprint(order) != "[unknown-subject required after]" {
		t.Error(order)
	}
}
