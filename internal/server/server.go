// Package server puts Cubby's parts together from the operator's settings, and runs them.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host"
	"cubby/internal/host/capacity"
	"cubby/internal/host/template"
	"cubby/internal/machine"
	"cubby/internal/machine/image"
	"cubby/internal/machine/instance"
	"cubby/internal/machine/qemu"
	"cubby/internal/network/egress"
	"cubby/internal/network/gateway"
	"cubby/internal/network/gateway/authority"
	"cubby/internal/network/gateway/web"
	"cubby/internal/network/writes"
	"cubby/internal/profile"
	"cubby/internal/server/console"
	"cubby/internal/server/liveview"
	"cubby/internal/server/recording"
	"cubby/internal/server/webhook"
	"cubby/internal/storage/bucket"
	"cubby/internal/storage/chunkstore"
	"cubby/internal/storage/store"
	"cubby/internal/sys/local"
	"cubby/internal/sys/seal"
)

const (
	shutdownLimit  = 5 * time.Second
	retireInterval = 100 * time.Millisecond
)

// inputs are the settings once parsed, and the files that they name.
type inputs struct {
	logger  *slog.Logger
	driver  machine.Driver
	network gateway.Config
	tls     *tls.Config
	names   console.Names
	roots   []string
	agent   []byte
	// objects is nil with no bucket.
	objects chunkstore.Objects
}

// load finds all that is wrong with the settings before anything is changed.
func (s *Settings) load(ctx context.Context, logs io.Writer) (in inputs, err error) {
	var problems [8]error
	in.logger, problems[0] = s.logger(logs)
	in.driver, problems[1] = s.driver(ctx)
	in.network, problems[2] = s.network()
	in.tls, problems[3] = s.tlsConfig()
	in.names, problems[6] = s.consoleNames(in.tls)
	in.roots, problems[4] = loadRoots(s.source("trust-ca"), s.TrustCA)
	if s.Bucket != "" {
		in.objects, problems[7] = bucket.Open(s.Bucket, poolWith(in.roots))
		if problems[7] != nil {
			problems[7] = fmt.Errorf("%s: %w", s.source("bucket"), problems[7])
		}
	}
	agentPath, err := image.FindAgent()
	if err == nil {
		in.agent, problems[5] = os.ReadFile(agentPath)
	}
	return in, errors.Join(append(problems[:], err, s.validate(), s.validateFleet())...)
}

// Run serves until ctx ends. Sandboxes are then saved and paused, for the next server to adopt.
func Run(ctx context.Context, settings *Settings, logs io.Writer) (err error) {
	in, err := settings.load(ctx, logs)
	if err != nil {
		return err
	}
	// Go's HTTP client quotes there what a site sends unasked, which may echo a secret.
	log.SetOutput(io.Discard)
	retirement := func() {}
	defer func() { retirement() }()
	unlock, err := local.LockDataDir(settings.DataDir)
	if err != nil {
		return err
	}
	defer unlock()
	// What a host that was given up still runs is no longer its own, and a new start removes that as it would any stray.
	for err = store.ErrFenced; errors.Is(err, store.ErrFenced) && ctx.Err() == nil; {
		s := &server{settings: settings, inputs: in, retirement: retirement}
		err = s.run(ctx)
		retirement = s.retirement
		if errors.Is(err, store.ErrFenced) {
			in.logger.Warn("the fleet had given this host up; it drops its sandboxes, and joins again")
		}
	}
	return err
}

func (s *server) run(ctx context.Context) (err error) {
	listener, err := net.Listen("tcp", s.settings.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer listener.Close()
	s.network.OwnPorts, s.network.Logger = []uint16{listener.Addr().(*net.TCPAddr).AddrPort().Port()}, s.logger
	defer func() { err = errors.Join(err, s.closeRecords()) }()
	if err := s.openRecords(ctx); err != nil {
		return err
	}
	if err := ensureAdminKey(ctx, s.records, s.settings.DataDir, s.logger); err != nil {
		return err
	}
	if err := s.open(ctx); err != nil {
		return err
	}
	defer s.close()
	return s.serve(ctx, listener)
}

type server struct {
	settings *Settings
	inputs
	key       seal.Key
	records   *store.Store
	ledger    *capacity.Ledger
	metrics   *metrics
	egress    *egress.Manager
	templates *template.Catalog
	host      *host.Host
	profiles  *profile.Manager
	controls  *liveview.Controls
	recorder  *recording.Recorder
	webhooks  *webhook.Sender
	name      string
	// These are nil for a host that is by itself, and the last for one with no bucket.
	fleet  *fleet.Member
	link   net.Listener
	chunks *chunkstore.Store
	// backedUp is the count of changes that the bucket's copy of the records has.
	backedUp int64
	// retirement releases the lock that keeps new CLIs waiting while an on-demand server stops.
	retirement func()
}

func (s *server) open(ctx context.Context) error {
	key := s.key
	issuer, err := authority.New(key.Derive("certificate authority"))
	if err != nil {
		return err
	}
	s.network.Trust = web.Trust{Issue: issuer.Issue, Roots: poolWith(s.roots)}
	membership := s.membership()
	s.network.Connected = membership.Leased
	s.network.Key = key
	network, err := gateway.NewNetwork(s.network)
	if err != nil {
		return err
	}
	s.egress = &egress.Manager{
		Store: s.records, Key: key, Logger: s.logger, SecretsOnEmulation: s.settings.Driver == qemu.Name,
		Fleet: membership, Writes: writes.New(s.records, s.logger),
	}
	membership.OnNotice(egress.ChangedNotice, s.egress.Refresh)
	launcher, dataDir := instance.Launcher{Driver: s.driver, Network: network}, s.settings.DataDir
	s.ledger = capacity.NewLedger(s.settings.limits(), capacity.HostGauge(dataDir))
	s.metrics = newMetrics(s.ledger)
	if s.chunks != nil {
		s.chunks.Room = s.ledger.RoomOnDisk
		s.metrics.gauge("cubby_bucket_uploads", "Snapshots and volumes that the bucket has yet to get.", func() int64 {
			held, _ := s.records.Owners.Holdings(ctx) // the database has metrics of its own
			return int64(held.Uploads)
		})
	}
	s.templates, err = template.Open(ctx, template.Config{
		DataDir:     dataDir,
		Cache:       image.Cache{Dir: s.settings.CacheDir},
		Store:       s.records,
		Launcher:    launcher,
		Ledger:      s.ledger,
		Logger:      s.logger,
		Agent:       s.agent,
		Roots:       s.roots,
		Authority:   issuer.PEM(),
		Egress:      s.egress,
		BrowserSize: s.settings.BrowserSize,
		Fleet:       membership,
		Bucket:      s.chunks,
	})
	if err != nil {
		return err
	}
	// Under the gateway's rules, or a tenant could have the server call the host's own network.
	s.webhooks = webhook.New(s.records, key, &http.Transport{
		DialContext: network.DialContext, TLSClientConfig: &tls.Config{RootCAs: s.network.Trust.Roots},
		DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10,
	}, s.logger)
	s.webhooks.Fleet = membership
	s.host = s.newHost(launcher)
	s.profiles = profile.New(profile.Config{
		Sandboxes: s.host, Templates: s.host, Network: s.host.Network, Connect: profile.ConnectToChromium,
		Fleet: membership, Store: s.records, Key: key, Egress: s.egress, Logger: s.logger,
		Alert: s.webhooks.Alert, AskForCode: s.webhooks.AskForCode,
	})
	if err := s.host.Start(ctx, s.profiles); err != nil {
		s.profiles.Close()
		s.host.Close()
		return err
	}
	if s.fleet != nil {
		fleet.Peers{Member: s.fleet, Needs: s.needs()}.Answer(s.host)
	}
	s.metrics.gauge("cubby_sandboxes", "Sandboxes that have a machine.", func() int64 {
		return int64(s.host.Sandboxes.Count())
	})
	s.metrics.gauge("cubby_pooled_sandboxes", "Machines that are ready in the pool.", func() int64 {
		return int64(s.host.Pool.Ready())
	})
	for _, name := range s.settings.Prepare {
		s.host.Pool.KeepReady(name)
	}
	if err := s.openConsole(ctx); err != nil {
		s.close()
		return err
	}
	s.egress.Writes.Observe(writeObserver{recorder: s.recorder, webhooks: s.webhooks, logger: s.logger})
	return nil
}

func (s *server) newHost(launcher instance.Launcher) *host.Host {
	var peers host.Peers = host.NoPeers{}
	if s.fleet != nil {
		peers = fleet.Peers{Member: s.fleet, Needs: s.needs()}
	}
	return host.New(host.Config{
		DataDir:           s.settings.DataDir,
		Store:             s.records,
		Templates:         s.templates,
		Instances:         launcher,
		Ledger:            s.ledger,
		Logger:            s.logger,
		Observer:          s.metrics,
		Key:               s.key,
		Egress:            s.egress,
		RequireReasons:    s.settings.RequireReasons,
		MinIsolation:      core.Isolation(s.settings.MinIsolation),
		PoolEach:          s.settings.Pool.Each,
		PoolFollowsDemand: s.settings.Pool.FollowsDemand,
		PoolTotal:         s.settings.PoolTotal,
		Fleet:             s.membership(),
		Peers:             peers,
		Bucket:            s.chunks,
		CacheBytes:        int64(s.settings.BucketCacheMB) << 20,
	})
}

func (s *server) needs() fleet.Needs {
	return fleet.Needs{Records: fleet.RecordsIn(s.records), Templates: s.templates}
}

func (s *server) close() {
	if running := s.host.Sandboxes.Count(); running > 0 {
		s.logger.Info("stopping; sandboxes are saved and paused, and go on at the next start", "sandboxes", running)
	}
	if s.recorder != nil {
		s.recorder.Close()
	}
	s.profiles.Close()
	s.host.Close()
	s.templates.Close()
	if s.chunks != nil && s.fleet == nil {
		s.backUpLast()
	}
}

func (s *server) serve(stop context.Context, listener net.Listener) error {
	// Requests end with a cause of their own, so that none takes the stop for its caller's hang-up.
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(stop))
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel(core.ErrStopping)

	preparing := newPreparer(s.templates, s.logger)
	httpServer := &http.Server{
		Handler:           s.newAPI(preparing),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ErrorLog:          slog.NewLogLogger(s.logger.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 128 << 10,
	}
	url := s.announcedURL(listener)
	if s.tls != nil {
		listener = tls.NewListener(listener, s.tls)
	}
	failed := make(chan error, 1)
	go func() { failed <- httpServer.Serve(listener) }()
	background.Go(func() { s.ledger.Run(ctx) })
	background.Go(func() { s.profiles.RunSchedule(ctx) })
	background.Go(func() { s.webhooks.Run(ctx) })
	background.Go(func() { preparing.run(ctx, s.settings.Prepare) })
	if s.chunks != nil {
		background.Go(func() { s.bucketLoop(ctx) })
	}
	if s.fleet != nil {
		background.Go(func() { s.fleet.Serve(ctx, s.link, httpServer.Handler) })
		background.Go(func() { fleet.Rebalancer{Member: s.fleet, Needs: s.needs(), Host: s.host}.Run(ctx) })
		background.Go(func() { s.keepReporting(ctx, preparing.ready) })
	}
	err := local.Announce(s.settings.DataDir, local.Server{
		URL: url, OnDemand: s.settings.OnDemand, CertFile: s.settings.TLSCert, Settings: s.settings.given(),
	})
	if err == nil {
		s.logger.Info("listening", "url", url, "data_dir", s.settings.DataDir)
		err = s.await(stop, failed)
	}
	cancel(core.ErrStopping)
	grace, endGrace := context.WithTimeout(context.WithoutCancel(stop), shutdownLimit)
	defer endGrace()
	if httpServer.Shutdown(grace) != nil {
		err = errors.Join(err, httpServer.Close())
	}
	return err
}

// await returns when the server should stop.
func (s *server) await(stop context.Context, failed <-chan error) error {
	var ticks <-chan time.Time
	if s.settings.OnDemand {
		ticks = time.Tick(retireInterval)
	}
	var fenced <-chan struct{}
	if s.fleet != nil {
		fenced = s.fleet.Fenced
	}
	for {
		select {
		case <-fenced:
			return store.ErrFenced
		case <-stop.Done():
			return nil
		case err := <-failed:
			return err
		case <-ticks:
			if release, ok := local.TryRetire(s.settings.DataDir); ok {
				if s.host.Sandboxes.Count() == 0 && !s.templates.Busy() && !s.profiles.Busy() && !s.webhooks.Busy() {
					s.retirement = release
					return nil
				}
				release()
			}
		}
	}
}

func (s *server) announcedURL(listener net.Listener) string {
	address := *listener.Addr().(*net.TCPAddr)
	if s.tls == nil && !address.IP.IsLoopback() {
		s.logger.Warn("keys will cross the network in the clear; give --tls-cert and --tls-key, or put a TLS proxy in front")
	}
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	if s.tls != nil {
		return "https://" + address.String()
	}
	return "http://" + address.String()
}
