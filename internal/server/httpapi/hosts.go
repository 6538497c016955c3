package httpapi

import (
	"cmp"
	"context"
	"fmt"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/host/supervisor"
)

// InHost is the part of a request that names a host.
type InHost struct {
	Name string `path:"host"`
}

func (s *server) addHostRoutes() {
	loadCall.Handle(s.Fleet, s.loadForFleet)
	handle(s, route{
		pattern: "GET /v1/hosts", id: "listHosts", resource: anyHost,
		summary: "List hosts, with the tenant's load on each and its latest starts",
	}, s.listHosts)
	handle(s, route{
		pattern: "PUT /v1/hosts/{host}/drain", id: "drainHost", resource: anyHost, admin: true,
		summary: "Begin to move all off one of a fleet's hosts",
	}, func(ctx context.Context, _ core.Key, in *InHost) (*none, error) {
		return nil, s.Fleet.SetDraining(ctx, in.Name, true)
	})
	handle(s, route{
		pattern: "DELETE /v1/hosts/{host}/drain", id: "undrainHost", resource: anyHost, admin: true,
		summary: "Let a host take sandboxes again",
	}, func(ctx context.Context, _ core.Key, in *InHost) (*none, error) {
		return nil, s.Fleet.SetDraining(ctx, in.Name, false)
	})
	handle(s, route{
		pattern: "DELETE /v1/hosts/{host}", id: "forgetHost", resource: anyHost, admin: true,
		summary: "Forget a host that is lost, and all that it had not uploaded",
	}, s.forgetHost)
}

func (s *server) forgetHost(ctx context.Context, _ core.Key, in *InHost) (*none, error) {
	return nil, s.Fleet.ForgetHost(ctx, in.Name)
}

func (s *server) listHosts(ctx context.Context, key core.Key, _ *none) (*body[[]client.HostLoad], error) {
	hosts, err := s.Fleet.ListHosts(ctx)
	if err != nil {
		return nil, err
	}
	if len(hosts) == 0 {
		return s.listOnlyThisHost(ctx, key)
	}
	own, err := s.loadForFleet(ctx, key)
	if err != nil {
		return nil, err
	}
	loads := loadCall.AskOthers(ctx, s.Fleet, key)
	loads[s.HostName] = own
	return reply(convertAll(hosts, func(record core.Host) client.HostLoad {
		load, answered := loads[record.Name]
		if !answered {
			reported := reportedHost(record.Name, record.HostReport)
			load = client.HostLoad{Host: reported, Status: "unreachable", Quota: own.Quota, Starts: []client.Start{}}
		}
		if record.Lost {
			load.Status = "lost"
		} else if answered && record.Draining {
			load.Status = "draining"
		}
		return load
	}), nil)
}

func (s *server) listOnlyThisHost(ctx context.Context, key core.Key) (*body[[]client.HostLoad], error) {
	described, err := s.getHost(ctx, key, nil)
	if err != nil {
		return nil, err
	}
	load, err := s.measureLoad(ctx, key, described.Body)
	return reply([]client.HostLoad{load}, err)
}

func reportedHost(name string, report core.HostReport) client.Host {
	return client.Host{Name: name, Version: report.Version, Driver: report.Platform.Driver, Isolation: string(cmp.Or(report.Isolation, core.Emulated))}
}

// loadForFleet returns this host's line in a fleet's list. A host that has no image yet must not fail the whole list.
func (s *server) loadForFleet(ctx context.Context, key core.Key) (client.HostLoad, error) {
	described, err := s.getHost(ctx, key, nil)
	if core.CodeOf(err) == core.CodeNotReady {
		unprobed := reportedHost(s.HostName, core.HostReport{})
		unprobed.IsolationNote = "it has no image yet, with which to find out"
		return s.measureLoad(ctx, key, unprobed)
	}
	if err != nil {
		return client.HostLoad{}, err
	}
	return s.measureLoad(ctx, key, described.Body)
}

// measureLoad returns the tenant's load on this host. An admin also gets the host's capacity and its use of the bucket.
func (s *server) measureLoad(ctx context.Context, key core.Key, described client.Host) (client.HostLoad, error) {
	awake, hibernated, err := s.Store.HostedSandboxes(ctx, key.Tenant)
	if err != nil {
		return client.HostLoad{}, err
	}
	tenant, err := s.Store.Tenant(ctx, key.Tenant)
	if err != nil {
		return client.HostLoad{}, err
	}
	load := client.HostLoad{
		Host: described, Status: "up", Awake: len(awake), Hibernated: hibernated, Quota: client.Quota(tenant.Quota),
	}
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
	if err != nil {
		return client.HostLoad{}, fmt.Errorf("measure the host's room: %w", err)
	}
	totals := s.Ledger.Totals()
	load.Capacity = &client.Capacity{
		Machines: totals.Machines, Pooled: s.Host.Pool.Ready(), Queued: totals.Queued,
		MemoryUsedMB: totals.Memory >> 20, MemoryPromisedMB: promised.Memory >> 20, MemoryLeftMB: left.Memory >> 20,
		DiskUsedMB: totals.Disk >> 20, DiskLeftMB: left.Disk >> 20,
	}
	load.Bucket, err = s.BucketUse(ctx)
	return load, err
}
