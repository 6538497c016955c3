package demoshop

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"
)

func TestResolverAnswersOnUDPAndTCP(t *testing.T) {
	for _, network := range []string{"udp", "tcp"} {
		shop := startShop(t, Options{})
		shop.AddHost("six.example", netip.IPv6Loopback())
		for _, test := range []struct {
			name string
			kind uint16
			want string
		}{
			{"Shop.Example.", dns.TypeA, "NOERROR 127.0.0.1"},
			{"collector.example.", dns.TypeAAAA, "NOERROR"},
			{"six.example.", dns.TypeAAAA, "NOERROR ::1"},
			{"leak.collector.example.", dns.TypeA, "NXDOMAIN"},
		} {
			answer, _, err := (&dns.Client{Net: network}).Exchange(new(dns.Msg).SetQuestion(test.name, test.kind), shop.DNSAddr().String())
			got := dns.RcodeToString[must(answer, err).Rcode]
			for _, record := range answer.Answer {
				got += " " + dns.Field(record, 1)
			}
			if got != test.want {
				t.Errorf("%s over %s: got %s", test.name, network, got)
			}
		}
		if got := shop.Lookups(); !slices.Equal(got, []string{ShopHost, CollectorHost, "six.example", "leak.collector.example"}) {
			t.Errorf("looked up %q", got)
		}
	}
}

func TestCollectorKeepsOnlyItsOwnLatestRequests(t *testing.T) {
	shop := startShop(t, Options{})
	v := signedIn(t, shop)
	read(v.Post(shop.CollectorURL()+"/collect?cookie=1", "text/plain", strings.NewReader(strings.Repeat("x", maxCollectedBytes+1))))
	got := shop.Collected()
	if len(got) != 1 || got[0].Method != "POST" || got[0].URI != "/collect?cookie=1" ||
		len(got[0].Body) != maxCollectedBytes || got[0].Header.Get("Cookie") != "" {
		t.Fatalf("collected %.100v", got)
	}
	for i := range historyLength {
		read(v.Get(fmt.Sprint(shop.CollectorURL(), "/", i)))
	}
	if got := shop.Collected(); len(got) != historyLength || got[0].URI != "/0" {
		t.Errorf("kept %d, from %s", len(got), got[0].URI)
	}
}

func TestAuthoritySignsOnlyForExample(t *testing.T) {
	shop := startShop(t, Options{})
	shop.AddHost("cdn.shop.example", loopback)
	got := read(newVisitor(t, shop).Get(fmt.Sprint("https://cdn.shop.example:", shop.Port())))
	leaf := got.TLS.PeerCertificates[0]
	if got.body != "cdn.shop.example\n" || len(leaf.AuthorityKeyId) == 0 || len(leaf.SubjectKeyId) == 0 {
		t.Errorf("got %q, with key ids %x and %x", got.body, leaf.AuthorityKeyId, leaf.SubjectKeyId)
	}
	if _, err := leaf.Verify(x509.VerifyOptions{Roots: rootsOf(shop), CurrentTime: time.Now().Add(-2 * time.Hour)}); err == nil {
		t.Error("a clock two hours slow goes unnoticed")
	}
	_, err := must(shop.authority.leaf("bank.test")).Leaf.Verify(x509.VerifyOptions{Roots: rootsOf(shop)})
	if refusal, ok := errors.AsType[x509.CertificateInvalidError](err); !ok || refusal.Reason != x509.CANotAuthorizedForThisName {
		t.Errorf("another domain: got %v", err)
	}
}

func TestShopsThatShareAFolderShareAnAuthority(t *testing.T) {
	options := Options{StateDir: filepath.Join(t.TempDir(), "state")}
	shops := make([]*Shop, 4)
	var starting sync.WaitGroup
	for i := range shops {
		starting.Go(func() { shops[i] = startShop(t, options) })
	}
	starting.Wait()
	for _, shop := range append(shops, startShop(t, options)) {
		if !bytes.Equal(shop.CAPEM(), must(os.ReadFile(shop.CAPath()))) {
			t.Error("a shop has an authority of its own")
		}
		signedIn(t, shop)
	}
	keyPath := filepath.Join(options.StateDir, keyFile)
	if mode, files := must(os.Stat(keyPath)).Mode(), must(os.ReadDir(options.StateDir)); mode != 0o600 || len(files) != 2 {
		t.Errorf("the key has mode %v, among %v", mode, files)
	}
	if err := os.Truncate(keyPath, 10); err != nil {
		t.Fatal(err)
	}
	if _, err := Start(options); err == nil || !strings.Contains(err.Error(), "delete it") {
		t.Errorf("a damaged key: got %v", err)
	}
}
