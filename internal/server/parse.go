package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"time"

	"golang.org/x/term"

	"cubby/internal/capacity"
	"cubby/internal/gateway"
	"cubby/internal/machine"
	"cubby/internal/machine/qemu"
	"cubby/internal/sandbox"
	"cubby/internal/template"
)

func (s *Settings) validate() error {
	for _, name := range s.Prepare {
		if !template.IsBuiltIn(name) {
			return fmt.Errorf("--prepare takes browser, base or none, not %q", name)
		}
	}
	return s.BrowserSize.Validate(sandbox.HeadlessShell)
}

func (s *Settings) logger(output io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(s.LogLevel)) != nil {
		return nil, fmt.Errorf("--log-level takes debug, info, warn or error, not %q", s.LogLevel)
	}
	options := &slog.HandlerOptions{Level: level}
	switch {
	case s.LogFormat == "text", s.LogFormat == "auto" && term.IsTerminal(int(os.Stderr.Fd())):
		return slog.New(slog.NewTextHandler(output, options)), nil
	case s.LogFormat == "json", s.LogFormat == "auto":
		return slog.New(slog.NewJSONHandler(output, options)), nil
	default:
		return nil, fmt.Errorf("--log-format takes json, text or auto, not %q", s.LogFormat)
	}
}

func (s *Settings) driver() (machine.Driver, error) {
	if s.Driver != "auto" && s.Driver != qemu.Name {
		return nil, fmt.Errorf("this Cubby has no driver %q; --driver takes auto or qemu", s.Driver)
	}
	return qemu.New(qemu.Options{CacheDir: s.CacheDir})
}

func (s *Settings) network() (gateway.Config, error) {
	var config gateway.Config
	for _, text := range s.DNS {
		resolver, err := netip.ParseAddrPort(text)
		if address, bareErr := netip.ParseAddr(text); bareErr == nil {
			resolver, err = netip.AddrPortFrom(address, 53), nil
		}
		if err != nil || resolver.Port() == 0 {
			return config, fmt.Errorf("--dns takes an address such as 192.0.2.53 or 192.0.2.53:5353, not %q", text)
		}
		config.DNS = append(config.DNS, resolver)
	}
	for _, text := range s.AllowPrivate {
		prefix, err := netip.ParsePrefix(text)
		if address, bareErr := netip.ParseAddr(text); bareErr == nil {
			prefix, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return config, fmt.Errorf("--allow-private takes an address or a range such as 10.1.0.0/16, not %q", text)
		}
		config.AllowPrivate = append(config.AllowPrivate, prefix.Masked())
	}
	return config, nil
}

func (s *Settings) limits() capacity.Limits {
	return capacity.Limits{
		MemoryBudget: int64(s.MemoryBudgetMB) << 20, MemoryReserve: int64(s.MemoryReserveMB) << 20,
		DiskReserve: int64(s.DiskReserveMB) << 20, QueueWait: time.Duration(s.QueueSeconds) * time.Second,
	}
}

// tlsConfig returns nil for plain HTTP.
func (s *Settings) tlsConfig() (*tls.Config, error) {
	if s.TLSCert == "" && s.TLSKey == "" {
		return nil, nil
	}
	if s.TLSCert == "" || s.TLSKey == "" {
		return nil, errors.New("--tls-cert and --tls-key go together; one file may serve as both")
	}
	certificate, err := tls.LoadX509KeyPair(s.TLSCert, s.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}
