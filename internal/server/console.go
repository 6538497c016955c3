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

// consoleNames returns the names under which the console may be used. config is nil for plain HTTP.
func (s *Settings) consoleNames(config *tls.Config) (console.Names, error) {
	var names console.Names
	if config != nil && len(config.Certificates) > 0 {
		names.Certificate = config.Certificates[0].Leaf
	}
	for _, given := range s.ConsoleHosts {
		host, err := parseHostName(given)
		if err != nil || host == "" {
			return names, fmt.Errorf("%s takes a host name, such as cubby.example, not %.100q",
				s.source("console-host"), given)
		}
		names.Hosts = append(names.Hosts, host)
	}
	return names, nil
}

// parseHostName returns a host name in lower-case ASCII. It also accepts a name with a port, or a whole URL.
func parseHostName(given string) (string, error) {
	given = strings.TrimPrefix(given, "https://")
	given = strings.TrimPrefix(given, "http://")
	u, err := url.Parse("//" + given)
	if err != nil {
		return "", err
	}
	return idna.Lookup.ToASCII(u.Hostname())
}

// openConsole sets up the parts behind the console: takeovers in the live view, and recordings.
func (s *server) openConsole(ctx context.Context) (err error) {
	s.controls = &liveview.Controls{Changed: s.onTakeover}
	s.recorder, err = recording.Open(ctx, recording.Config{
		Dir:       filepath.Join(s.settings.DataDir, "recordings"),
		Key:       s.key,
		Store:     s.records,
		Host:      s.host,
		Ledger:    s.ledger,
		Logger:    s.logger,
		TakenOver: s.controls.Taken,
		Limits: recording.Limits{
			MaxBytes:    int64(s.settings.RecordingMB) << 20,
			TenantBytes: int64(s.settings.RecordingTenantMB) << 20,
			Retention:   time.Duration(s.settings.RecordingHours) * time.Hour,
		},
	})
	return err
}

// onTakeover keeps what a person does out of the sandbox's recording, and adds an event to the sandbox.
func (s *server) onTakeover(tenant, sandboxID string, taken bool, reason string) {
	s.recorder.SetPrivate(sandboxID, taken)
	event := core.EventHandedBack
	if taken {
		event = core.EventTakenOver
	}
	s.host.Records.Report(tenant, sandboxID, event, reason)
}
