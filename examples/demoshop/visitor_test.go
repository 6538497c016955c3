package demoshop

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/netip"
	"net/url"
	"regexp"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func startShop(t *testing.T, options Options) *Shop {
	t.Helper()
	shop := must(Start(options))
	t.Cleanup(func() {
		if err := shop.Close(); err != nil {
			t.Error(err)
		}
	})
	return shop
}

func rootsOf(shop *Shop) *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(shop.CAPEM())
	return roots
}

// visitor is a client with cookies of its own, which trusts only the shop's authority.
type visitor struct {
	*http.Client
	shop *Shop
}

// page is where a request ended up, after redirects.
type page struct {
	*http.Response
	path, body string
}

func newVisitor(t *testing.T, shop *Shop) visitor {
	address := netip.AddrPortFrom(loopback, uint16(shop.Port())).String()
	transport := &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: rootsOf(shop)},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}
	t.Cleanup(transport.CloseIdleConnections)
	return visitor{&http.Client{Transport: transport, Jar: must(cookiejar.New(nil))}, shop}
}

func read(response *http.Response, err error) page {
	body := must(response, err).Body
	defer func() { _ = body.Close() }() // only read
	return page{response, response.Request.URL.Path, string(must(io.ReadAll(body)))}
}

func (v visitor) open(path string) page { return read(v.Get(v.shop.URL() + path)) }

var csrfField = regexp.MustCompile(`name="csrf" value="(\w+)"`)

// submit posts form to action, with the token from the login page.
func (v visitor) submit(action string, form url.Values) page {
	form.Set("csrf", csrfField.FindStringSubmatch(v.open("/login").body)[1])
	return read(v.PostForm(v.shop.URL()+action, form))
}

func credentials(password string) url.Values {
	return url.Values{"email": {User}, "password": {password}}
}

func signedIn(t *testing.T, shop *Shop) visitor {
	t.Helper()
	v := newVisitor(t, shop)
	if landed := v.submit("/login", credentials(Password)); landed.path != "/orders" {
		t.Fatalf("the login led to %s, %s", landed.path, landed.Status)
	}
	return v
}

// fork returns another visitor with a copy of v's cookies.
func (v visitor) fork(t *testing.T) visitor {
	other, site := newVisitor(t, v.shop), must(url.Parse(v.shop.URL()))
	other.Jar.SetCookies(site, v.Jar.Cookies(site))
	return other
}

func (v visitor) isSignedIn() bool { return v.open("/orders").path == "/orders" }
