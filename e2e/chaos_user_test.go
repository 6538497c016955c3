package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
)

const maxUsersSandboxes, maxUsersSnapshots = 2, 2

var errScript = errors.New("the script ended")

// user is a tenant that keeps marks in its sandboxes, and remembers all that it has been told.
type user struct {
	*chaos
	c                    *client.Client
	random               *rand.Rand
	sandboxes, snapshots []*expectedMarks
	deleted              map[string]bool
	busyWith             atomic.Value
}

func newUser(c *chaos, name string, stream uint64) *user {
	u := &user{chaos: c, random: rand.New(rand.NewPCG(*chaosSeed, stream)), deleted: map[string]bool{}}
	u.c, _ = c.s.tenant(c.t, name)
	return u
}

// recordOutcome counts a call's outcome. Under faults a call may fail, but it must return, and say why it failed.
func (c *chaos) recordOutcome(what string, err error) {
	code := client.ErrorCode(err)
	switch {
	case err == nil:
		c.successes.Add(1)
		return
	case errors.Is(err, context.DeadlineExceeded):
		c.t.Errorf("%s hung: %v", what, err)
	case errors.Is(err, errScript) || code == client.CodeInternal:
		c.t.Logf("%s %s: %v", time.Now().Format(time.StampMilli), what, err)
	}
	if err, ok := errors.AsType[*client.Error](err); ok {
		if _, reference, found := strings.Cut(err.Message, " under error-"); found {
			c.t.Log(regexp.MustCompile(".*" + regexp.QuoteMeta(reference) + ".*").FindString(c.s.Log()))
		}
	}
	if errors.Is(err, errScript) {
		code = "the script failed"
	}
	c.count("refused: " + cmp.Or(code, "no answer"))
	time.Sleep(200 * time.Millisecond)
}

func (u *user) step() {
	ctx, cancel := withLongDeadline(u.t)
	defer cancel()
	if len(u.sandboxes) == 0 {
		u.recordOutcome("a create", u.create(ctx, nil))
		return
	}
	calls := []func(context.Context, *expectedMarks) error{
		u.write, u.write, u.write, u.write, u.read, u.read, u.hibernate, u.hibernate, u.hibernate, u.snapshot, u.fork, u.restore, u.create, u.sweep, u.tryOtherTenants,
	}
	m, choice := u.sandboxes[u.random.IntN(len(u.sandboxes))], u.random.IntN(len(calls))
	u.busyWith.Store(m.id)
	err := calls[choice](ctx, m)
	trimErr := u.trim(ctx)
	u.recordOutcome(fmt.Sprint("call ", choice, " on ", m.id), cmp.Or(err, trimErr))
	if client.ErrorCode(err) == client.CodeConflict {
		_ = u.c.Resume(ctx, m.id) // a racing call may have paused it
	}
}

// read checks a sandbox's marks, and fails the test if the sandbox has been lost.
func (u *user) read(ctx context.Context, m *expectedMarks) error {
	err := u.visit(ctx, m, 0)
	if code := client.ErrorCode(err); code == client.CodeNotFound || code == client.CodeSandboxEnded {
		u.t.Errorf("%s is lost: %v", m.id, err)
	}
	return err
}

func (u *user) write(ctx context.Context, m *expectedMarks) error {
	if err := u.read(ctx, m); err != nil {
		return err
	}
	return u.visit(ctx, m, u.marks.Add(1))
}

func (u *user) hibernate(ctx context.Context, m *expectedMarks) error {
	asked := time.Now()
	if _, err := u.c.Hibernate(ctx, m.id, client.HibernateRequest{}); err != nil {
		return err
	}
	events, err := u.c.ListEvents(ctx, m.id)
	if err == nil && !reportedSince(events, m.seenAt, "crashed", "recovered") {
		m.saved, m.savedAt = m.seen, asked
		u.count("saved: by hibernation")
	}
	return err
}

// recordCopy remembers a copy of a sandbox. If recordCopy fails, a later sweep deletes the copy.
func (u *user) recordCopy(ctx context.Context, of *expectedMarks, id string, asked time.Time, among *[]*expectedMarks) error {
	u.owners.Store(id, u)
	events, err := u.c.ListEvents(ctx, of.id)
	if err != nil {
		return err
	}
	*among = append(*among, of.copyAs(id, events, asked))
	u.count("saved: by a snapshot or a fork")
	return nil
}

func (u *user) snapshot(ctx context.Context, m *expectedMarks) error {
	asked := time.Now()
	taken, err := u.c.CreateSnapshot(ctx, m.id, client.SnapshotRequest{})
	if err != nil {
		return err
	}
	return u.recordCopy(ctx, m, taken.ID, asked, &u.snapshots)
}

func (u *user) autosave() int { return []int{3, hourly, hourly}[u.random.IntN(3)] }

func (u *user) fork(ctx context.Context, m *expectedMarks) error {
	asked := time.Now()
	fork, err := u.c.Fork(ctx, m.id, client.ForkRequest{Persistent: true, AutosaveSeconds: u.autosave()})
	if err != nil {
		return err
	}
	return u.recordCopy(ctx, m, fork.Sandbox.ID, asked, &u.sandboxes)
}

func (u *user) restore(ctx context.Context, _ *expectedMarks) error {
	if len(u.snapshots) == 0 {
		return nil
	}
	from := u.snapshots[u.random.IntN(len(u.snapshots))]
	return u.start(ctx, from, client.CreateRequest{FromSnapshot: from.id})
}

func (u *user) create(ctx context.Context, _ *expectedMarks) error {
	return u.createBlank(ctx, u.random.IntN(2) == 0)
}

// setUp gives the user a sandbox with a mark, and a snapshot of that sandbox, before the first fault.
func (u *user) setUp(browser bool) {
	ctx, cancel := withLongDeadline(u.t)
	defer cancel()
	check(u.t, u.createBlank(ctx, browser))
	check(u.t, u.write(ctx, u.sandboxes[0]))
	check(u.t, u.snapshot(ctx, u.sandboxes[0]))
}

// createBlank makes a browser, or a plain sandbox with a volume.
func (u *user) createBlank(ctx context.Context, browser bool) error {
	blank := &expectedMarks{browser: browser, seen: map[string]int64{}}
	if browser {
		return u.start(ctx, blank, client.CreateRequest{Network: allowing(u.page)})
	}
	name := fmt.Sprint("volume-", u.marks.Add(1))
	if _, err := u.c.CreateVolume(ctx, client.VolumeRequest{Name: name, SizeMB: 16}); err != nil {
		return err
	}
	return u.start(ctx, blank, withVolume(client.CreateRequest{Template: "base", Network: allowing()}, client.VolumeMount{Name: name, MountPath: onVolume}))
}

func (u *user) start(ctx context.Context, from *expectedMarks, request client.CreateRequest) error {
	asked := time.Now()
	request.Persistent, request.AutosaveSeconds = true, u.autosave()
	made, err := u.c.CreateSandbox(ctx, request)
	if client.ErrorCode(err) == client.CodeSnapshotNotFound {
		u.t.Errorf("%s is lost: %v", from.id, err)
	}
	if err != nil {
		return err
	}
	u.owners.Store(made.ID, u)
	u.count("started: " + made.BootMode)
	u.sandboxes = append(u.sandboxes, from.copyAs(made.ID, nil, asked))
	return nil
}

// trim deletes the oldest sandbox or snapshot when the user has too many. After a failed delete the item may
// still exist, so a sweep handles it.
func (u *user) trim(ctx context.Context) error {
	if all := u.sandboxes; len(all) > maxUsersSandboxes {
		u.sandboxes = all[1:]
		return u.delete(ctx, all[0].id, u.c.DeleteSandbox)
	}
	if all := u.snapshots; len(all) > maxUsersSnapshots {
		u.snapshots = all[1:]
		return u.delete(ctx, all[0].id, u.c.DeleteSnapshot)
	}
	return nil
}

func (u *user) delete(ctx context.Context, id string, call func(context.Context, string) error) error {
	err := call(ctx, id)
	u.deleted[id] = err == nil
	return err
}

// sweep checks the user's listings, and deletes each item that the user does not track or use.
func (u *user) sweep(ctx context.Context, _ *expectedMarks) error {
	sandboxes, sandboxErr := u.c.ListSandboxes(ctx)
	snapshots, snapshotErr := u.c.ListSnapshots(ctx, client.SnapshotFilter{})
	volumes, volumeErr := u.c.ListVolumes(ctx)
	if err := cmp.Or(sandboxErr, snapshotErr, volumeErr); err != nil {
		return err
	}
	extra := map[string]func(context.Context, string) error{}
	for _, listed := range sandboxes {
		extra[listed.ID] = u.c.DeleteSandbox
	}
	for _, listed := range snapshots {
		if listed.Kind == "manual" {
			extra[listed.ID] = u.c.DeleteSnapshot
		}
	}
	for _, listed := range volumes {
		if len(listed.AttachedTo) == 0 {
			extra[listed.Name] = u.c.DeleteVolume
		}
	}
	for _, kept := range slices.Concat(u.sandboxes, u.snapshots) {
		wantEqual(u.t, kept.id+" is listed", extra[kept.id] != nil, true)
		delete(extra, kept.id)
	}
	u.count("check: a user's lists")
	var err error
	for id, call := range extra {
		if owner, known := u.owners.Load(id); u.deleted[id] || (known && owner != u) {
			u.t.Errorf("%s is listed, though it was deleted (%t) or is another's", id, u.deleted[id])
		}
		deleteErr := u.delete(ctx, id, call)
		err = cmp.Or(err, deleteErr)
	}
	return err
}

// tryOtherTenants asks for the sandboxes that the other tenants are working on.
func (u *user) tryOtherTenants(ctx context.Context, _ *expectedMarks) error {
	for _, other := range u.users {
		if id, _ := other.busyWith.Load().(string); other != u && id != "" {
			for _, err := range []error{errorOf(u.c.GetSandbox(ctx, id)), errorOf(u.c.Exec(ctx, id, client.ExecRequest{Cmd: "true"})), errorOf(u.c.ListEvents(ctx, id))} {
				wantEqual(u.t, "another tenant's "+id+" answers", err == nil, false)
			}
			u.count("check: another tenant's sandbox")
		}
	}
	return nil
}

// verifyAndDeleteAll runs when the faults are over. Every sandbox and snapshot must work and hold its marks,
// and is then deleted.
func (u *user) verifyAndDeleteAll() {
	retryUntilSuccess := func(what string, call func(ctx context.Context) error) {
		var err error
		defer func() { wantEqual(u.t, what, err, nil) }()
		fixture.Eventually(u.t, what, func() bool { err = call(u.t.Context()); return err == nil || u.t.Failed() })
	}
	for _, from := range u.snapshots {
		check(u.t, u.c.VerifySnapshot(u.t.Context(), from.id))
		check(u.t, u.start(u.t.Context(), from, client.CreateRequest{FromSnapshot: from.id}))
	}
	for _, m := range u.sandboxes {
		_ = u.c.Resume(u.t.Context(), m.id) // few are paused
		retryUntilSuccess(m.id+" works", func(ctx context.Context) error { return u.write(ctx, m) })
	}
	u.sandboxes, u.snapshots = nil, nil
	// The second sweep finds the volumes detached, and the third checks that everything has stayed deleted.
	for range 3 {
		retryUntilSuccess("all is deleted", func(ctx context.Context) error { return u.sweep(ctx, nil) })
	}
	u.c.CloseIdleConnections()
}
