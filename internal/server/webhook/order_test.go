package webhook

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"cubby/client"
	_ "cubby/e2e/fixture/seeded"
	"cubby/internal/core"
)

// listener is a tenant's server. It records the types of the messages that it accepts, by profile.
type listener struct {
	refuses  func(received) bool
	accepted map[string][]string
}

// received is a message about a profile.
type received struct {
	Type string
	Data payload
}

func refuseAll(received) bool  { return true }
func refuseNone(received) bool { return false }

func (l *listener) answer(r *http.Request) (*http.Response, error) {
	var m received
	must(0, json.NewDecoder(r.Body).Decode(&m))
	if l.refuses(m) {
		return nil, errors.New("no connection")
	}
	l.accepted[m.Data.Profile] = append(l.accepted[m.Data.Profile], m.Type)
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

const required, resolved = "profile.login_required", "profile.login_resolved"

func newListener(t *testing.T) (l *listener, s *Sender, shop, bank core.Profile) {
	l = &listener{refuses: refuseAll, accepted: map[string][]string{}}
	s, shop = newSender(t, l.answer)
	must(s.Put(t.Context(), "a", client.WebhookRequest{URL: "https://hooks.example"}, ""))
	return l, s, shop, must(s.store.Profiles.Put(t.Context(), "a", "bank", func(*core.Profile) {}))
}

func sendDue(t *testing.T, s *Sender) {
	must(0, s.sendDue(t.Context(), "a"))
}

func TestANewMessageFlushesItsProfilesOlderMessagesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, s, shop, _ := newListener(t)
		must(0, s.Alert(t.Context(), shop, true))
		sendDue(t, s)
		l.refuses = refuseNone
		must(0, s.Alert(t.Context(), shop, false))
		sendDue(t, s)
		if got := l.accepted["shop"]; !slices.Equal(got, []string{required, resolved}) {
			t.Error(got)
		}
	})
}

func TestARefusedMessageDelaysOnlyItsProfileAndOnlyUntilItIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, s, shop, bank := newListener(t)
		l.refuses = func(m received) bool { return m.Data.Profile == "shop" && m.Type == required }
		must(0, s.Alert(t.Context(), shop, true))
		must(0, s.Alert(t.Context(), shop, false))
		must(0, s.Alert(t.Context(), bank, true))
		sendDue(t, s)
		if len(l.accepted["shop"]) != 0 || len(l.accepted["bank"]) != 1 {
			t.Error("at first:", l.accepted)
		}
		for range 2 * 24 {
			time.Sleep(time.Hour)
			sendDue(t, s)
		}
		if got := l.accepted["shop"]; !slices.Equal(got, []string{resolved}) {
			t.Error("in the end:", got)
		}
	})
}

func TestMessagesArriveInOrderThroughAnyOutages(t *testing.T) {
	// A step alerts about one of two profiles, turns the listener on or off, or lets time pass.
	plans := rapid.SliceOfN(rapid.SampledFrom([]string{"shop", "bank", "toggle", "wait"}), 30, 30)
	for seed := range 10 {
		synctest.Test(t, func(t *testing.T) {
			l, s, shop, bank := newListener(t)
			down, queued := true, map[string][]string{}
			l.refuses = func(received) bool { return down }
			for _, step := range plans.Example(seed) {
				switch step {
				case "toggle":
					down = !down
				case "wait":
					time.Sleep(time.Minute)
				default:
					loggedOut := len(queued[step])%2 == 0
					must(0, s.Alert(t.Context(), map[string]core.Profile{"shop": shop, "bank": bank}[step], loggedOut))
					queued[step] = append(queued[step], map[bool]string{true: required, false: resolved}[loggedOut])
				}
				sendDue(t, s)
			}
			down = false
			time.Sleep(24 * time.Hour)
			sendDue(t, s)
			for name, want := range queued {
				if !slices.Equal(l.accepted[name], want) {
					t.Errorf("seed %d, %s: got %v, want %v", seed, name, l.accepted[name], want)
				}
			}
		})
	}
}
