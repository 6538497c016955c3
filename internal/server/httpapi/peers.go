package httpapi

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/storage/store"
)

const (
	// The calls that other hosts make of this one.
	loadCall, buildsCall, recordCall = "load", "builds", "record"
	// revokedNotice names a key that has been deleted, or of which a session has been signed out.
	revokedNotice = "revoked"
	// askLimit is how long a listing waits for a host.
	askLimit = 3 * time.Second
)

func (s *server) answerPeers() {
	if s.Fleet == nil {
		return
	}
	fleet.Handle(s.Fleet, loadCall, s.describeLoad)
	fleet.Handle(s.Fleet, buildsCall, func(_ context.Context, tenant string) ([]client.Build, error) {
		return convertAll(s.Templates.Jobs(tenant), showJob), nil
	})
	fleet.Handle(s.Fleet, recordCall, s.Recorder.Start)
	s.Fleet.OnNotice(revokedNotice, s.cutRevoked)
	s.Fleet.OnNotice(tokensNotice, func(_ context.Context, id string) error {
		s.cutTokenLinks(id)
		return nil
	})
}

// askOthers returns the answers of those hosts that give one soon, by name.
func askOthers[Out any](ctx context.Context, member *fleet.Member, call string, in any) map[string]Out {
	answers := map[string]Out{}
	if member == nil {
		return answers
	}
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, host := range member.Hosts() {
		if !host.Up() || !member.Elsewhere(host.Name) {
			continue
		}
		asking.Go(func() {
			if answer, err := fleet.Call[Out](ctx, member, host.Name, call, in); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[host.Name] = answer
			}
		})
	}
	asking.Wait()
	return answers
}

// hostOfBuild has to ask, since builds are only in memory.
func (s *server) hostOfBuild(ctx context.Context, tenant, id string) string {
	if _, err := s.Templates.Job(tenant, id); err != nil {
		for host, builds := range askOthers[[]client.Build](ctx, s.Fleet, buildsCall, tenant) {
			if slices.ContainsFunc(builds, func(build client.Build) bool { return build.ID == id }) {
				return host
			}
		}
	}
	return ""
}

// cutRevoked ends those of a key's connections whose credential is no more.
func (s *server) cutRevoked(ctx context.Context, keyID string) error {
	_, err := s.Store.Key(ctx, keyID)
	if errors.Is(err, store.ErrNotFound) {
		s.links.cut(func(l *link) bool { return l.keyID == keyID })
		return nil
	}
	for _, place := range s.links.placesOf(keyID) {
		// Only a session's secret has a dot.
		if err == nil && strings.Contains(place, ".") {
			if _, err = s.Store.Session(ctx, place); errors.Is(err, store.ErrNotFound) {
				s.links.cut(func(l *link) bool { return l.place == place })
				err = nil
			}
		}
	}
	return err
}

func (s *server) startRecordingOf(ctx context.Context, record core.Sandbox) (core.Recording, error) {
	if s.Fleet.Elsewhere(record.Host) {
		return fleet.Call[core.Recording](ctx, s.Fleet, record.Host, recordCall, record)
	}
	return s.Recorder.Start(ctx, record)
}

// requireHost refuses a host's name on a server that is by itself, unless it is its own.
func (s *server) requireHost(name string) error {
	if s.Fleet == nil && name != "" && name != s.HostName {
		return core.Errorf(core.CodeInvalid, "there is no host %.80q; this server is by itself, and is named %s", name, s.HostName)
	}
	return nil
}
