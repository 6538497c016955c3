package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/storage/store"
)

// How long a wake waits for the bucket to have its sandbox: if it must run elsewhere, and if it would only be better to.
const mustMovePatience, mayMovePatience = time.Minute, 2 * time.Second

// These are the routes of a sandbox that do not wake it. Every other route does, unless the sandbox is paused.
var (
	// inRecords need only the database, so any host can answer them if the sandbox has no host, or its host is down.
	// None may have a body, since a failed forward may have consumed it.
	inRecords = []string{
		"GET /v1/sandboxes/{id}", "GET /v1/sandboxes/{id}/events",
		"GET /v1/sandboxes/{id}/egress", "GET /v1/sandboxes/{id}/egress/suggestion",
		"POST /v1/sandboxes/{id}/revoke-tokens",
	}
	// quiet go to the sandbox's host, and never move it.
	quiet = []string{
		"DELETE /v1/sandboxes/{id}", "GET /v1/sandboxes/{id}/thumbnail", "GET /live/{id}/socket",
		"GET /v1/sandboxes/{id}/lifecycle", "PATCH /v1/sandboxes/{id}/lifecycle",
		"PUT /v1/sandboxes/{id}/network", "PUT /v1/sandboxes/{id}/proxy",
		"POST /v1/sandboxes/{id}/hibernate", "POST /v1/sandboxes/{id}/pause",
		"POST /v1/sandboxes/{id}/promote", "POST /v1/sandboxes/{id}/recordings", "POST /v1/sandboxes/{id}/live-links",
	}
)

const resumePattern = "POST /v1/sandboxes/{id}/resume"

// copiesOrResets are the routes that need the saved state of a sandbox, even of a paused one.
var copiesOrResets = []string{
	"POST /v1/sandboxes/{id}/fork", "POST /v1/sandboxes/{id}/fork-tree",
	"POST /v1/sandboxes/{id}/snapshots", "POST /v1/sandboxes/{id}/reset",
}

// needsPlacement reports whether a route needs a sandbox that has no machine to be on a host that could start it.
func needsPlacement(record core.Sandbox, pattern string) bool {
	switch {
	case slices.Contains(inRecords, pattern), slices.Contains(quiet, pattern):
		return false
	case slices.Contains(copiesOrResets, pattern):
		return true
	case pattern == resumePattern:
		return record.IsPaused()
	default:
		return !record.IsPaused()
	}
}

// forward has the host that a request is for answer it, and reports false if that is this one.
// What is wrong with a request is left to its route, so one that names nothing is served here.
func (s *server) forward(e *exchange, r *http.Request, pattern string) (bool, error) {
	if s.Fleet == nil {
		return false, nil
	}
	host, err := s.hostFor(e, r, pattern)
	if errors.Is(err, store.ErrNotFound) || (err == nil && !s.Fleet.Elsewhere(host)) {
		return false, nil
	}
	if err != nil {
		return true, err
	}
	if e.body != nil {
		e.body.account = nil // it is streamed, not held
	}
	if err = s.Fleet.Forward(e, r, host, e.origin); err != nil && slices.Contains(inRecords, pattern) {
		return false, nil
	}
	if e.body != nil && err == nil {
		e.body = nil // the other host has dealt with what was left of it, and the proxy may be reading still
	}
	return true, err
}

func (s *server) hostFor(e *exchange, r *http.Request, pattern string) (string, error) {
	ctx, key := r.Context(), e.key
	_, route, _ := strings.Cut(pattern, " ")
	// Padded, so that each can be read.
	part := append(strings.Split(r.URL.Path, "/"), "", "", "", "")
	switch under := func(prefix string) bool { return strings.HasPrefix(route, prefix) }; {
	case under(livePrefix+"{id}/socket") && strings.HasPrefix(part[2], "il-"):
		return s.Store.LockHolder(ctx, part[2])
	case under("/v1/interactive-logins/") && strings.HasPrefix(part[3], "il-"):
		return s.Store.LockHolder(ctx, part[3])
	case pattern == proxyPattern || under(livePrefix+"{id}/socket"):
		// Their tokens are checked where they lead, and until then nothing is moved for them.
		return s.hostOfSandbox(r, "", part[2], "GET /live/{id}/socket")
	case under("/v1/sandboxes/{id}"):
		return s.hostOfSandbox(r, key.Tenant, part[3], pattern)
	case under("/v1/profiles/{profile}") && r.Method != http.MethodGet:
		p, err := s.Store.Profile(ctx, key.Tenant, part[3])
		return p.Host, err
	case under("/v1/volumes/{volume}"):
		found, err := s.Store.Volume(ctx, key.Tenant, part[3])
		return s.unlessGone(ctx, found.Host), err
	case under("/v1/recordings/{recording}"):
		host, err := s.Store.RecordingHost(ctx, key.Tenant, part[3])
		if r.Method == http.MethodDelete {
			host = s.unlessGone(ctx, host)
		}
		return host, err
	case fleet.Forwarded(ctx):
		return "", nil
	case under("/v1/templates/builds/{build}"):
		return s.hostOfBuild(ctx, key.Tenant, part[4]), nil
	case under("/v1/calls/"):
		return s.hostOfCall(ctx, key, strings.TrimPrefix(r.URL.Path, "/v1/calls/"))
	}
	if given := r.Header.Get(idempotencyHeader); given != "" && r.Method == http.MethodPost {
		if host, err := s.hostOfCall(ctx, key, given); host != "" || err != nil {
			return host, err
		}
	}
	return s.placeCreate(r, key, pattern)
}

func (s *server) unlessGone(ctx context.Context, host string) string {
	if s.Fleet.Elsewhere(host) && s.Fleet.Gone(ctx, host) {
		return ""
	}
	return host
}

func (s *server) hostOfCall(ctx context.Context, key core.Key, given string) (string, error) {
	host, err := s.Calls.Host(ctx, callID(key, given))
	return s.unlessGone(ctx, host), err
}

// hostOfSandbox gives one a host if it has none, and moves one that is about to wake if it is better off elsewhere.
func (s *server) hostOfSandbox(r *http.Request, tenant, id, pattern string) (string, error) {
	ctx := r.Context()
	record, err := s.Store.Locate(ctx, id)
	if err != nil || cmp.Or(tenant, record.Tenant) != record.Tenant {
		return "", err
	}
	if record.Status != core.Hibernated || s.Fleet.Elsewhere(record.Host) || slices.Contains(inRecords, pattern) {
		return record.Host, nil
	}
	wakes := needsPlacement(record, pattern)
	// One that waits to be brought back is left for a host that will do that.
	if !wakes && (record.Host != "" || record.RecoverTo == core.Running) {
		return record.Host, nil
	}
	need, patience := s.Needs.OfWake(ctx, record), mayMovePatience
	if wakes {
		need = need.On(r.URL.Query().Get("host"))
	}
	if need.Holder = record.Host; need.Host != "" || s.Fleet.Draining() {
		patience = mustMovePatience
	}
	to, err := s.Fleet.Place(ctx, need)
	switch {
	case err != nil && (!wakes || (need.Host == "" && record.Host != "")):
		return "", nil
	case err != nil || to == record.Host:
		return to, err
	case record.Host != "" && !s.Host.Sandboxes.Release(ctx, record.Tenant, id, patience):
		if need.Host == "" {
			return "", nil
		}
	default:
		if err := s.Store.AssignSandbox(ctx, id, to); err != nil && !errors.Is(err, store.ErrConflict) {
			return "", err
		}
	}
	if record, err = s.Store.Locate(ctx, id); err == nil && record.Status == core.Hibernated && record.Host != to && !s.Fleet.Elsewhere(record.Host) {
		err = core.Errorf(core.CodeNotReady, "sandbox %s cannot go to host %s until it is uploaded; see: cubby host list", id, to)
	}
	return record.Host, err
}

// placeCreate chooses the host of a new sandbox.
func (s *server) placeCreate(r *http.Request, key core.Key, pattern string) (string, error) {
	var request client.CreateRequest
	switch query := r.URL.Query(); pattern {
	case launchPattern:
		request = client.CreateRequest{Profile: query.Get("profile"), Template: query.Get("template"), FromSnapshot: query.Get("from_snapshot")}
	case "POST /v1/sandboxes":
		text, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
		r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(text), r.Body))
		if err != nil || (len(text) > 0 && json.Unmarshal(text, &request) != nil) {
			return "", err
		}
	default:
		return "", nil
	}
	need, err := s.needOf(r.Context(), key.Tenant, request)
	if err != nil {
		return "", err
	}
	if need.Isolation = core.Isolation(request.RequireIsolation); !core.KVM.AtLeast(need.Isolation) {
		return "", nil
	}
	return s.Fleet.Place(r.Context(), need.On(request.Host))
}

func (s *server) needOf(ctx context.Context, tenant string, request client.CreateRequest) (need fleet.Need, err error) {
	switch {
	case request.Profile != "":
		p, login, err := s.Profiles.Current(ctx, tenant, request.Profile)
		if err != nil {
			return need, err
		}
		need = s.Needs.OfProfile(ctx, p, login)
	case request.FromSnapshot != "":
		var from core.Snapshot
		if from, err = s.Store.Snapshot(ctx, tenant, request.FromSnapshot); err == nil {
			need = s.Needs.OfFork(ctx, from)
		}
	default:
		need.Baked = s.Templates.HostsWith(ctx, tenant, cmp.Or(request.Template, core.BrowserTemplate), "")
	}
	for i := 0; i < len(request.Volumes) && err == nil; i++ {
		var found core.Volume
		if found, err = s.Store.Volume(ctx, tenant, request.Volumes[i].Name); s.unlessGone(ctx, found.Host) == "" {
			continue
		}
		// Its readers share its host.
		if holders, _ := s.Store.Holders(ctx, found.ID); len(holders) > 0 { // the create reads them again
			need.Host = cmp.Or(need.Host, found.Host)
		}
		need.Holder = found.Host
	}
	return need, err
}
