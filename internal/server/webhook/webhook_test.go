package webhook

import (
	"errors"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

func newSender(t *testing.T, answer transport) (*Sender, core.Profile) {
	records := must(store.Open(t.Context(), filepath.Join(t.TempDir(), "cubby.db")))
	t.Cleanup(func() { must(0, records.Close()) })
	must(0, records.Tenants.Put(t.Context(), core.Tenant{Name: "a"}))
	return New(records, must(seal.Parse([]byte(strings.Repeat("k", 32)))), answer, slog.New(slog.DiscardHandler)),
		must(records.Profiles.Put(t.Context(), "a", "shop", func(*core.Profile) {}))
}

func TestAMessageIsTriedForADayUnderOneID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ids, attempts := map[string]bool{}, 0
		s, profile := newSender(t, func(r *http.Request) (*http.Response, error) {
			ids[r.Header.Get("Webhook-Id")] = true
			attempts++
			if attempts%2 == 0 {
				return nil, errors.New("no connection")
			}
			return &http.Response{StatusCode: http.StatusFound, Header: http.Header{"Location": {"https://elsewhere.example"}}, Body: http.NoBody}, nil
		})
		ctx := t.Context()
		must(s.Put(ctx, "a", client.WebhookRequest{URL: "https://hooks.example/hush"}, ""))
		for range 2 {
			must(0, s.Alert(ctx, profile, true))
		}
		for range 3 * 24 {
			sendDue(t, s)
			time.Sleep(time.Hour)
		}
		if hook := must(s.Get(ctx, "a")); len(ids) != 1 || attempts != len(retryDelays)+1 || hook.Failure != "no connection" || hook.Origin != "https://hooks.example" {
			t.Errorf("%d attempts under %d ids, and it is %+v", attempts, len(ids), hook)
		}
	})
}

func TestASecretIsShownOnceAndBadSettingsChangeNothing(t *testing.T) {
	s, _ := newSender(t, nil)
	put := func(url, secret string) (client.Webhook, error) {
		return s.Put(t.Context(), "a", client.WebhookRequest{URL: url, Secret: secret}, "")
	}
	first := must(put(" https://a.example\n", ""))
	if second := must(put("https://b.example", "")); !strings.HasPrefix(first.Secret, secretPrefix) || second.Secret != "" {
		t.Errorf("got %+v, and then %+v", first, second)
	}
	for _, bad := range [][2]string{{"b.example/hush", ""}, {"file:///hush", ""}, {"https://c.example", "hush"}, {"https://c.example", "whsec_hush!"}} {
		if _, err := put(bad[0], bad[1]); core.CodeOf(err) != core.CodeInvalid || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q gives %v", bad, err)
		}
	}
	if _, to, err := s.load(t.Context(), "a"); err != nil || to.URL != "https://b.example" || to.Secret != first.Secret {
		t.Errorf("it is now %+v, and %v", to, err)
	}
}
