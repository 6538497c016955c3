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

	Pool      PoolSize
	PoolTotal int

	RecordingMB, RecordingTenantMB, RecordingHours int

	Database, Bucket, Advertise, HostName string
	LeaseSeconds, BucketCacheMB           int

	LogFormat, LogLevel string
	// OnDemand marks a server that the CLI started, and that exits when it is unused.
	OnDemand bool

	configFile string
	flags      *pflag.FlagSet
	// sources says which variable or file each setting came from. It has no entry for a flag.
	sources map[string]string
}

// Resolve fills in the settings that no flag has set, from the environment and then the config file. Call it after
// the flags have been parsed.
func (s *Settings) Resolve() error {
	if err := s.readEnvironment(); err != nil {
		return err
	}
	if err := s.readConfigFile(); err != nil {
		return err
	}
	if s.OnDemand || slices.Equal(s.Prepare, []string{"none"}) {
		s.Prepare = nil
	}
	if s.OnDemand {
		s.Pool = PoolSize{} // an on-demand server stops before a pooled machine could be used
	}
	return s.resolvePaths()
}

// readEnvironment applies each CUBBY_ variable whose flag was not given.
func (s *Settings) readEnvironment() error {
	var problems []error
	s.flags.VisitAll(func(flag *pflag.Flag) {
		variable := "CUBBY_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := os.Getenv(variable)
		if value == "" || flag.Changed || flag.Name == onDemandFlag {
			return
		}
		if err := flag.Value.Set(value); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", variable, err))
		}
		flag.Changed = true
		s.sources[flag.Name] = variable
	})
	return errors.Join(problems...)
}

// findConfigFile returns the path of the config file, or "" if there is none.
func (s *Settings) findConfigFile() string {
	if s.configFile != "" {
		return s.configFile
	}
	dir, err := local.ConfigDir()
	if err != nil {
		return "" // a user with no config folder has no config file
	}
	path := filepath.Join(dir, "server.yaml")
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return path
}

// readConfigFile applies each of the config file's settings that no flag or variable has set.
func (s *Settings) readConfigFile() error {
	s.configFile = s.findConfigFile()
	if s.configFile == "" {
		return nil
	}
	var names []string
	overridden := map[string]bool{}
	s.flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != configFlag && flag.Name != onDemandFlag {
			names = append(names, flag.Name)
			overridden[flag.Name] = flag.Changed
		}
	})
	seen := map[string]bool{}
	return yamlfile.LoadSettings(s.configFile, names, func(name, value string) error {
		flag := s.flags.Lookup(name)
		values, repeatable := flag.Value.(*list)
		if seen[name] && !repeatable {
			return errors.New("it takes one value, not a list")
		}
		seen[name] = true
		if overridden[name] {
			return nil
		}
		flag.Changed = true
		s.sources[name] = s.configFile + ": " + name
		if !repeatable {
			return flag.Value.Set(s.inConfigFile(name, value))
		}
		// Split at commas before resolving each path, because the config file's own path may hold a comma.
		values.add(value, func(item string) string { return s.inConfigFile(name, item) })
		return nil
	})
}

// pathSettings are the settings that hold paths. In a config file, they are relative to that file.
var pathSettings = []string{"data-dir", "cache-dir", "key-file", "tls-cert", "tls-key", "trust-ca"}

// inConfigFile returns a value of the config file. If the value is a path, it resolves "~/" or a relative path.
func (s *Settings) inConfigFile(name, value string) string {
	if !slices.Contains(pathSettings, name) || value == "" || filepath.IsAbs(value) {
		return value
	}
	if rest, home := strings.CutPrefix(value, "~/"); home {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	return filepath.Join(filepath.Dir(s.configFile), value)
}

// source names a setting as the operator gave it, for use in an error message.
func (s *Settings) source(name string) string { return cmp.Or(s.sources[name], "--"+name) }

// resolvePaths fills in the default folders, and makes every path absolute.
func (s *Settings) resolvePaths() (err error) {
	if s.DataDir == "" {
		s.DataDir, err = local.DataDir()
		if err != nil {
			return err
		}
	}
	if s.CacheDir == "" {
		s.CacheDir, err = local.CacheDir()
		if err != nil {
			return err
		}
	}
	paths := []*string{&s.DataDir, &s.CacheDir, &s.KeyFile, &s.TLSCert, &s.TLSKey}
	for i := range s.TrustCA {
		paths = append(paths, &s.TrustCA[i])
	}
	for _, path := range paths {
		if *path == "" {
			continue
		}
		*path, err = filepath.Abs(*path)
		if err != nil {
			return err
		}
	}
	return nil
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
