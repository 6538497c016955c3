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
		if meanwhile(r); !valid {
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
				if time.Sleep(2 * time.Millisecond); order == jar.Never && r.URL.Path == "/together" {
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
			if calls.Wait(); served.Load() != want {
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

func TestALongPollLeavesTheOrderAndAStalledBodyDoesNot(t *testing.T) {
	for name, stalls := range map[string]bool{"a long poll": false, "a stalled body": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel() // each waits for the lock to time out
			arrived, policy := make(chan struct{}), sharedLogin(jar.Always)
			// A long poll must be sent within a tenth of this, on a busy machine too.
			policy.jar.SetHoldLimit(4 * time.Second)
			url := "https://" + startWebServer(t, sitesCA, func(_ http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost {
					close(arrived)
					<-r.Context().Done()
				}
			}).at("shop.example")
			r := newWebRig(t, policy)
			body, send := io.Pipe()
			request := must(http.NewRequest(http.MethodPost, url, body))
			if !stalls {
				hangUp(send)
			}
			var call sync.WaitGroup
			call.Go(func() { _, _ = r.client(true).Do(request) }) // Close ends it
			<-arrived
			expectReply(t, r.client(true), 200, "", url)
			check(t, r.gateway.Close())
			hangUp(send)
			call.Wait()
			expectEntry(t, r.gateway, "shop.example", must(parsePort(request.URL.Port())), true, "outlasted its turn")
			visit := must(policy.jar.Begin(t.Context(), request, false))
			if visit.End(); (visit.Unlocked() != nil) != stalls {
				t.Errorf("ordered again: %v", !stalls)
			}
		})
	}
}
