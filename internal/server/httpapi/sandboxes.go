package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"net/http"
	"time"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host"
	"cubby/internal/network/egress"
)

// InSandbox is the part of a request that names a sandbox. Huma fills only exported types.
type InSandbox struct {
	ID string `path:"id"`
}

func (s *server) addSandboxRoutes() {
	handle(s, route{
		pattern: "POST /v1/sandboxes", id: "createSandbox", resource: newSandboxInBody, status: http.StatusCreated,
		summary: "Create a sandbox, and return when it can run a command",
	}, s.createSandbox)
	handle(s, route{
		pattern: "GET /v1/sandboxes", id: "listSandboxes", resource: anyHost,
		summary: "List sandboxes, oldest first",
	}, s.listSandboxes)
	handle(s, route{
		pattern: "GET /v1/sandboxes/{id}", id: "getSandbox", resource: aSandbox(fleet.RecordOnly),
		summary: "Describe a sandbox",
	}, s.getSandbox)
	handle(s, route{
		pattern: "DELETE /v1/sandboxes/{id}", id: "deleteSandbox", resource: aSandbox(fleet.NoWake),
		summary: "Destroy a sandbox",
	}, s.deleteSandbox)

	produces := eventsOf(s, "With follow: `event` for each, then `done` when the sandbox has ended.", eventData{"event": schemaOf[client.Event](s), "done": noData})
	produces["application/json"] = jsonOf[[]client.Event](s)["application/json"]
	handleRaw(s, route{
		pattern: "GET /v1/sandboxes/{id}/events", id: "listEvents", resource: aSandbox(fleet.RecordOnly),
		produces: produces,
		summary:  "List a sandbox's events, up to a day after its end",
	}, s.listEvents)
}

func seconds(count int) time.Duration { return time.Duration(count) * time.Second }

func networkFrom(network *client.Network) core.Network {
	if network == nil {
		return core.Network{}
	}
	return core.Network(*network)
}

func (s *server) showSandbox(ctx context.Context, record core.Sandbox) client.Sandbox {
	lifecycle := showLifecycle(record.Lifecycle, 0)
	if record.Metadata == nil {
		record.Metadata = map[string]string{}
	}
	bootMode := "restore"
	if record.Cold {
		bootMode = "cold"
	} else if record.Pooled {
		bootMode = "pool"
	}
	return client.Sandbox{
		ID: record.ID, Template: record.Template, Status: string(record.ShownStatus()), Failure: record.Failure,
		CPU: record.Size.CPU, MemoryMB: record.Size.MemoryMB, DiskMB: record.Size.DiskMB,
		Driver: record.Driver, Isolation: string(record.Isolation), Host: s.Fleet.ShownHost(record.Host),
		BootMode: bootMode, BootMS: record.BootTime.Milliseconds(), CDPURL: cdpURL(ctx, s.Auth.Tokens, record),
		LiveURL: liveURL(ctx, s.Auth.Tokens, record, standingGrant()), TakenOver: s.Controls.Taken(record.ID), RecordingID: s.Recorder.InProgress(record.ID),
		MemoryUsedMB: int(s.Host.Sandboxes.MemoryUsed(record.Tenant, record.ID) >> 20),
		TTLSeconds:   lifecycle.TTLSeconds, MaxLifetimeSeconds: lifecycle.MaxLifetimeSeconds,
		Persistent: lifecycle.Persistent, Reason: record.Lifecycle.Reason,
		HibernateAfterSeconds: lifecycle.HibernateAfterSeconds, AutosaveSeconds: lifecycle.AutosaveSeconds, SavedAt: record.SavedAt, DurableAt: record.DurableAt,
		FromSnapshot: record.Origin.SnapshotID, TreeID: record.TreeID, Volumes: convertAll(record.Volumes, showAttachment),
		Network: client.Network(record.Network), Proxy: record.Proxy.Server, Secrets: append([]string{}, record.Secrets...),
		Metadata: record.Metadata, CreatedAt: record.CreatedAt,
		Profile: record.Profile, Login: string(record.Login), BrowserSettings: showBrowser(record.Browser),
	}
}

func (s *server) showSandboxes(ctx context.Context, records []core.Sandbox) []client.Sandbox {
	return convertAll(records, func(record core.Sandbox) client.Sandbox { return s.showSandbox(ctx, record) })
}

func specFrom(key core.Key, request client.CreateRequest) host.Spec {
	return host.Spec{
		Tenant: key.Tenant, Template: request.Template, FromSnapshot: request.FromSnapshot, Network: (*core.Network)(request.Network),
		Proxy: (*egress.ProxyRequest)(request.Proxy), Secrets: request.Secrets, Browser: browserFrom(request.BrowserSettings),
		Host: request.Host, Env: request.Env, Metadata: request.Metadata, RequireIsolation: core.Isolation(request.RequireIsolation),
		Volumes: convertAll(request.Volumes, func(m client.VolumeMount) core.Attachment {
			return core.Attachment{Name: m.Name, MountPath: m.MountPath, ReadOnly: m.ReadOnly}
		}),
		Lifecycle: core.Lifecycle{
			TTL: seconds(request.TTLSeconds), MaxLifetime: seconds(request.MaxLifetimeSeconds), Persistent: request.Persistent, Reason: request.Reason,
			HibernateAfter: seconds(request.HibernateAfterSeconds), Autosave: seconds(request.AutosaveSeconds),
		},
	}
}

// createBody tells a null allow list from one that was left out. A null is most often a variable that
// was never set, and where there is no policy to keep, it must not pass for the public internet.
type createBody struct {
	client.CreateRequest
	hasNullAllow bool
}

// UnmarshalJSON implements json.Unmarshaler.
func (b *createBody) UnmarshalJSON(data []byte) error {
	var raw struct {
		Network struct{ Allow json.RawMessage }
	}
	if err := json.Unmarshal(data, &raw); err != nil {
		return err
	}
	b.hasNullAllow = string(raw.Network.Allow) == "null"
	return json.Unmarshal(data, &b.CreateRequest)
}

func (s *server) createSandbox(ctx context.Context, key core.Key, in *struct{ Body *createBody }) (*body[client.Sandbox], error) {
	request := orZero(in.Body)
	if request.hasNullAllow && !orZero(request.Network).Open && request.Profile == "" && request.FromSnapshot == "" {
		return nil, core.Errorf(core.CodeInvalid, `network.allow is null; give a list of hosts, or "open": true for the public internet`)
	}
	record, err := s.create(ctx, key, request.CreateRequest)
	if err != nil {
		return nil, err
	}
	noteMade(ctx, record)
	return reply(s.showSandbox(ctx, record), nil)
}

func (s *server) listSandboxes(ctx context.Context, key core.Key, in *struct {
	Limit int    `query:"limit" minimum:"0" maximum:"10000" doc:"Return at most so many. Default: all."`
	After string `query:"after" maxLength:"64" doc:"Begin after the one with this id, the last of the page before."`
},
) (*body[[]client.Sandbox], error) {
	records, err := s.Host.Records.Page(ctx, key.Tenant, in.After, cmp.Or(in.Limit, math.MaxInt32))
	return reply(s.showSandboxes(ctx, records), err)
}

func (s *server) getSandbox(ctx context.Context, key core.Key, in *InSandbox) (*body[client.Sandbox], error) {
	record, err := s.Host.Records.Get(ctx, key.Tenant, in.ID)
	return reply(s.showSandbox(ctx, record), err)
}

func (s *server) deleteSandbox(ctx context.Context, key core.Key, in *InSandbox) (*none, error) {
	err := s.Host.Delete(ctx, key.Tenant, in.ID)
	if err == nil {
		s.Recorder.Finish(ctx, in.ID)
	}
	return nil, err
}

func showEvent(event core.Event) client.Event {
	return client.Event{Time: event.Time, Type: string(event.Type), Reason: event.Reason, SnapshotID: event.SnapshotID, LostSeconds: event.Lost.Seconds()}
}

func (s *server) listEvents(w http.ResponseWriter, r *http.Request, key core.Key, in *struct {
	InSandbox
	Follow bool `query:"follow"`
},
) error {
	var sofar []core.Event
	if err := s.Host.Records.Events(r.Context(), key.Tenant, in.ID, false, func(events []core.Event) error { sofar = events; return nil }); err != nil {
		return err
	}
	if !in.Follow {
		return writeJSON(w, http.StatusOK, convertAll(sofar, showEvent))
	}
	return s.stream(w, r, func(out *eventStream) error {
		err := s.Host.Records.Events(r.Context(), key.Tenant, in.ID, true, func(events []core.Event) error {
			for _, event := range events {
				if err := out.send("event", showEvent(event)); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		return out.send("done", none{})
	})
}
