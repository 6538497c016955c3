package httpapi

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host/supervisor"
	"cubby/internal/storage/store"
)

// InHost is the part of a request that names a host.
type InHost struct {
	Name string `path:"host"`
}

func (s *server) addHostRoutes() {
	handle(s, route{pattern: "GET /v1/hosts", id: "listHosts", summary: "List hosts, with the tenant's load on each and its latest starts"}, s.listHosts)
	handle(s, route{pattern: "PUT /v1/hosts/{host}/drain", id: "drainHost", admin: true, summary: "Begin to move all off one of a fleet's hosts"},
		func(ctx context.Context, _ core.Key, in *InHost) (*none, error) {
			return nil, s.setDraining(ctx, in.Name, true)
		})
	handle(s, route{pattern: "DELETE /v1/hosts/{host}/drain", id: "undrainHost", admin: true, summary: "Let a host take sandboxes again"},
		func(ctx context.Context, _ core.Key, in *InHost) (*none, error) {
			return nil, s.setDraining(ctx, in.Name, false)
		})
	handle(s, route{pattern: "DELETE /v1/hosts/{host}", id: "forgetHost", admin: true, summary: "Forget a host that is lost, and all that it had not uploaded"}, s.forgetHost)
}

func (s *server) findHost(ctx context.Context, name string) (core.Host, error) {
	if s.Fleet == nil {
		return core.Host{}, core.Errorf(core.CodeConflict, "this server is by itself; a fleet needs --database and --bucket")
	}
	if err := s.Fleet.Look(ctx); err != nil {
		return core.Host{}, err
	}
	for _, found := range s.Fleet.Hosts() {
		if found.Name == name {
			return found, nil
		}
	}
	return core.Host{}, core.Errorf(core.CodeNotFound, "there is no host %.80q; see them with: cubby host list", name)
}

func (s *server) setDraining(ctx context.Context, name string, draining bool) error {
	found, err := s.findHost(ctx, name)
	if err != nil {
		return err
	}
	takesOver := func(other core.Host) bool { return other.Name != name && other.Up() && !other.Draining }
	if draining && (!found.Up() || !slices.ContainsFunc(s.Fleet.Hosts(), takesOver)) {
		return core.Errorf(core.CodeConflict, "host %s can be drained only while it is up, and another is there to take over; see: cubby host list", name)
	}
	if err := s.Store.SetDraining(ctx, name, draining); err != nil {
		return err
	}
	return cmp.Or(s.Fleet.Look(ctx), s.Fleet.Notify(ctx, nil, fleet.HostsNotice, name))
}

func (s *server) forgetHost(ctx context.Context, _ core.Key, in *InHost) (*none, error) {
	_, err := s.findHost(ctx, in.Name)
	if err == nil {
		err = s.Store.ForgetHost(ctx, in.Name)
	}
	if errors.Is(err, store.ErrConflict) {
		return nil, core.Errorf(core.CodeConflict, "host %s is not lost; drain it, stop it, and wait for its lease to end", in.Name)
	}
	return nil, err
}

func (s *server) listHosts(ctx context.Context, key core.Key, _ *none) (*body[[]client.HostLoad], error) {
	own, err := s.describeLoad(ctx, key)
	if s.Fleet == nil || err != nil {
		return reply([]client.HostLoad{own}, err)
	}
	err = s.Fleet.Look(ctx)
	loads := askOthers[client.HostLoad](ctx, s.Fleet, loadCall, key)
	loads[s.HostName] = own
	hosts := slices.SortedFunc(slices.Values(s.Fleet.Hosts()), func(a, b core.Host) int { return cmp.Compare(a.Name, b.Name) })
	return reply(convertAll(hosts, func(h core.Host) client.HostLoad {
		load, answered := loads[h.Name]
		if !answered {
			load = client.HostLoad{Host: reportedHost(h.Name, h.HostReport), Status: "unreachable", Quota: own.Quota, Starts: []client.Start{}}
		}
		if h.Lost {
			load.Status = "lost"
		} else if answered && h.Draining {
			load.Status = "draining"
		}
		return load
	}), err)
}

func reportedHost(name string, report core.HostReport) client.Host {
	return client.Host{Name: name, Version: report.Version, Driver: report.Platform.Driver, Isolation: string(cmp.Or(report.Isolation, core.Emulated))}
}

// describeLoad tells of this host alone.
func (s *server) describeLoad(ctx context.Context, key core.Key) (load client.HostLoad, err error) {
	described, err := s.getHost(ctx, key, nil)
	// One that has no image yet must not keep the others from being listed.
	if s.Fleet != nil && core.CodeOf(err) == core.CodeNotReady {
		described, err = reply(reportedHost(s.HostName, core.HostReport{}), nil)
		described.Body.IsolationNote = "it has no image yet, with which to find out"
	}
	awake, hibernated, recordsErr := s.Store.HostedSandboxes(ctx, key.Tenant)
	tenant, tenantErr := s.Store.Tenant(ctx, key.Tenant)
	if err := errors.Join(err, recordsErr, tenantErr); err != nil {
		return load, err
	}
	load = client.HostLoad{Host: described.Body, Status: "up", Awake: len(awake), Hibernated: hibernated, Quota: client.Quota(tenant.Quota)}
	load.Starts = convertAll(s.Host.Sandboxes.Starts(key.Tenant), func(start supervisor.Start) client.Start {
		return client.Start{Time: start.Time, Occasion: string(start.Reason), MS: start.Elapsed.Milliseconds()}
	})
	for _, id := range awake {
		load.MemoryUsedMB += int(s.Host.Sandboxes.MemoryUsed(key.Tenant, id) >> 20)
	}
	if !key.Admin {
		return load, nil
	}
	left, promised, err := s.Ledger.Room()
	totals := s.Ledger.Totals()
	load.Capacity = &client.Capacity{
		Machines: totals.Machines, Pooled: s.Host.Pool.Ready(), Queued: totals.Queued, MemoryUsedMB: totals.Memory >> 20, MemoryPromisedMB: promised.Memory >> 20, MemoryLeftMB: left.Memory >> 20,
		DiskUsedMB: totals.Disk >> 20, DiskLeftMB: left.Disk >> 20,
	}
	if vault := s.Bucket; vault != nil && err == nil {
		var held store.Holdings
		held, err = s.Store.Holdings(ctx)
		load.Bucket = &client.BucketUse{Sandboxes: held.Sandboxes, Volumes: held.Volumes, Uploads: held.Uploads, SentBytes: vault.Sent.Load(), ReceivedBytes: vault.Received.Load()}
		if trouble := s.Host.Uploader.Trouble(); trouble != nil {
			load.Bucket.Trouble = trouble.Error()
		}
	}
	return load, err
}
