package jar

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func orderedJar() *Jar {
	j := newJar("sid=1; HttpOnly")
	j.SetOrder(Always)
	return j
}

func takesLock(j *Jar, method, url string) bool {
	v := begin(j, method, url)
	defer v.End()
	return v.Unlocked() != nil
}

func TestWhichRequestsTakeTheLock(t *testing.T) {
	for order, want := range map[Order][2]bool{"": {false, true}, Auto: {false, true}, Always: {true, true}, Never: {false, false}} {
		j := newJar("sid=1; HttpOnly")
		j.SetOrder(order)
		before := takesLock(j, "GET", shop)
		answer(begin(j, "GET", shop), "sid=; Max-Age=0", "sid=2; HttpOnly")
		if got := [2]bool{before, takesLock(j, "GET", shop)}; got != want || takesLock(j, "GET", "https://cdn.shop.example") {
			t.Errorf("%q: got %v before and after a rotation", order, got)
		}
	}
}

func TestTheLockIsFairAndStaticRequestsShareIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, start := orderedJar(), time.Now()
		destinations := []string{"document", "image", "script", "empty", "font"}
		began := make([]int, len(destinations))
		var visits sync.WaitGroup
		for i, destination := range destinations {
			visits.Go(func() {
				defer begin(j, "GET", shop, "Sec-Fetch-Dest", destination).End()
				began[i] = int(time.Since(start).Seconds())
				time.Sleep(time.Second)
			})
			synctest.Wait()
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second/2)
		defer cancel()
		if _, err := j.Begin(ctx, requestTo("GET", shop), false); err == nil {
			t.Error("a request that was given up got a turn")
		}
		if visits.Wait(); !slices.Equal(began, []int{0, 1, 1, 2, 3}) {
			t.Errorf("they began at seconds %v", began)
		}
	})
}

func TestOnlyASilentSiteMakesALongPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := orderedJar()
		overrun := func(url string, stall time.Duration) {
			v, start := begin(j, "POST", url), time.Now()
			defer time.AfterFunc(stall, v.Sent).Stop()
			begin(j, "GET", shop).End()
			if waited := time.Since(start); waited != defaultHoldLimit || !v.End() {
				t.Errorf("%s held the turn for %v", url, waited)
			}
		}
		overrun(shop+"stalled", time.Hour)
		overrun(shop+"stalled", defaultHoldLimit-time.Millisecond)
		overrun(shop+"poll?since=1", 0)
		if takesLock(j, "POST", shop+"poll?since=2") || !takesLock(j, "GET", shop+"poll") || !takesLock(j, "POST", shop+"stalled") {
			t.Error("the wrong requests are ordered")
		}
		for i := range maxLongPolls {
			overrun(fmt.Sprint(shop, i), 0)
		}
		if !takesLock(j, "POST", shop+"poll") || len(j.longPolls) != maxLongPolls {
			t.Errorf("%d long polls are remembered", len(j.longPolls))
		}
	})
}
