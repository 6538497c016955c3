// Package client is the Go client of Cubby, a server that gives each
// browser-agent task a disposable microVM.
//
// Create a [Client] with [New] or [FromEnv]; it is safe for concurrent use. No call
// has a timeout of its own, so limit it with its context. An error response from the
// server is an [*Error]. [ErrUnreachable], [ErrUnauthorized], [ErrSandboxGone],
// [ErrStreamCut] and [ErrBusy] tell the common failures apart.
//
// Nothing is created or run twice. Every POST except an upload carries an idempotency
// key, and is retried with that key if its connection breaks (see
// [WithRetryWindow]). If its context ends, or the retries run out, the client asks the
// server to stop the call and destroy any sandbox that the call created. That can delay
// the call's return by five seconds.
//
// Command input and output are exact bytes, valid UTF-8 or not. A stream that is
// cut short is an error, never a success. Whatever comes out of a sandbox, file
// names included, is chosen by the code that runs in it: do not trust it.
package client

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

// DefaultURL is where a server listens unless told otherwise.
const DefaultURL = "http://127.0.0.1:7411"

// Client calls one server with one API key.
type Client struct {
	baseURL      string
	key          string
	http         *http.Client
	tls          *tls.Config
	caFile       string
	userAgent    string
	createRetry  time.Duration
	resumeWindow time.Duration
	retryWindow  time.Duration
}

// Option configures a Client.
type Option func(*Client)

// WithHTTPClient sends requests through h, whose Timeout, if set, also cuts long
// commands and transfers. It overrides [WithTLSConfig] and [WithCAFile].
func WithHTTPClient(h *http.Client) Option { return func(c *Client) { c.http = h } }

// WithTLSConfig sets how the server is verified. It overrides [WithCAFile].
func WithTLSConfig(config *tls.Config) Option { return func(c *Client) { c.tls = config } }

// WithCAFile trusts the roots in a PEM file instead of the system's. An empty path changes nothing.
func WithCAFile(path string) Option { return func(c *Client) { c.caFile = path } }

// WithUserAgent names the calling program to the server.
func WithUserAgent(name string) Option { return func(c *Client) { c.userAgent = name } }

// WithCreateRetry makes [Client.CreateSandbox] retry a 429 for up to limit. Default: no retries.
func WithCreateRetry(limit time.Duration) Option { return func(c *Client) { c.createRetry = limit } }

// WithRetryWindow sets how long to retry a POST whose connection broke after the
// request may have been sent. Default: 30 seconds; zero disables retries. A call that
// cannot connect in the first place fails at once.
func WithRetryWindow(limit time.Duration) Option { return func(c *Client) { c.retryWindow = limit } }

// WithResumeWindow sets how long to try to resume a command's output after the
// connection drops. Default: 30 seconds; zero disables resuming.
func WithResumeWindow(limit time.Duration) Option { return func(c *Client) { c.resumeWindow = limit } }

// New returns a client of the server at baseURL. It does not contact the server.
func New(baseURL, key string, opts ...Option) (*Client, error) {
	parsed, err := url.Parse(baseURL)
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Host == "" ||
		parsed.User != nil || strings.ContainsAny(baseURL, "?#") {
		// The error does not quote the URL, which may hold a password, or be the key in the wrong place.
		return nil, errors.New("the server's URL must look like " + DefaultURL + " or https://cubby.example")
	}
	key = strings.TrimSpace(key)
	if strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return nil, errors.New("the API key holds a control character; copy it again")
	}
	c := &Client{
		baseURL:      strings.TrimRight(parsed.String(), "/"),
		key:          key,
		userAgent:    "cubby-go",
		resumeWindow: 30 * time.Second,
		retryWindow:  30 * time.Second,
	}
	for _, apply := range opts {
		apply(c)
	}
	if err := c.setUpHTTP(); err != nil {
		return nil, err
	}
	return c, nil
}

// FromEnv returns a client configured by CUBBY_API (default [DefaultURL]),
// CUBBY_API_KEY and, for a private certificate authority, CUBBY_API_CA.
func FromEnv(opts ...Option) (*Client, error) {
	key := os.Getenv("CUBBY_API_KEY")
	if key == "" {
		return nil, errors.New("CUBBY_API_KEY is not set; `cubby key create` makes a key")
	}
	opts = append([]Option{WithCAFile(os.Getenv("CUBBY_API_CA"))}, opts...)
	return New(cmp.Or(os.Getenv("CUBBY_API"), DefaultURL), key, opts...)
}

// URL returns the server's base URL.
func (c *Client) URL() string { return c.baseURL }

// CloseIdleConnections closes connections kept for reuse. The client stays usable.
func (c *Client) CloseIdleConnections() { c.http.CloseIdleConnections() }

func (c *Client) setUpHTTP() error {
	var own http.Client
	if c.http != nil {
		own = *c.http
	} else {
		config, err := c.tlsConfig()
		if err != nil {
			return err
		}
		own.Transport = &http.Transport{
			Proxy:                 http.ProxyFromEnvironment,
			DialContext:           (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
			TLSClientConfig:       config,
			TLSHandshakeTimeout:   30 * time.Second,
			ExpectContinueTimeout: time.Second,
			IdleConnTimeout:       30 * time.Second,
			MaxIdleConnsPerHost:   16,
			DisableCompression:    true,
		}
	}
	// Following a redirect could hand the key to another server, or turn a POST into a GET.
	own.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c.http = &own
	return nil
}

func (c *Client) tlsConfig() (*tls.Config, error) {
	if c.tls != nil || c.caFile == "" {
		return c.tls.Clone(), nil
	}
	pem, err := os.ReadFile(c.caFile)
	if err != nil {
		return nil, fmt.Errorf("read the server's certificate authority: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", c.caFile)
	}
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, nil
}
