package gateway

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// newCertificate returns an authority's, unless the name is a host's. With no parent it is a root.
func newCertificate(name string, parent *tls.Certificate, issuerURLs ...string) *tls.Certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IssuingCertificateURL: issuerURLs,
		BasicConstraintsValid: true, IsCA: !strings.Contains(name, "."), DNSNames: []string{name},
	}
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der := must(x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey))
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: must(x509.ParseCertificate(der))}
}

// issuerRig has a trusted root with two intermediates under it, and a server that publishes certificates.
type issuerRig struct {
	root, lower *tls.Certificate
	publisher   *webServer
	published   map[string]*tls.Certificate
}

func newIssuerRig(t *testing.T) *issuerRig {
	i := &issuerRig{root: newCertificate("root", nil)}
	i.publisher = startWebServer(t, nil, func(w http.ResponseWriter, r *http.Request) {
		if certificate := i.published[r.URL.Path]; certificate != nil {
			_, _ = w.Write(certificate.Leaf.Raw) // the gateway checks it
		} else if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		} else {
			_, _ = w.Write(make([]byte, 65<<10)) // the gateway may hang up
		}
	})
	upper := newCertificate("upper", i.root)
	i.lower = newCertificate("lower", upper, i.url("/moved?to=/upper"))
	i.published = map[string]*tls.Certificate{"/upper": upper, "/lower": i.lower, "/rogue": newCertificate("rogue", nil)}
	return i
}

func (i *issuerRig) url(path string) string {
	return "http://" + i.publisher.at("other.example") + path
}

// visit starts a site that presents only leaf, and a gateway that may reach nothing else.
func (i *issuerRig) visit(t *testing.T, leaf *tls.Certificate, deny ...string) (r rig, port uint16, url string) {
	site := httptest.NewUnstartedServer(http.HandlerFunc(sayOK))
	site.TLS = &tls.Config{Certificates: []tls.Certificate{*leaf}}
	site.StartTLS()
	t.Cleanup(site.Close)
	port = portOf(site.Listener.Addr())
	host := fmt.Sprint("shop.example:", port)
	r = newWebRig(t, must(parseLists([]string{host}, deny)).With(token(tokenValue, host)))
	network := r.gateway.network
	network.limits.issuerPort = i.publisher.port
	network.trust.Roots.AddCert(i.root.Leaf)
	return r, port, "https://" + host
}

func TestMissingIntermediatesAreFetchedOnce(t *testing.T) {
	i := newIssuerRig(t)
	r, port, url := i.visit(t, newCertificate("shop.example", i.lower, "ldap://other.example/x", i.url("/lower")))
	for range 3 {
		expectReply(t, r.client(false), 200, "ok", url, "Authorization", tokenStandIn)
	}
	if len(i.publisher.seen) != 3 || i.publisher.saw("Authorization") {
		t.Errorf("the publisher saw %q, want two certificates and a redirect", i.publisher.seen)
	}
	expectEntry(t, r.gateway, "shop.example", port, true, "certificate was requested from other.example")
}

func TestAFetchOfAnIntermediateIsBoundedAndGivesNoTrust(t *testing.T) {
	i := newIssuerRig(t)
	elsewhere := startWebServer(t, nil, sayOK)
	shop := func(urls ...string) *tls.Certificate { return newCertificate("shop.example", i.lower, urls...) }
	var many []string
	for n := range 20 {
		many = append(many, i.url(fmt.Sprint("/large", n)))
	}
	for _, c := range []struct {
		leaf        *tls.Certificate
		deny, words string
		requests    int
	}{
		{newCertificate("shop.example", i.published["/rogue"], i.url("/rogue")), "", "unknown authority", 1},
		{newCertificate("evil.example", i.lower, i.url("/lower")), "", "not shop.example", 0},
		{shop(), "", "--trust-ca", 0},
		{shop(i.url("/lower")), "other.example", "deny entry other.example", 0},
		{shop("http://" + elsewhere.at("other.example")), "", "not on port 80", 0},
		{shop(i.url("/?to=http://" + elsewhere.at("other.example"))), "", "not on port 80", 1},
		{shop(i.url("/?to=https://other.example")), "", "away from plain HTTP", 1},
		{shop(many...), "", "over 64 KiB", 5},
	} {
		before := len(i.publisher.seen)
		r, port, url := i.visit(t, c.leaf, strings.Fields(c.deny)...)
		reply, body := get(t, r.client(false), url)
		r.expectOwnReply(t, port, reply, body, 502, c.words)
		if requests := len(i.publisher.seen) - before; requests != c.requests || len(elsewhere.seen) > 0 {
			t.Errorf("%s: the publisher saw %d requests, and another port %q", c.words, requests, elsewhere.seen)
		}
	}
}

func TestAFetchOfAnIntermediateKeepsToTheAddressRules(t *testing.T) {
	i := newIssuerRig(t)
	r, port, url := i.visit(t, newCertificate("shop.example", i.lower, i.url("/lower")))
	r.gateway.network.rules.ownPorts = []uint16{i.publisher.port}
	reply, body := get(t, r.client(false), url)
	r.expectOwnReply(t, port, reply, body, 502, ownPortReason)
	if len(i.publisher.seen) > 0 {
		t.Errorf("the publisher saw %q", i.publisher.seen)
	}
}
