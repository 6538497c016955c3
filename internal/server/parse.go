package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"cubby/internal/core"
	"cubby/internal/host/capacity"
	"cubby/internal/host/template"
	"cubby/internal/machine"
	"cubby/internal/machine/drivers"
	"cubby/internal/network/gateway"
)

// validate checks the settings that need no parsing.
func (s *Settings) validate() error {
	// Check the address here, because net.Listen would take an empty address to mean every interface.
	if _, _, err := net.SplitHostPort(s.Listen); err != nil {
		return fmt.Errorf("%s takes an address with a port, such as 127.0.0.1:7411, not %q",
			s.source("listen"), s.Listen)
	}
	for _, name := range s.Prepare {
		if !template.IsBuiltIn(name) {
			return fmt.Errorf("%s takes browser and base, or none by itself, not %q", s.source("prepare"), name)
		}
	}
	recordingLimits := map[string]int{
		"recording-mb":        s.RecordingMB,
		"recording-tenant-mb": s.RecordingTenantMB,
		"recording-hours":     s.RecordingHours,
	}
	for name, value := range recordingLimits {
		if value < 1 || value > 1_000_000 {
			return fmt.Errorf("%s takes 1 to 1000000, not %d", s.source(name), value)
		}
	}
	return s.validateBrowserSize()
}

// validateBrowserSize changes a valid size one field at a time, so that its error can name the setting at fault.
func (s *Settings) validateBrowserSize() error {
	valid, size := template.DefaultBrowserSize(), s.BrowserSize
	for _, step := range []struct {
		name string
		size core.Size
	}{
		{"cpu", core.Size{CPU: size.CPU, MemoryMB: valid.MemoryMB, DiskMB: valid.DiskMB}},
		{"memory-mb", core.Size{CPU: size.CPU, MemoryMB: size.MemoryMB, DiskMB: valid.DiskMB}},
		{"disk-mb", size},
	} {
		if err := step.size.Validate(core.HeadlessShell); err != nil {
			return fmt.Errorf("%s: %w", s.source(step.name), err)
		}
	}
	return nil
}

func (s *Settings) logger(output io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(s.LogLevel)) != nil {
		return nil, fmt.Errorf("%s takes debug, info, warn or error, not %q", s.source("log-level"), s.LogLevel)
	}
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: withoutGuestText}
	switch {
	case s.LogFormat == "text", s.LogFormat == "auto" && term.IsTerminal(int(os.Stderr.Fd())):
		return slog.New(slog.NewTextHandler(output, options)), nil
	case s.LogFormat == "json", s.LogFormat == "auto":
		return slog.New(slog.NewJSONHandler(output, options)), nil
	default:
		return nil, fmt.Errorf("%s takes json, text or auto, not %q", s.source("log-format"), s.LogFormat)
	}
}

func (s *Settings) driver(ctx context.Context) (machine.Driver, error) {
	minimum := core.Isolation(s.MinIsolation)
	if !slices.Contains(drivers.Names, s.Driver) {
		return nil, fmt.Errorf("this Cubby has no driver %q; %s takes %s",
			s.Driver, s.source("driver"), strings.Join(drivers.Names, ", "))
	}
	if !core.KVM.AtLeast(minimum) {
		return nil, fmt.Errorf("%s takes kvm, gvisor or emulated, not %q", s.source("min-isolation"), minimum)
	}
	return drivers.New(ctx, drivers.Options{Name: s.Driver, CacheDir: s.CacheDir, Minimum: minimum, Rates: s.Rates})
}

// network returns the gateway's settings.
func (s *Settings) network() (gateway.Config, error) {
	config := gateway.Config{BytesPerSecond: s.Rates.NetworkMB << 20}
	for _, text := range s.DNS {
		resolver, err := parseResolver(text)
		if err != nil || resolver.Port() == 0 {
			return config, fmt.Errorf("%s takes an address such as 192.0.2.53 or 192.0.2.53:5353, not %q",
				s.source("dns"), text)
		}
		config.DNS = append(config.DNS, resolver)
	}
	for _, text := range s.AllowPrivate {
		prefix, err := parseRange(text)
		if err != nil {
			return config, fmt.Errorf("%s takes an address or a range such as 10.1.0.0/16, not %q",
				s.source("allow-private"), text)
		}
		config.AllowPrivate = append(config.AllowPrivate, prefix.Masked())
	}
	return config, nil
}

// parseResolver parses an IP address with an optional port, which defaults to 53.
func parseResolver(text string) (netip.AddrPort, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.AddrPortFrom(address, 53), nil
	}
	return netip.ParseAddrPort(text)
}

// parseRange parses a CIDR range, or a single IP address.
func parseRange(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Prefix(address.BitLen())
	}
	return netip.ParsePrefix(text)
}

func (s *Settings) limits() capacity.Limits {
	return capacity.Limits{
		MemoryBudget:  int64(s.MemoryBudgetMB) << 20,
		MemoryReserve: int64(s.MemoryReserveMB) << 20,
		DiskReserve:   int64(s.DiskReserveMB) << 20,
		QueueWait:     time.Duration(s.QueueSeconds) * time.Second,
	}
}

// tlsConfig loads the server's certificate. It returns nil for plain HTTP.
func (s *Settings) tlsConfig() (*tls.Config, error) {
	if s.TLSCert == "" && s.TLSKey == "" {
		return nil, nil
	}
	if s.TLSCert == "" || s.TLSKey == "" {
		return nil, fmt.Errorf("%s and %s go together; one file may serve as both",
			s.source("tls-cert"), s.source("tls-key"))
	}
	certificate, err := tls.LoadX509KeyPair(s.TLSCert, s.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", s.source("tls-cert"), s.source("tls-key"), err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}
