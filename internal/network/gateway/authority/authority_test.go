package authority

import (
	"crypto/x509"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheSameSeedGivesTheSameAuthority(t *testing.T) {
	first, again, other := must(New([]byte("seed"))), must(New([]byte("seed"))), must(New([]byte("another")))
	if first.PEM() != again.PEM() {
		t.Error("a restart would bake every template again")
	}
	// Snapshots trust this very name, which follows from the key.
	if got := first.root.Subject.String(); got != "CN=Cubby gateway 93e33119a3db" {
		t.Errorf("the authority of a seed is now %s", got)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(first.PEM()))
	for _, c := range []struct {
		by            *Authority
		issued, asked string
		want          bool
	}{{again, "a.example", "a.example", true}, {again, "192.0.2.1", "192.0.2.1", true}, {again, "a.example", "b.example", false}, {other, "a.example", "a.example", false}} {
		leaf := must(x509.ParseCertificate(must(c.by.Issue(c.issued)).Certificate[0]))
		if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: c.asked}); (err == nil) != c.want {
			t.Errorf("%s for %s: %v", c.issued, c.asked, err)
		}
	}
}
