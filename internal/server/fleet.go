package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"cubby/internal/core"
	"cubby/internal/core/standalone"
	"cubby/internal/fleet"
	"cubby/internal/host"
	"cubby/internal/profile"
	"cubby/internal/server/auth"
	"cubby/internal/server/httpapi"
	"cubby/internal/storage/store"
	"cubby/internal/sys/disk"
	"cubby/internal/sys/seal"
	"cubby/internal/sys/version"
)

const (
	fleetMarkName, fleetMarkVersion = "fleet.json", 1
	defaultLinkPort                 = "7412"
	keySetting                      = "key"
)

// fleetMark says whose host a data folder is.
// With another fleet's records, the server would take everything in the folder for strays, and remove it.
type fleetMark struct {
	Version      int    `json:"version"`
	Installation string `json:"installation"`
	Host         string `json:"host"`
	Folder       string `json:"folder"`
}

func (s *Settings) databasePath() string { return filepath.Join(s.DataDir, "cubby.db") }
func (s *Settings) markPath() string     { return filepath.Join(s.DataDir, fleetMarkName) }

func (s *Settings) readFleetMark() (mark fleetMark, err error) {
	if err = disk.ReadManifest(s.markPath(), fleetMarkVersion, &mark); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return mark, err
}

func (s *Settings) validateDatabase() error {
	u, err := url.Parse(s.Database)
	if err != nil || (u.Scheme != "postgres" && u.Scheme != "postgresql") {
		return fmt.Errorf("%s takes a URL such as postgres://cubby@db.example/cubby", s.source("database"))
	}
	if _, has := u.User.Password(); (has || u.Query().Has("password")) && s.sources["database"] == "" {
		return errors.New(
			"--database has a password, which any user of this machine can read there; " +
				"put that in PGPASSWORD, or the URL in CUBBY_DATABASE")
	}
	return nil
}

func (s *Settings) validateFleet() error {
	switch {
	case s.Database == "" && s.Advertise != "":
		return fmt.Errorf("%s is for a host of a fleet, which needs --database", s.source("advertise"))
	case s.Database == "":
		return nil
	case s.OnDemand:
		return errors.New("a host of a fleet is not started on demand; run cubby serve, or set CUBBY_API")
	case s.Bucket == "" || s.Advertise == "":
		return errors.New("a host of a fleet needs --bucket, and --advertise with the address at which the others reach it")
	case s.LeaseSeconds < 2 || s.LeaseSeconds > 3600:
		return fmt.Errorf("%s takes 2 to 3600, not %d", s.source("lease-seconds"), s.LeaseSeconds)
	}
	_, err := s.linkAddress()
	return errors.Join(err, s.validateDatabase())
}

// linkAddress takes a URL, or a bare address, with or without a port.
func (s *Settings) linkAddress() (string, error) {
	u, err := url.Parse("//" + strings.TrimPrefix(strings.TrimSpace(s.Advertise), "https://"))
	if err != nil || !isReachableAddress(u) {
		return "", fmt.Errorf(
			"%s takes the address at which other hosts reach this one, such as https://10.0.0.5:%s",
			s.source("advertise"), defaultLinkPort)
	}
	if u.Port() == "" {
		return net.JoinHostPort(u.Hostname(), defaultLinkPort), nil
	}
	return u.Host, nil
}

// isReachableAddress reports whether a URL has only a host and a port, and other hosts could dial those.
func isReachableAddress(u *url.URL) bool {
	isBare := strings.Trim(u.Path, "/") == "" && u.User == nil
	return isBare && u.Hostname() != "" && u.Port() != "0" && !net.ParseIP(u.Hostname()).IsUnspecified()
}

// hostName is the one that the data folder was given, if it has been.
func (s *Settings) hostName(mark fleetMark) (string, error) {
	name := s.HostName
	if mark.Host != "" && name != "" && name != mark.Host {
		return "", fmt.Errorf(
			"this data folder is that of host %s, and cannot take another name; "+
				"drain it, and start with an empty one", mark.Host)
	} else if mark.Host != "" {
		return mark.Host, nil
	}
	if name == "" {
		name, _ = os.Hostname() // without one, it is refused below
		if s.Database == "" {
			return name, nil
		}
		name, _, _ = strings.Cut(strings.ToLower(name), ".")
	}
	if err := core.ValidateName("host", name); err != nil {
		return "", fmt.Errorf("%w; give %s", err, s.source("host-name"))
	}
	return name, nil
}

// openDatabase makes sure that a fleet's database, the key and the data folder go together.
func (s *Settings) openDatabase(ctx context.Context, mark fleetMark) (records *store.Store, key seal.Key, err error) {
	path, err := s.keyPath()
	if err != nil {
		return nil, key, err
	}
	if key, err = seal.Load(path); errors.Is(err, fs.ErrNotExist) {
		return nil, key, fmt.Errorf(
			"all hosts of a fleet need the same key, and %s does not exist; "+
				"copy the others' there, or for the first host run: (umask 077; openssl rand -hex 32 > FILE)", path)
	} else if err != nil {
		return nil, key, err
	}
	if records, err = store.OpenPostgres(ctx, s.Database); err != nil {
		return nil, key, fmt.Errorf("%s: %w", s.source("database"), err)
	}
	if mark.Installation != "" {
		theirs, _ := records.Settings.Get(ctx, store.InstallationSetting) // an empty database has none
		if theirs != mark.Installation {
			err = fmt.Errorf(
				"this data folder belongs to another fleet than the one in %s; "+
					"check the URL, or start with an empty folder", s.source("database"))
		}
	}
	if theirs, _ := records.Settings.Get(ctx, keySetting); err == nil && theirs != "" && theirs != key.ID() { // as above
		err = fmt.Errorf("the fleet is encrypted with another key than the one in %s; copy the other hosts' key there", path)
	}
	if err != nil {
		return nil, key, errors.Join(err, records.Close())
	}
	records.UseKey(key)
	return records, key, nil
}

// join comes once the bucket is known to be right, so that a start which fails has changed nothing.
func (s *server) join(ctx context.Context, mark fleetMark) (err error) {
	if theirs, err := s.records.Settings.GetOrSet(ctx, keySetting, s.key.ID()); err != nil {
		return err
	} else if theirs != s.key.ID() {
		return errors.New("another host has just begun the fleet, with another key")
	}
	address, _ := s.settings.linkAddress() // it has been validated
	// An address that is not this machine's may lead here all the same.
	s.link, err = net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRNOTAVAIL) {
		s.link, err = net.Listen("tcp", address[strings.LastIndex(address, ":"):])
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.settings.source("advertise"), err)
	}
	s.network.OwnPorts = append(s.network.OwnPorts, s.link.Addr().(*net.TCPAddr).AddrPort().Port())
	fresh := mark.Folder == ""
	if fresh {
		mark = fleetMark{Version: fleetMarkVersion, Host: s.name, Folder: rand.Text()}
	}
	s.fleet, err = fleet.Join(ctx, fleet.Config{
		Name: s.name, Address: address, Folder: mark.Folder,
		Lease: time.Duration(s.settings.LeaseSeconds) * time.Second, Store: s.records, Key: s.key, Logger: s.logger,
	})
	if err != nil || !fresh {
		return err
	}
	mark.Installation, err = s.records.Settings.Installation(ctx)
	if err != nil {
		return err
	}
	return disk.WriteDurableManifest(s.settings.markPath(), mark)
}

// membership is all that the server's parts need of a fleet.
type membership interface {
	host.Fleet
	httpapi.Fleet
	auth.Fleet
	profile.Fleet
}

// membership returns this host's place in its fleet, or the stand-in for a server that is by itself.
func (s *server) membership() membership {
	if s.fleet == nil {
		return standalone.Fleet{Name: s.name}
	}
	return s.fleet
}

// readiness also has a load balancer pass over a host that is cut off.
func (s *server) readiness(preparing *preparer) func() error {
	return func() error {
		if !s.membership().Leased() {
			return core.Errorf(core.CodeNotReady, "this host cannot reach the fleet's database, and its lease has ended")
		}
		return preparing.ready()
	}
}

// keepReporting is apart from the lease, since a first probe can take longer than that.
func (s *server) keepReporting(ctx context.Context, ready func() error) {
	for {
		info, _ := s.templates.DriverInfo(ctx)    // with no image yet, it is empty
		left, _ := s.ledger.MemoryLeftIfAllBusy() // if that cannot be measured, it has none
		s.fleet.Report(core.HostReport{
			Version: version.String(), Platform: info.Platform, Isolation: info.Isolation, Ready: ready() == nil,
			MemoryLeftMB: left >> 20,
		})
		select {
		case <-ctx.Done():
			return
		case <-time.After(s.fleet.Interval() / 2):
		}
	}
}
