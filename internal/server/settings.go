package server

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"cubby/internal/core"
	"cubby/internal/host/template"
	"cubby/internal/machine"
	"cubby/internal/sys/local"
	"cubby/internal/sys/yamlfile"
)

// Settings are the operator's choices. Each comes from its flag, or else its
// CUBBY_ variable, or else the config file.
type Settings struct {
	Listen, DataDir, CacheDir, Driver string
	KeyFile, MinIsolation             string
	RequireReasons                    bool
	TLSCert, TLSKey                   string
	DNS, AllowPrivate, TrustCA        []string
	Prepare, ConsoleHosts             []string
	BrowserSize                       core.Size

	MemoryBudgetMB, MemoryReserveMB, DiskReserveMB, QueueSeconds int
	Rates                                                        machine.Rates

	Pool, PoolTotal int

	RecordingMB, RecordingTenantMB, RecordingHours int

	Database, Bucket, Advertise, HostName string
	LeaseSeconds, BucketCacheMB           int

	LogFormat, LogLevel string
	// OnDemand marks a server that the CLI started, and that exits when it is unused.
	OnDemand bool

	configFile string
	flags      *pflag.FlagSet
	// sources says where each setting came from, unless from its flag.
	sources map[string]string
}

// AddFlags declares the settings on a flag set that is theirs alone.
func (s *Settings) AddFlags(flags *pflag.FlagSet) {
	s.flags, s.sources = flags, map[string]string{}
	size := template.DefaultBrowserSize()
	flags.StringVar(&s.configFile, "config", "", "YAML `FILE` of settings (default: server.yaml in Cubby's config folder, if it exists)")
	flags.StringVar(&s.Listen, "listen", "127.0.0.1:7411", "the `ADDR` to serve the API on")
	flags.StringVar(&s.DataDir, "data-dir", "", "the `DIR` for all state (default: ~/.local/share/cubby)")
	flags.StringVar(&s.CacheDir, "cache-dir", "", "the `DIR` for built guest images, safe to delete (default: ~/.cache/cubby)")
	flags.StringVar(&s.Driver, "driver", "auto", "the driver's `NAME`: auto, firecracker, qemu or gvisor")
	flags.StringVar(&s.MinIsolation, "min-isolation", "",
		"start no sandbox and no build with an isolation below `LEVEL`: kvm, gvisor or emulated (default: the one that the data folder last ran with)")
	flags.StringVar(&s.KeyFile, "key-file", "", "`FILE` with the key that encrypts snapshots and secrets, made if need be (default: data.key in Cubby's config folder)")
	flags.BoolVar(&s.RequireReasons, "require-reasons", false, "refuse to keep a sandbox, a snapshot or a volume that has no reason")
	flags.StringVar(&s.TLSCert, "tls-cert", "", "serve HTTPS with the certificate in this PEM `FILE`")
	flags.StringVar(&s.TLSKey, "tls-key", "", "PEM `FILE` with that certificate's key")
	flags.Var(&list{items: &s.DNS}, "dns", "the resolver that the gateway asks, `IP:PORT` (default: the host's)")
	flags.Var(&list{items: &s.AllowPrivate}, "allow-private", "a private or loopback `CIDR` that sandboxes may reach (repeatable)")
	flags.Var(&list{items: &s.TrustCA}, "trust-ca", "`FILE` with an extra root for guests and the gateway to trust (repeatable)")
	flags.Var(&list{items: &s.ConsoleHosts}, "console-host", "a host `NAME` under which the console may be used, beside addresses, localhost and the certificate's (repeatable)")
	s.Prepare = []string{core.BrowserTemplate}
	flags.Var(&list{items: &s.Prepare}, "prepare", "a built-in template to prepare at the start, by `NAME`, or none (repeatable)")
	number := func(into *int, name string, value int, usage string) {
		*into = value
		flags.Var((*count)(into), name, usage)
	}
	number(&s.BrowserSize.CPU, "cpu", size.CPU, "the browser template's vCPUs")
	number(&s.BrowserSize.MemoryMB, "memory-mb", size.MemoryMB, "the browser template's memory")
	number(&s.BrowserSize.DiskMB, "disk-mb", size.DiskMB, "the browser template's writable disk")
	number(&s.Pool, "pool", 1, "paused sandboxes to keep ready for each template and profile in use; 0 is off")
	number(&s.PoolTotal, "pool-total", 16, "the most that are kept ready in all")
	number(&s.MemoryBudgetMB, "memory-budget-mb", 0, "the most that all sandboxes may hold together; 0 is all that the host can spare")
	number(&s.MemoryReserveMB, "memory-reserve-mb", 1024, "memory to keep free on the host")
	number(&s.DiskReserveMB, "disk-reserve-mb", 1024, "disk to keep free under the data folder")
	number(&s.QueueSeconds, "queue-seconds", 5, "how long a create or a wake waits for room before it gets a 429")
	number(&s.Rates.DiskMB, "disk-rate-mb", 500, "the MiB that a guest on Firecracker may move to and from each drive in a second; 0 is no limit")
	number(&s.Rates.DiskOps, "disk-rate-ops", 20000, "the requests that it may make of each drive in a second; 0 is no limit")
	number(&s.Rates.NetworkMB, "network-rate-mb", 250, "the MiB that any guest may send, and receive, in a second; 0 is no limit")
	number(&s.RecordingMB, "recording-mb", 256, "the most that one recording may hold")
	number(&s.RecordingTenantMB, "recording-tenant-mb", 8192, "past this much of a tenant's recordings, its oldest make way for a new one")
	number(&s.RecordingHours, "recording-hours", 168, "how long a recording is kept after its end")
	flags.StringVar(&s.Database, "database", "", "join the fleet whose PostgreSQL database is at this `URL`")
	flags.StringVar(&s.Bucket, "bucket", "", "keep snapshots, templates and volumes in the S3 bucket at this `URL` too")
	flags.StringVar(&s.Advertise, "advertise", "", "the `URL` at which a fleet's other hosts reach this one, such as https://10.0.0.5:7412")
	flags.StringVar(&s.HostName, "host-name", "", "this host's `NAME` (default: the machine's)")
	number(&s.LeaseSeconds, "lease-seconds", 30, "how long a fleet's host may be silent before its sandboxes are cut off, and others take over")
	number(&s.BucketCacheMB, "bucket-cache-mb", 20480, "past this much of snapshots on the disk, those that the bucket has make way")
	flags.StringVar(&s.LogFormat, "log-format", "auto", "`FORMAT`: json, text, or auto for text on a terminal")
	flags.StringVar(&s.LogLevel, "log-level", "info", "`LEVEL`: debug, info, warn or error")
	flags.BoolVar(&s.OnDemand, onDemandFlag, false, "")
	flags.Lookup(onDemandFlag).Hidden = true
}

const onDemandFlag = "on-demand"

// Resolve fills in, after the flags are parsed, what they left unset.
func (s *Settings) Resolve() error {
	var names []string
	var problems []error
	given := map[string]bool{}
	s.flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Name == onDemandFlag {
			return
		}
		variable := "CUBBY_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(variable); value != "" && !flag.Changed {
			if err := flag.Value.Set(value); err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", variable, err))
			}
			flag.Changed, s.sources[flag.Name] = true, variable
		}
		if given[flag.Name] = flag.Changed; flag.Name != "config" {
			names = append(names, flag.Name)
		}
	})
	if err := errors.Join(problems...); err != nil {
		return err
	}
	if err := s.readConfigFile(names, given); err != nil {
		return err
	}
	if s.OnDemand || slices.Equal(s.Prepare, []string{"none"}) {
		s.Prepare = nil
	}
	if s.OnDemand {
		s.Pool = 0 // it stops before one could be used
	}
	return s.resolvePaths()
}

// pathSettings are, in a config file, relative to that file.
var pathSettings = []string{"data-dir", "cache-dir", "key-file", "tls-cert", "tls-key", "trust-ca"}

func (s *Settings) readConfigFile(names []string, given map[string]bool) error {
	if s.configFile == "" {
		dir, err := local.ConfigDir()
		if err != nil {
			return nil //nolint:nilerr // a user with no config folder has no config file
		}
		s.configFile = filepath.Join(dir, "server.yaml")
		if _, err := os.Stat(s.configFile); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
	}
	seen := map[string]bool{}
	return yamlfile.LoadSettings(s.configFile, names, func(name, value string) error {
		flag := s.flags.Lookup(name)
		values, repeatable := flag.Value.(*list)
		if seen[name] && !repeatable {
			return errors.New("it takes one value, not a list")
		}
		if seen[name] = true; given[name] {
			return nil
		}
		flag.Changed, s.sources[name] = true, s.configFile+": "+name
		if !repeatable {
			return flag.Value.Set(s.inConfigFile(name, value))
		}
		// Split first: each path is relative to the file, whose own path may hold a comma.
		values.add(value, func(item string) string { return s.inConfigFile(name, item) })
		return nil
	})
}

// inConfigFile resolves a value of the config file, if it is a path.
func (s *Settings) inConfigFile(name, value string) string {
	if !slices.Contains(pathSettings, name) || value == "" || filepath.IsAbs(value) {
		return value
	}
	if rest, home := strings.CutPrefix(value, "~/"); home {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	return filepath.Join(filepath.Dir(s.configFile), value)
}

// source names a setting as the operator gave it, for an error.
func (s *Settings) source(name string) string { return cmp.Or(s.sources[name], "--"+name) }

func (s *Settings) resolvePaths() (err error) {
	if s.DataDir == "" {
		s.DataDir, err = local.DataDir()
	}
	if s.CacheDir == "" && err == nil {
		s.CacheDir, err = local.CacheDir()
	}
	paths := []*string{&s.DataDir, &s.CacheDir, &s.KeyFile, &s.TLSCert, &s.TLSKey}
	for i := range s.TrustCA {
		paths = append(paths, &s.TrustCA[i])
	}
	for _, path := range paths {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	return err
}

// given returns the settings that are not defaults, by flag name.
func (s *Settings) given() map[string]string {
	given := map[string]string{}
	s.flags.VisitAll(func(flag *pflag.Flag) {
		// The database's URL may hold a password.
		if flag.Changed && flag.Name != "database" {
			given[flag.Name] = flag.Value.String()
		}
	})
	return given
}
