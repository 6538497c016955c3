package server

import (
	"github.com/spf13/pflag"

	"cubby/internal/core"
	"cubby/internal/host/template"
)

const (
	configFlag   = "config"
	onDemandFlag = "on-demand"
)

// AddFlags declares the settings as flags. The flag set must hold no other flags.
func (s *Settings) AddFlags(flags *pflag.FlagSet) {
	s.flags = flags
	s.sources = map[string]string{}
	s.addGeneralFlags()
	s.addSecurityFlags()
	s.addSandboxFlags()
	s.addLimitFlags()
	s.addFleetFlags()
	flags.StringVar(&s.LogFormat, "log-format", "auto", "`FORMAT`: json, text, or auto for text on a terminal")
	flags.StringVar(&s.LogLevel, "log-level", "info", "`LEVEL`: debug, info, warn or error")
	flags.BoolVar(&s.OnDemand, onDemandFlag, false, "")
	flags.Lookup(onDemandFlag).Hidden = true
}

func (s *Settings) countVar(into *int, name string, value int, usage string) {
	*into = value
	s.flags.Var((*count)(into), name, usage)
}

func (s *Settings) listVar(into *[]string, name string, value []string, usage string) {
	*into = value
	s.flags.Var(&list{items: into}, name, usage)
}

func (s *Settings) addGeneralFlags() {
	s.flags.StringVar(&s.configFile, configFlag, "",
		"YAML `FILE` of settings (default: server.yaml in Cubby's config folder, if it exists)")
	s.flags.StringVar(&s.Listen, "listen", "127.0.0.1:7411", "the `ADDR` to serve the API on")
	s.flags.StringVar(&s.DataDir, "data-dir", "", "the `DIR` for all state (default: ~/.local/share/cubby)")
	s.flags.StringVar(&s.CacheDir, "cache-dir", "",
		"the `DIR` for built guest images, safe to delete (default: ~/.cache/cubby)")
	s.flags.StringVar(&s.Driver, "driver", "auto", "the driver's `NAME`: auto, firecracker, qemu or gvisor")
}

func (s *Settings) addSecurityFlags() {
	s.flags.StringVar(&s.MinIsolation, "min-isolation", "",
		"start no sandbox or build with weaker isolation than `LEVEL`: kvm, gvisor or emulated "+
			"(default: the level that the data folder last ran with)")
	s.flags.StringVar(&s.KeyFile, "key-file", "",
		"`FILE` with the key that encrypts snapshots and secrets, created if missing "+
			"(default: data.key in Cubby's config folder)")
	s.flags.BoolVar(&s.RequireReasons, "require-reasons", false,
		"refuse to keep a sandbox, a snapshot or a volume that has no reason")
	s.flags.StringVar(&s.TLSCert, "tls-cert", "", "serve HTTPS with the certificate in this PEM `FILE`")
	s.flags.StringVar(&s.TLSKey, "tls-key", "", "PEM `FILE` with the key of --tls-cert")
	s.listVar(&s.DNS, "dns", nil, "the DNS resolver that the gateway uses, as `IP:PORT` (default: the host's)")
	s.listVar(&s.AllowPrivate, "allow-private", nil,
		"a private or loopback `CIDR` that sandboxes may reach (repeatable)")
	s.listVar(&s.TrustCA, "trust-ca", nil,
		"`FILE` with an extra root certificate for guests and the gateway to trust (repeatable)")
	s.listVar(&s.ConsoleHosts, "console-host", nil,
		"a host `NAME` under which the console may be used; "+
			"IP addresses, localhost and the certificate's names are always allowed (repeatable)")
}

func (s *Settings) addSandboxFlags() {
	s.listVar(&s.Prepare, "prepare", []string{core.BrowserTemplate},
		"the `NAME` of a built-in template to prepare at start-up, or none; repeatable")
	size := template.DefaultBrowserSize()
	s.countVar(&s.BrowserSize.CPU, "cpu", size.CPU,
		"the browser template's vCPUs (default: 4, or the host's cores if it has fewer)")
	// The help says the same on every host.
	s.flags.Lookup("cpu").DefValue = ""
	s.countVar(&s.BrowserSize.MemoryMB, "memory-mb", size.MemoryMB, "the browser template's memory")
	s.countVar(&s.BrowserSize.DiskMB, "disk-mb", size.DiskMB, "the browser template's writable disk")
	s.Pool = autoPool
	s.flags.Var(&s.Pool, "pool",
		"paused sandboxes to keep ready for each template and profile in use; auto follows demand, and 0 is off")
	s.countVar(&s.PoolTotal, "pool-total", 16, "the limit on all pooled sandboxes together")
}

func (s *Settings) addLimitFlags() {
	s.countVar(&s.MemoryBudgetMB, "memory-budget-mb", 0,
		"the limit on the memory of all sandboxes together; 0 is all that the host can spare")
	s.countVar(&s.MemoryReserveMB, "memory-reserve-mb", 1024, "memory to keep free on the host")
	s.countVar(&s.DiskReserveMB, "disk-reserve-mb", 1024, "disk to keep free under the data folder")
	s.countVar(&s.QueueSeconds, "queue-seconds", 5, "how long a create or a wake waits for room before it gets a 429")
	s.countVar(&s.Rates.DiskMB, "disk-rate-mb", 500,
		"the limit on MiB per second to and from each drive of a Firecracker guest; 0 is no limit")
	s.countVar(&s.Rates.DiskOps, "disk-rate-ops", 20000,
		"the limit on requests per second to each drive of a Firecracker guest; 0 is no limit")
	s.countVar(&s.Rates.NetworkMB, "network-rate-mb", 250,
		"the limit on MiB per second in each direction of a guest's network; 0 is no limit")
	s.countVar(&s.RecordingMB, "recording-mb", 256, "the limit on the size of one recording")
	s.countVar(&s.RecordingTenantMB, "recording-tenant-mb", 8192,
		"when a tenant's recordings reach this size, starting a recording deletes the oldest")
	s.countVar(&s.RecordingHours, "recording-hours", 168, "how long a recording is kept after its end")
}

func (s *Settings) addFleetFlags() {
	s.flags.StringVar(&s.Database, "database", "", "join the fleet whose PostgreSQL database is at this `URL`")
	s.flags.StringVar(&s.Bucket, "bucket", "",
		"also store snapshots, templates and volumes in the S3 bucket at this `URL`")
	s.flags.StringVar(&s.Advertise, "advertise", "",
		"the `URL` at which a fleet's other hosts reach this host, such as https://10.0.0.5:7412")
	s.flags.StringVar(&s.HostName, "host-name", "", "this host's `NAME` (default: the machine's)")
	s.countVar(&s.LeaseSeconds, "lease-seconds", 30,
		"how long a fleet's host may be silent before its sandboxes are cut off, and other hosts take over")
	s.countVar(&s.BucketCacheMB, "bucket-cache-mb", 20480,
		"when local snapshots exceed this size, those that the bucket has are evicted from the disk")
}
