package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/host/capacity"
	"cubby/internal/host/pool"
	"cubby/internal/host/supervisor"
	"cubby/internal/host/template"
	"cubby/internal/machine"
	"cubby/internal/server/hostsetup"
	"cubby/internal/storage/store"
	"cubby/internal/sys/disk"
	"cubby/internal/sys/version"
)

// InHost is the part of a request that names a host.
type InHost struct {
	Name string `path:"host"`
}

// hostHandlers describes and drains hosts.
type hostHandlers struct {
	fleet     Fleet
	hostName  string
	store     *store.Store
	sandboxes *supervisor.Registry
	ledger    *capacity.Ledger
	pool      *pool.Pool
	bucketUse func(context.Context) (*client.BucketUse, error)
	templates *template.Catalog
	dataDir   string
}

func (h hostHandlers) addRoutes(api *routeTable) {
	loadCall.Handle(h.fleet, h.loadForFleet)
	handle(api, route{
		pattern: "GET /v1/host", id: "getHost", resource: anyHost,
		summary: "Describe the host and its isolation",
	}, h.getHost)
	handle(api, route{
		pattern: "GET /v1/hosts", id: "listHosts", resource: anyHost,
		summary: "List hosts, with the tenant's load on each and its latest starts",
	}, h.listHosts)
	handle(api, route{
		pattern: "PUT /v1/hosts/{host}/drain", id: "drainHost", resource: anyHost, admin: true,
		summary: "Begin to move all off one of a fleet's hosts",
	}, func(ctx context.Context, _ core.Key, in *InHost) (*none, error) {
		return nil, h.fleet.SetDraining(ctx, in.Name, true)
	})
	handle(api, route{
		pattern: "DELETE /v1/hosts/{host}/drain", id: "undrainHost", resource: anyHost, admin: true,
		summary: "Let a host take sandboxes again",
	}, func(ctx context.Context, _ core.Key, in *InHost) (*none, error) {
		return nil, h.fleet.SetDraining(ctx, in.Name, false)
	})
	handle(api, route{
		pattern: "DELETE /v1/hosts/{host}", id: "forgetHost", resource: anyHost, admin: true,
		summary: "Forget a host that is lost, and all that it had not uploaded",
	}, h.forgetHost)
}

func (h hostHandlers) forgetHost(ctx context.Context, _ core.Key, in *InHost) (*none, error) {
	return nil, h.fleet.ForgetHost(ctx, in.Name)
}

func (h hostHandlers) listHosts(ctx context.Context, key core.Key, _ *none) (*body[[]client.HostLoad], error) {
	hosts, err := h.fleet.ListHosts(ctx)
	if err != nil {
		return nil, err
	}
	if len(hosts) == 0 {
		return h.listOnlyThisHost(ctx, key)
	}
	own, err := h.loadForFleet(ctx, key)
	if err != nil {
		return nil, err
	}
	loads := loadCall.AskOthers(ctx, h.fleet, key)
	loads[h.hostName] = own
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

func (h hostHandlers) listOnlyThisHost(ctx context.Context, key core.Key) (*body[[]client.HostLoad], error) {
	described, err := h.getHost(ctx, key, nil)
	if err != nil {
		return nil, err
	}
	load, err := h.measureLoad(ctx, key, described.Body)
	return reply([]client.HostLoad{load}, err)
}

func reportedHost(name string, report core.HostReport) client.Host {
	return client.Host{
		Name: name, Version: report.Version, Driver: report.Platform.Driver,
		Isolation: string(cmp.Or(report.Isolation, core.Emulated)),
	}
}

// loadForFleet returns this host's line in a fleet's list. A host that has no image yet must not fail the whole list.
func (h hostHandlers) loadForFleet(ctx context.Context, key core.Key) (client.HostLoad, error) {
	described, err := h.getHost(ctx, key, nil)
	if core.CodeOf(err) == core.CodeNotReady {
		unprobed := reportedHost(h.hostName, core.HostReport{})
		unprobed.IsolationNote = "it has no image yet, with which to find out"
		return h.measureLoad(ctx, key, unprobed)
	}
	if err != nil {
		return client.HostLoad{}, err
	}
	return h.measureLoad(ctx, key, described.Body)
}

// measureLoad returns the tenant's load on this host. An admin also gets the host's capacity and its use of the bucket.
func (h hostHandlers) measureLoad(ctx context.Context, key core.Key, described client.Host) (client.HostLoad, error) {
	awake, hibernated, err := h.store.Sandboxes.Hosted(ctx, key.Tenant)
	if err != nil {
		return client.HostLoad{}, err
	}
	tenant, err := h.store.Tenants.Get(ctx, key.Tenant)
	if err != nil {
		return client.HostLoad{}, err
	}
	load := client.HostLoad{
		Host: described, Status: "up", Awake: len(awake), Hibernated: hibernated, Quota: client.Quota(tenant.Quota),
	}
	load.Starts = convertAll(h.sandboxes.Starts(key.Tenant), func(start supervisor.Start) client.Start {
		return client.Start{Time: start.Time, Occasion: string(start.Reason), MS: start.Elapsed.Milliseconds()}
	})
	for _, id := range awake {
		load.MemoryUsedMB += int(h.sandboxes.MemoryUsed(key.Tenant, id) >> 20)
	}
	if !key.Admin {
		return load, nil
	}
	left, promised, err := h.ledger.Room()
	if err != nil {
		return client.HostLoad{}, fmt.Errorf("measure the host's room: %w", err)
	}
	totals := h.ledger.Totals()
	load.Capacity = &client.Capacity{
		Machines: totals.Machines, Pooled: h.pool.Ready(), Queued: totals.Queued,
		MemoryUsedMB: totals.Memory >> 20, MemoryPromisedMB: promised.Memory >> 20, MemoryLeftMB: left.Memory >> 20,
		DiskUsedMB: totals.Disk >> 20, DiskLeftMB: left.Disk >> 20,
	}
	load.Bucket, err = h.bucketUse(ctx)
	return load, err
}

func (h hostHandlers) getHost(ctx context.Context, key core.Key, _ *none) (*body[client.Host], error) {
	info, err := h.templates.DriverInfo(ctx)
	if err != nil {
		return nil, err
	}
	shown := client.Host{
		Name: h.hostName, Version: version.String(), Kernel: machine.HostKernel(),
		Driver: info.Driver, Isolation: string(info.Isolation), IsolationNote: info.Note,
		Capabilities: client.Capabilities(info.Capabilities),
	}
	if !key.Admin {
		return reply(shown, nil)
	}
	setup := hostsetup.Read(os.DirFS("/"))
	setup.VMM, setup.WhyNotFirecracker, shown.Setup = info.VMM, info.WhyNotPreferred, &setup
	place, err := disk.Describe(h.dataDir)
	shown.Storage = &client.Storage{
		DataDir: h.dataDir, FileSystem: place.FileSystem, Durable: place.Durable, FreeMB: place.Free >> 20,
	}
	return reply(shown, err)
}
