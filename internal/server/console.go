package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/net/idna"

	"cubby/internal/core"
	"cubby/internal/server/console"
	"cubby/internal/server/liveview"
	"cubby/internal/server/recording"
)

// consoleNames also takes a name with a port, or a whole URL.
func (s *Settings) consoleNames(config *tls.Config) (names console.Names, err error) {
	if config != nil && len(config.Certificates) > 0 {
		names.Certificate = config.Certificates[0].Leaf
	}
	for _, given := range s.ConsoleHosts {
		var host string
		u, err := url.Parse("//" + strings.TrimPrefix(strings.TrimPrefix(given, "https://"), "http://"))
		if err == nil {
			host, err = idna.Lookup.ToASCII(u.Hostname())
		}
		if err != nil || host == "" {
			return names, fmt.Errorf("%s takes a host name, such as cubby.example, not %.100q", s.source("console-host"), given)
		}
		names.Hosts = append(names.Hosts, host)
	}
	return names, nil
}

func (s *server) openConsole(ctx context.Context) (err error) {
	s.controls = &liveview.Controls{Changed: func(tenant, sandboxID string, taken bool, reason string) {
		s.recorder.SetPrivate(sandboxID, taken)
		s.host.Records.Report(tenant, sandboxID, map[bool]core.EventType{true: core.EventTakenOver, false: core.EventHandedBack}[taken], reason)
	}}
	s.recorder, err = recording.Open(ctx, recording.Config{
		Dir: filepath.Join(s.settings.DataDir, "recordings"), Key: s.key, Store: s.records, Host: s.host, Ledger: s.ledger, Logger: s.logger, TakenOver: s.controls.Taken,
		Limits: recording.Limits{
			MaxBytes: int64(s.settings.RecordingMB) << 20, TenantBytes: int64(s.settings.RecordingTenantMB) << 20, Retention: time.Duration(s.settings.RecordingHours) * time.Hour,
		},
	})
	return err
}
