package fleet

import (
	"context"
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// fakeRecords is a database with one sandbox. Every other resource is on the host that has the resource's name.
type fakeRecords struct {
	sandbox core.Sandbox
	// uploaded lets the sandbox be released. waited is the timeout of the latest attempt.
	uploaded    bool
	waited      time.Duration
	volumeInUse bool
}

func onHost(name string) (string, error) {
	if name == "missing" {
		return "", store.ErrNotFound
	}
	return name, nil
}

func (f *fakeRecords) Locate(_ context.Context, id string) (core.Sandbox, error) {
	if id != f.sandbox.ID {
		return core.Sandbox{}, store.ErrNotFound
	}
	return f.sandbox, nil
}

func (f *fakeRecords) AssignSandbox(_ context.Context, _, host string) error {
	if f.sandbox.Host != "" {
		return store.ErrConflict
	}
	f.sandbox.Host = host
	return nil
}

func (f *fakeRecords) Release(_ context.Context, _, _ string, timeout time.Duration) bool {
	f.waited = timeout
	if f.uploaded {
		f.sandbox.Host = ""
	}
	return f.uploaded
}

func (f *fakeRecords) Holders(context.Context, string) ([]store.Holder, error) {
	if f.volumeInUse {
		return []store.Holder{{SandboxID: "sb-reader"}}, nil
	}
	return nil, nil
}

func (*fakeRecords) Profile(_ context.Context, _, name string) (core.Profile, error) {
	host, err := onHost(name)
	return core.Profile{Host: host, ProfileSettings: core.ProfileSettings{Exclusive: true}}, err
}

func (f *fakeRecords) ProfileByID(ctx context.Context, id string) (core.Profile, error) {
	return f.Profile(ctx, "", id)
}

func (f *fakeRecords) currentLogin(ctx context.Context, tenant, name string) (core.Profile, core.Login, error) {
	profile, err := f.Profile(ctx, tenant, name)
	return profile, core.Login{}, err
}

func (*fakeRecords) Volume(_ context.Context, _, name string) (core.Volume, error) {
	host, err := onHost(name)
	return core.Volume{Host: host}, err
}

func (f *fakeRecords) VolumeByID(ctx context.Context, id string) (core.Volume, error) {
	return f.Volume(ctx, "", id)
}

func (*fakeRecords) Snapshot(_ context.Context, _, name string) (core.Snapshot, error) {
	host, err := onHost(name)
	return core.Snapshot{Host: host}, err
}

func (*fakeRecords) SnapshotIncludingDeleted(context.Context, string) (core.Snapshot, error) {
	return core.Snapshot{}, store.ErrNotFound
}

func (*fakeRecords) SharedVolumeHost(context.Context, string) (string, error) {
	return "", store.ErrNotFound
}

func (*fakeRecords) RecordingHost(_ context.Context, _, id string) (string, error) { return onHost(id) }
func (*fakeRecords) LockHolder(context.Context, string) (string, error)            { return "small", nil }
func (*fakeRecords) HostName() string                                              { return "here" }
func (*fakeRecords) HostsWith(_ context.Context, _, _, _ string) []string          { return nil }

func (f *fakeRecords) all() Records {
	return Records{
		HostName: f.HostName, Sandbox: f.Locate, AssignSandbox: f.AssignSandbox, Snapshot: f.Snapshot,
		SnapshotIncludingDeleted: f.SnapshotIncludingDeleted, Profile: f.Profile, ProfileByID: f.ProfileByID,
		Volume: f.Volume, VolumeByID: f.VolumeByID, VolumeHolders: f.Holders, SharedVolumeHost: f.SharedVolumeHost,
		RecordingHost: f.RecordingHost, LockHolder: f.LockHolder,
	}
}

func hostWith(name string, leftMB int64) core.Host {
	report := core.HostReport{
		Ready: true, MemoryLeftMB: leftMB, Isolation: core.GVisor, Platform: core.Platform{Driver: "gvisor"},
	}
	return core.Host{Name: name, HostReport: report}
}

// newTestRouter routes for the given host, in a fleet that also has the hosts roomy, small, full and lost.
func newTestRouter(t *testing.T, here core.Host, records *fakeRecords) Router {
	member := newTestMember(t, here.Name, "k",
		here, hostWith("roomy", 9000), hostWith("small", 1000), hostWith("full", 0), core.Host{Name: "lost", Lost: true})
	needs := Needs{Records: records.all(), Templates: records, CurrentLogin: records.currentLogin}
	return Router{Member: member, Needs: needs, Sandboxes: records}
}

// outcomeOf is the host that Route has returned, or the code of its error.
func outcomeOf(host string, err error) string {
	if err != nil {
		return string(core.CodeOf(err))
	}
	return host
}

func TestRoutingToASandbox(t *testing.T) {
	withRoom, full, draining := hostWith("here", 2000), hostWith("here", 0), hostWith("here", 2000)
	draining.Draining = true
	asleepOn := func(host string) core.Sandbox { return core.Sandbox{Status: core.Hibernated, Host: host} }
	paused := core.Sandbox{Status: core.Hibernated, Host: "here", RecoverTo: core.Paused}
	pinned := core.Sandbox{Status: core.Hibernated, Binding: core.Binding{ProfileID: "small"}}
	otherDriver := func(host string) core.Sandbox {
		return core.Sandbox{Status: core.Hibernated, Host: host, Driver: "qemu"}
	}

	for name, test := range map[string]struct {
		here        core.Host
		sandbox     core.Sandbox
		notUploaded bool
		request     Sandbox
		// want is the outcome, owner the sandbox's host afterwards, and waited the timeout for its upload.
		want, owner string
		waited      time.Duration
	}{
		"a running sandbox stays":              {here: full, sandbox: core.Sandbox{Status: core.Running, Host: "here"}, request: Sandbox{Access: Wakes, WantedHost: "roomy"}, owner: "here"},
		"only its own host moves a sandbox":    {here: withRoom, sandbox: asleepOn("full"), request: Sandbox{Access: Wakes}, want: "full", owner: "full"},
		"another tenant learns nothing":        {here: withRoom, sandbox: asleepOn("full"), request: Sandbox{Access: Wakes, Tenant: "other"}, owner: "full"},
		"a wake stays where there is room":     {here: withRoom, sandbox: asleepOn("here"), request: Sandbox{Access: Wakes}, owner: "here"},
		"a wake leaves a full host":            {here: full, sandbox: asleepOn("here"), request: Sandbox{Access: Wakes}, want: "roomy", owner: "roomy", waited: optionalMoveTimeout},
		"a wake stays if the upload is slow":   {here: full, sandbox: asleepOn("here"), notUploaded: true, request: Sandbox{Access: Wakes}, owner: "here", waited: optionalMoveTimeout},
		"a wake leaves a draining host":        {here: draining, sandbox: asleepOn("here"), request: Sandbox{Access: Wakes}, want: "roomy", owner: "roomy", waited: requiredMoveTimeout},
		"a wake goes to the wanted host":       {here: withRoom, sandbox: asleepOn("here"), request: Sandbox{Access: Wakes, WantedHost: "full"}, want: "full", owner: "full", waited: requiredMoveTimeout},
		"the wanted host needs the upload":     {here: withRoom, sandbox: asleepOn("here"), notUploaded: true, request: Sandbox{Access: Wakes, WantedHost: "full"}, want: "not_ready", owner: "here", waited: requiredMoveTimeout},
		"the wanted host is lost":              {here: withRoom, sandbox: asleepOn("here"), request: Sandbox{Access: Wakes, WantedHost: "lost"}, want: "not_ready", owner: "here"},
		"the wanted host does not exist":       {here: withRoom, sandbox: asleepOn("here"), request: Sandbox{Access: Wakes, WantedHost: "typo"}, want: string(core.CodeInvalid), owner: "here"},
		"no wake, no move":                     {here: full, sandbox: asleepOn("here"), request: Sandbox{Access: NoWake}, owner: "here"},
		"a command does not move a paused one": {here: full, sandbox: paused, request: Sandbox{Access: Wakes}, owner: "here"},
		"a resume moves a paused one":          {here: full, sandbox: paused, request: Sandbox{Access: Resumes}, want: "roomy", owner: "roomy", waited: optionalMoveTimeout},
		"a resume does not move another":       {here: full, sandbox: asleepOn("here"), request: Sandbox{Access: Resumes}, owner: "here"},
		"a fork moves a paused one":            {here: full, sandbox: paused, request: Sandbox{Access: SavedState}, want: "roomy", owner: "roomy", waited: optionalMoveTimeout},
		"reading a record assigns no host":     {here: withRoom, sandbox: asleepOn(""), request: Sandbox{Access: RecordOnly}},
		"an orphan gets a host":                {here: withRoom, sandbox: asleepOn(""), request: Sandbox{Access: NoWake}, want: "roomy", owner: "roomy"},
		"an orphan is left for its recovery":   {here: withRoom, sandbox: core.Sandbox{Status: core.Hibernated, RecoverTo: core.Running}, request: Sandbox{Access: NoWake}},
		"a pinned profile decides":             {here: withRoom, sandbox: pinned, request: Sandbox{Access: Wakes}, want: "small", owner: "small"},
		"a pinned profile refuses a host":      {here: withRoom, sandbox: pinned, request: Sandbox{Access: Wakes, WantedHost: "roomy"}, want: "conflict"},
		"no host can wake an orphan":           {here: withRoom, sandbox: otherDriver(""), request: Sandbox{Access: Wakes}, want: "isolation_unavailable"},
		"such an orphan can still be deleted":  {here: withRoom, sandbox: otherDriver(""), request: Sandbox{Access: NoWake}},
		"its own host tries when none fits":    {here: withRoom, sandbox: otherDriver("here"), request: Sandbox{Access: Wakes}, owner: "here"},
	} {
		t.Run(name, func(t *testing.T) {
			records := &fakeRecords{sandbox: test.sandbox, uploaded: !test.notUploaded}
			records.sandbox.ID, records.sandbox.Tenant, test.request.ID = "sb", "acme", "sb"
			got := outcomeOf(newTestRouter(t, test.here, records).Route(t.Context(), test.request))
			if got != test.want || records.sandbox.Host != test.owner || records.waited != test.waited {
				t.Errorf("got %q, with owner %q after a wait of %v; want %q, %q and %v",
					got, records.sandbox.Host, records.waited, test.want, test.owner, test.waited)
			}
		})
	}
}

func TestRoutingToOtherTargets(t *testing.T) {
	workOn := func(host string) Work {
		return Work{Find: func(context.Context) (string, error) { return host, nil }, Otherwise: NewSandbox{}}
	}
	for name, test := range map[string]struct {
		target                 Target
		forwarded, volumeInUse bool
		want                   string
	}{
		"any host":                          {target: AnyHost{}},
		"a missing sandbox":                 {target: Sandbox{ID: "missing", Access: Wakes}},
		"a profile":                         {target: Profile{Name: "small"}, want: "small"},
		"a profile, forwarded":              {target: Profile{Name: "small"}, forwarded: true, want: "small"},
		"a profile that is here":            {target: Profile{Name: "here"}},
		"a volume":                          {target: Volume{Name: "small"}, want: "small"},
		"a lost host's volume":              {target: Volume{Name: "lost"}},
		"a lost host's recording":           {target: Recording{ID: "lost"}, want: "lost"},
		"deleting a lost host's recording":  {target: Recording{ID: "lost", Deleting: true}},
		"an interactive login":              {target: InteractiveLogin{ID: "il-a"}, want: "small"},
		"another lock":                      {target: InteractiveLogin{ID: "collection"}},
		"a repeated create":                 {target: workOn("small"), want: "small"},
		"a create that was begun here":      {target: workOn("here")},
		"a create that a lost host began":   {target: workOn("lost"), want: "roomy"},
		"work, forwarded":                   {target: workOn("small"), forwarded: true},
		"a create":                          {target: NewSandbox{}, want: "roomy"},
		"a create, forwarded":               {target: NewSandbox{}, forwarded: true},
		"a create on a wanted host":         {target: NewSandbox{WantedHost: "full"}, want: "full"},
		"a create beside its snapshot":      {target: NewSandbox{Snapshot: "small"}, want: "small"},
		"a create from a missing snapshot":  {target: NewSandbox{Snapshot: "missing"}},
		"a create of a pinned profile":      {target: NewSandbox{Profile: "full"}, want: "full"},
		"a create beside its volume":        {target: NewSandbox{Volumes: []string{"small"}}, want: "small"},
		"a free volume leaves a full host":  {target: NewSandbox{Volumes: []string{"full"}}, want: "roomy"},
		"a volume in use keeps its readers": {target: NewSandbox{Volumes: []string{"full"}}, volumeInUse: true, want: "full"},
		"isolation that no host has":        {target: NewSandbox{Isolation: core.KVM}, want: "isolation_unavailable"},
		"isolation that does not exist":     {target: NewSandbox{Isolation: "typo"}},
	} {
		ctx := t.Context()
		if test.forwarded {
			ctx = context.WithValue(ctx, hopsKey{}, 1)
		}
		router := newTestRouter(t, hostWith("here", 2000), &fakeRecords{volumeInUse: test.volumeInUse})
		if got := outcomeOf(router.Route(ctx, test.target)); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestABurstOfCreatesSpreadsOverHosts(t *testing.T) {
	member := newTestMember(t, "a", "k", hostWith("a", 4000), hostWith("b", 4000))
	counts := map[string]int{}
	for range 6 {
		host, err := member.Place(t.Context(), Need{})
		check(t, err)
		counts[host]++
	}
	if counts["a"] != 3 || counts["b"] != 3 {
		t.Errorf("the hosts got %v", counts)
	}
}
