// Package connect finds the server that the CLI should use, and starts a local server if there is none.
package connect

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cubby/client"
	"cubby/internal/sys/local"
)

// ErrNoServer is what Existing returns when no server is configured or running.
var ErrNoServer = errors.New("no server is running; start one with `cubby serve`, or set CUBBY_API")

// Options says where to look for a server.
type Options struct {
	// API is the URL of the server to use. If it is set, no other server is tried.
	API string
	// Key overrides the key that a local server saved.
	Key string
	// CAFile holds the root certificates that verify a remote server.
	CAFile string
	// DataDir overrides local.DataDir.
	DataDir string
	// Settings are server flags, by name, that the server must be running with.
	Settings map[string]string
	// FallbackURL, if set, is tried with Key before a server is started.
	FallbackURL string
	UserAgent   string
	// Slow, if set, is called once if a server takes a while to start.
	Slow func()
}

// Conn is a client of one server. While it is open, a local on-demand server keeps running.
type Conn struct {
	*client.Client
	// OnDemand is set if the server exits when it has nothing to do.
	OnDemand bool

	dataDir string
	release func()
}

// Open connects to a server, and starts a local server if none is running.
func Open(ctx context.Context, opts Options) (*Conn, error) { return find(ctx, opts, true) }

// Existing is like Open, but never starts a server.
func Existing(ctx context.Context, opts Options) (*Conn, error) { return find(ctx, opts, false) }

func find(ctx context.Context, opts Options, mayStart bool) (*Conn, error) {
	dataDir, err := local.DataDir()
	if opts.DataDir != "" {
		dataDir, err = filepath.Abs(opts.DataDir)
	}
	if opts.API != "" {
		if err == nil && isLocalServerAt(dataDir, opts.API) {
			return openLocal(ctx, opts, dataDir, false)
		}
		return openRemote(opts, opts.API)
	}
	if err != nil {
		return nil, err
	}
	if !local.Locked(dataDir) {
		if conn := tryFallback(ctx, opts); conn != nil {
			return conn, nil
		}
		if !mayStart {
			return nil, ErrNoServer
		}
	}
	return openLocal(ctx, opts, dataDir, mayStart)
}

func isLocalServerAt(dataDir, address string) bool {
	server, ok := local.Running(dataDir)
	return ok && sameURL(server.URL, address)
}

func sameURL(a, b string) bool { return strings.TrimRight(a, "/") == strings.TrimRight(b, "/") }

func openRemote(opts Options, address string) (*Conn, error) {
	c, err := client.New(address, opts.Key, client.WithCAFile(opts.CAFile), client.WithUserAgent(opts.UserAgent))
	if err != nil {
		return nil, err
	}
	if name := opts.firstServerFlag(); name != "" {
		return nil, fmt.Errorf("--%s would be ignored, since it sets up a local server and %s is in use; "+
			"drop it, or unset CUBBY_API and --api", name, c.URL())
	}
	if opts.Key == "" {
		return nil, fmt.Errorf("no API key for %s; set CUBBY_API_KEY", c.URL())
	}
	return &Conn{Client: c}, nil
}

// tryFallback connects to FallbackURL. It returns nil if no server answers there, or if there are server flags, which
// only a local server can honour.
func tryFallback(ctx context.Context, opts Options) *Conn {
	conn, err := openRemote(opts, opts.FallbackURL)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if conn.Health(ctx) != nil {
		return nil
	}
	return conn
}

// localClient returns a client of a data folder's server. No other function reads the saved key, so that key is sent
// only to this server.
func localClient(opts Options, dataDir string, server local.Server) (*client.Client, error) {
	if opts.API != "" && !sameURL(opts.API, server.URL) {
		return nil, fmt.Errorf("the server at %s has stopped", opts.API)
	}
	key := opts.Key
	if key == "" {
		var err error
		key, err = local.LoadKey(dataDir)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("no API key is saved for the server at %s; set CUBBY_API_KEY", server.URL)
		}
		if err != nil {
			return nil, err
		}
	}
	options := []client.Option{client.WithUserAgent(opts.UserAgent)}
	if server.CertFile != "" {
		config, err := pinCertificate(server.CertFile)
		if err != nil {
			return nil, err
		}
		options = append(options, client.WithTLSConfig(config))
	}
	return client.New(server.URL, key, options...)
}

// Close releases the server. If an on-demand server then has nothing to do, Close waits briefly for it to exit.
func (c *Conn) Close() {
	exiting := c.OnDemand && !c.hasWork()
	c.CloseIdleConnections()
	if c.release != nil {
		c.release()
	}
	deadline := time.Now().Add(3 * time.Second)
	for exiting && local.Locked(c.dataDir) && !local.Held(c.dataDir) && time.Now().Before(deadline) {
		time.Sleep(pollInterval)
	}
}

// hasWork reports whether the server has an awake sandbox or an unfinished build. After an error it reports true,
// which only makes Close skip its wait.
func (c *Conn) hasWork() bool {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	awake := func(s client.Sandbox) bool { return s.Status != "hibernated" && s.Status != "failed" }
	if sandboxes, err := c.ListSandboxes(ctx); err != nil || slices.ContainsFunc(sandboxes, awake) {
		return true
	}
	builds, err := c.ListBuilds(ctx)
	for _, build := range builds {
		if build.Status == "queued" || build.Status == "running" {
			return true
		}
	}
	return err != nil
}
