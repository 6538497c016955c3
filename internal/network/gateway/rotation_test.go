package gateway

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cubby/internal/network/gateway/jar"
)

// startRotatingSite revokes a token at its first use, calls meanwhile, and then answers with the next.
func startRotatingSite(t *testing.T, meanwhile func(*http.Request)) (url string) {
	var current atomic.Int64
	return "https://" + startWebServer(t, sitesCA, func(w http.ResponseWriter, r *http.Request) {
		var token int64
		_, err := fmt.Sscanf(r.Header.Get("Cookie"), "sid=%d", &token)
		valid := err == nil && current.CompareAndSwap(token, token+1)
		meanwhile(r)
		if !valid {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Set-Cookie", fmt.Sprintf("sid=%d; HttpOnly; Path=/", token+1))
	}).at("shop.example")
}

func sharedLogin(order jar.Order) Policy {
	j := jar.New(login("0"), nil)
	j.SetOrder(order)
	return publicInternet().WithJar(j)
}

func TestForksShareARotatingLoginOnlyInOrder(t *testing.T) {
	const forks, each = 3, 8
	for order, want := range map[jar.Order]int32{jar.Auto: forks * each, jar.Always: forks * each, jar.Never: 1} {
		t.Run(string(order), func(t *testing.T) {
			var arrived, calls sync.WaitGroup
			arrived.Add(forks * each)
			url := startRotatingSite(t, func(r *http.Request) {
				time.Sleep(2 * time.Millisecond)
				if order == jar.Never && r.URL.Path == "/together" {
					arrived.Done()
					arrived.Wait()
				}
			})
			policy := sharedLogin(order)
			expectReply(t, newWebRig(t, policy).client(true), 200, "", url) // from which Auto learns
			var served atomic.Int32
			for fork := range forks {
				client := newWebRig(t, policy).client(fork > 0)
				for range each {
					calls.Go(func() {
						if reply, _ := get(t, client, url+"/together"); reply.StatusCode == http.StatusOK {
							served.Add(1)
						}
					})
				}
			}
			calls.Wait()
			if served.Load() != want {
				t.Errorf("%d were served, want %d", served.Load(), want)
			}
		})
	}
}

func TestARequestThatIsGivenUpStillBringsTheNextToken(t *testing.T) {
	for name, giveUp := range map[string]func(r rig, cancel func()){
		"the guest cancels":  func(_ rig, cancel func()) { cancel() },
		"the gateway closes": func(r rig, _ func()) { hangUp(r.gateway) },
		"the policy cuts":    func(r rig, _ func()) { r.gateway.control.Set(Policy{}) },
	} {
		t.Run(name, func(t *testing.T) {
			inBothVersions(t, func(t *testing.T, http2 bool) {
				arrived, gone := make(chan struct{}), make(chan struct{})
				url := startRotatingSite(t, func(r *http.Request) {
					if r.Method == http.MethodPost {
						_, _ = io.Copy(io.Discard, r.Body) // only so that it has all been sent
						close(arrived)
						<-gone
						time.Sleep(50 * time.Millisecond) // for the gateway to learn of it
					}
				})
				policy := sharedLogin(jar.Always)
				r := newWebRig(t, policy)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				var ending sync.WaitGroup
				ending.Go(func() { <-arrived; giveUp(r, cancel) })
				if reply, err := r.client(http2).Do(must(http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader("a")))); err == nil || isTimeout(err) {
					t.Errorf("the guest got %v, %v", reply, err)
				}
				close(gone)
				expectReply(t, newWebRig(t, policy).client(http2), 200, "", url)
				ending.Wait()
				eventually(t, "the request has ended", func() bool { return r.gateway.requestsInUse() == 0 })
			})
		})
	}
}

func TestARequestThatWaitsForTheLockIsNotSentAfterACut(t *testing.T) {
	arrived, answer := make(chan struct{}), make(chan struct{})
	url := startRotatingSite(t, func(r *http.Request) {
		switch r.URL.Path {
		case "/cut":
			t.Error("it was sent")
		case "/slow":
			close(arrived)
			<-answer
		}
	})
	policy := sharedLogin(jar.Always)
	// A stand-in in the URL is logged once the request is admitted, just before it waits for the lock.
	host := strings.TrimPrefix(url, "https://")
	secret := token(tokenValue, host)
	first, second := newWebRig(t, policy), newWebRig(t, policy.With(secret))
	var calls sync.WaitGroup
	calls.Go(func() { expectReply(t, first.client(true), 200, "", url+"/slow") })
	<-arrived
	calls.Go(func() {
		if reply, err := second.client(true).Post(url+"/cut?"+tokenStandIn, "", nil); err == nil {
			t.Errorf("got %v", reply)
		}
	})
	eventually(t, "it waits", func() bool { return strings.Contains(fmt.Sprint(second.gateway.Log()), "never goes into a URL") })
	second.gateway.control.Set(publicInternet().With(secret))
	close(answer)
	calls.Wait()
	expectReply(t, first.client(true), 200, "", url)
}

func TestALongPollIsExemptFromTheLockAndAStalledBodyIsNot(t *testing.T) {
	const holdLimit = time.Second
	t.Run("a long poll", func(t *testing.T) {
		t.Parallel() // each subtest waits for the lock to time out
		// A long poll must be sent within a tenth of the limit. A busy machine may miss that, and gets a longer try.
		if !isExemptAfterTimeout(t, holdLimit, false) && !isExemptAfterTimeout(t, 8*holdLimit, false) {
			t.Error("the route still takes the lock")
		}
	})
	t.Run("a stalled body", func(t *testing.T) {
		t.Parallel()
		if isExemptAfterTimeout(t, holdLimit, true) {
			t.Error("the route no longer takes the lock")
		}
	})
}

// isExemptAfterTimeout makes a request that the site never answers, and requires that another request gets the lock
// when it times out. It reports whether the first request's route is exempt from the lock afterwards.
func isExemptAfterTimeout(t *testing.T, holdLimit time.Duration, bodyStalls bool) bool {
	arrived, policy := make(chan struct{}), sharedLogin(jar.Always)
	policy.jar.SetHoldLimit(holdLimit)
	url := "https://" + startWebServer(t, sitesCA, func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			close(arrived)
			<-r.Context().Done()
		}
	}).at("shop.example")
	r := newWebRig(t, policy)
	body, send := io.Pipe()
	if !bodyStalls {
		hangUp(send)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, url, body))
	var call sync.WaitGroup
	call.Go(func() { _, _ = r.client(true).Do(request) }) // it fails, since the site never answers
	<-arrived
	expectReply(t, r.client(true), 200, "", url)
	check(t, r.gateway.Close())
	//cancel() // Close gives its resets only flushTimeout, which a busy machine can miss
	hangUp(send)
	call.Wait()
	expectEntry(t, r.gateway, "shop.example", must(parsePort(request.URL.Port())), true, "outlasted its turn")
	visit := must(policy.jar.Begin(t.Context(), request, false))
	visit.End()
	return visit.Unlocked() == nil
}
