package e2e

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
)

func (b box) awaitStatus(status string) {
	b.t.Helper()
	fixture.Eventually(b.t, "it is "+status, func() bool { return b.get().Status == status })
}

func TestHibernationAndPause(t *testing.T) {
	for name, test := range map[string]func(*testing.T){
		"an unused sandbox hibernates, and concurrent uses are one wake": testIdleHibernation,
		"a hibernated or paused sandbox does not expire":                 testHibernatedAndPausedDoNotExpire,
		"a command outlasts a pause and a hibernation":                   testCommandsSurviveHibernation,
		"a sandbox that keeps crashing waits until it is used":           testCrashLoop,
		"a stream of calls puts off neither autosave nor the lifetime":   testBusySandbox,
		"a task is not rewound":                                          testTaskIsNotRewound,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func testIdleHibernation(t *testing.T) {
	b := create(t, shared.Client, client.CreateRequest{
		Template: "base", HibernateAfterSeconds: 2, TTLSeconds: 77, Network: allowing(shop.URL()), Metadata: map[string]string{"a": "b"},
	})
	b.awaitStatus("hibernated")
	wakes := len(b.events("woken"))
	must(b.c.ChangeLifecycle(t.Context(), b.ID, client.LifecycleChange{HibernateAfterSeconds: new(60)}))(t)
	must(b.c.ListEgress(t.Context(), b.ID))(t)
	wantEqual(t, "after calls that are not activity", b.get().Status, "hibernated")
	shared.requireGone(t, b.ID)
	var uses sync.WaitGroup
	for i := range 8 {
		uses.Go(func() {
			if err := b.write(fmt.Sprint(i), "x"); err != nil {
				t.Error(err)
			}
		})
	}
	uses.Wait()
	wantEqual(t, "files", b.sh("ls | wc -l"), "8")
	wantEqual(t, "wakes", len(b.events("woken")), wakes+1)
	woken := b.get()
	wantEqual(t, "its settings", fmt.Sprint(woken.TTLSeconds, woken.HibernateAfterSeconds, woken.Metadata), "77 60 map[a:b]")
	wantEqual(t, "its policy", b.statusFrom(shop.URL()+"/login")+b.statusFrom(shop.CollectorURL()), "200000")
}

func testHibernatedAndPausedDoNotExpire(t *testing.T) {
	ctx := t.Context()
	hibernated, paused := newBase(t), newBase(t)
	hibernated.hibernate()
	check(t, paused.c.Pause(ctx, paused.ID))
	for _, b := range []box{hibernated, paused} {
		must(b.c.ChangeLifecycle(ctx, b.ID, client.LifecycleChange{TTLSeconds: new(1)}))(t)
	}
	time.Sleep(3 * time.Second)
	wantEqual(t, "past their TTL", hibernated.get().Status+" "+paused.get().Status, "hibernated paused")
	for cause, err := range map[string]error{
		"is hibernated, and only a running one can be paused": hibernated.c.Pause(ctx, hibernated.ID),
		"is hibernated, and only a paused one can be resumed": hibernated.c.Resume(ctx, hibernated.ID),
		"is paused, and only a running one":                   paused.c.Pause(ctx, paused.ID),
		"is paused; resume it":                                paused.write("file", "x"),
		"resume it first":                                     errorOf(paused.c.Wake(ctx, paused.ID)),
	} {
		wantError(t, err, 409, client.CodeConflict, cause)
	}
	wantEqual(t, "a fork of a paused one", paused.fork(client.ForkRequest{TTLSeconds: 300}).sh("echo runs"), "runs")
	check(t, paused.c.Resume(ctx, paused.ID))
	must(hibernated.c.Wake(ctx, hibernated.ID))(t)
	wantEqual(t, "once they run again", hibernated.awaitEnd().Type+" "+paused.awaitEnd().Type, "expired expired")
}

func testCommandsSurviveHibernation(t *testing.T) {
	ctx, b := t.Context(), newBase(t)
	run := func(cmd string) <-chan error {
		result := make(chan error, 1)
		go func() {
			result <- errorOf(b.c.ExecStream(ctx, b.ID, client.ExecRequest{Cmd: cmd}, io.Discard, io.Discard))
		}()
		return result
	}
	first := run("touch first; until [ -e go ]; do sleep 0.1; done")
	b.sh("until [ -e first ]; do sleep 0.1; done")
	check(t, b.c.Pause(ctx, b.ID))
	check(t, b.c.Resume(ctx, b.ID))
	wantError(t, b.c.Resume(ctx, b.ID), 409, client.CodeConflict, "is running")
	b.sh("mv first go")
	check(t, <-first)

	second := run("touch second; echo before; until [ -e again ]; do sleep 0.1; done; echo after")
	b.sh("until [ -e second ]; do sleep 0.1; done")
	b.hibernate()
	b.hibernate()
	wantError(t, <-second, 0, client.CodeConflict, "hibernated during this call")
	b.sh("touch again")
	commands := must(b.c.ListCommands(ctx, b.ID))(t)
	cut := commands[slices.IndexFunc(commands, func(command client.Command) bool { return strings.HasPrefix(command.Cmd, "touch second") })]
	var output strings.Builder
	must(b.c.FollowOutput(ctx, b.ID, cut.ID, client.OutputOptions{Stdout: &output}))(t)
	wantEqual(t, "its output", output.String(), "before\nafter\n")
}

func testCrashLoop(t *testing.T) {
	b := create(t, shared.Client, autosaving)
	words, err := b.execThroughACrash()
	wantError(t, err, 502, client.CodeGuestFailed, words, "comes back")
	wantContains(t, "with no save point yet", b.awaitEvent("recovered", 0).Reason, "restored from template base")
	for range 3 {
		shared.crash(b)
	}
	shared.killMachines(t, b.ID)
	wantContains(t, "the last crash", b.awaitEvent("crashed", 4).Reason, "only when it is used")
	wantEqual(t, "status", b.get().Status, "hibernated")
	wantEqual(t, "when it is used", b.sh("echo back"), "back")
}

func testBusySandbox(t *testing.T) {
	b := create(t, shared.Client, client.CreateRequest{Template: "base", AutosaveSeconds: 1})
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if _, err := b.c.GetLifecycle(t.Context(), b.ID); err != nil {
			wantContains(t, "its end", b.awaitEnd().Reason, "max_lifetime_seconds")
			return
		}
		if saved, _ := b.c.GetSandbox(t.Context(), b.ID); !saved.SavedAt.IsZero() && saved.MaxLifetimeSeconds != 1 {
			must(b.c.ChangeLifecycle(t.Context(), b.ID, client.LifecycleChange{MaxLifetimeSeconds: new(1)}))(t)
		}
	}
	t.Errorf("it is still there, and was saved at %v", b.get().SavedAt)
}

func testTaskIsNotRewound(t *testing.T) {
	newVolume(t, shared.Client, "tasks", 16)
	mount := client.VolumeMount{Name: "tasks"}
	b := create(t, shared.Client, withVolume(onBase, mount))
	b.sh("echo saved > file")
	b.hibernate()
	b.sh("echo later > /mnt/tasks/file; sync")
	shared.killMachines(t, b.ID)
	wantEqual(t, "its end", b.awaitEnd().Type, "failed")
	successor := create(t, b.c, withVolume(client.CreateRequest{FromSnapshot: b.savePoints()[0].ID}, mount))
	wantEqual(t, "its save point is there to be used", successor.sh("cat file /mnt/tasks/file"), "saved\nlater")

	successor.start("while :; do date +%s%3N > /mnt/tasks/new; mv /mnt/tasks/new /mnt/tasks/time; done")
	successor.sh("until [ -e /mnt/tasks/time ]; do sleep 0.1; done")
	check(t, b.c.Pause(t.Context(), successor.ID))
	time.Sleep(time.Second)
	paused := time.Now()
	successor.delete()
	wantEqual(t, "one that was paused acted no more", create(t, b.c, withVolume(onBase, mount)).sh("cat /mnt/tasks/time") < fmt.Sprint(paused.UnixMilli()), true)
}

func TestRacingLifecycleCallsLeaveNothing(t *testing.T) {
	c, _ := shared.tenant(t, "juggler")
	newVolume(t, c, "raced", 16)
	ctx := t.Context()
	for round := range 3 {
		id := create(t, c, withVolume(client.CreateRequest{Template: "base", AutosaveSeconds: 1, HibernateAfterSeconds: 1}, client.VolumeMount{Name: "raced"})).ID
		var racers sync.WaitGroup
		for _, call := range []func() error{
			func() error { return errorOf(c.Hibernate(ctx, id, client.HibernateRequest{})) },
			func() error { return errorOf(c.Wake(ctx, id)) },
			func() error { return c.Pause(ctx, id) },
			func() error { return c.Resume(ctx, id) },
			func() error { return errorOf(c.Fork(ctx, id, client.ForkRequest{})) },
			func() error { return errorOf(c.CreateSnapshot(ctx, id, client.SnapshotRequest{})) },
			func() error { return errorOf(c.Reset(ctx, id, client.ResetRequest{})) },
			func() error { return errorOf(c.Exec(ctx, id, client.ExecRequest{Cmd: "date > /mnt/raced/file"})) },
		} {
			racers.Go(func() {
				for {
					err := call()
					if code := client.ErrorCode(err); err != nil && code != client.CodeConflict {
						if code != client.CodeNotFound && code != client.CodeSandboxEnded {
							t.Errorf("a racing call failed with %v", err)
						}
						return
					}
					time.Sleep(20 * time.Millisecond)
				}
			})
		}
		time.Sleep(time.Duration(300+round*round*1500) * time.Millisecond)
		check(t, c.DeleteSandbox(ctx, id))
		racers.Wait()
		shared.requireGone(t, id)
		for _, fork := range must(c.ListSandboxes(ctx))(t) {
			wantEqual(t, "a fork", box{fork, t, c}.sh("touch /mnt/raced/mine; echo works"), "works")
			check(t, c.DeleteSandbox(ctx, fork.ID))
		}
		for _, snapshot := range must(c.ListSnapshots(ctx, client.SnapshotFilter{}))(t) {
			check(t, c.VerifySnapshot(ctx, snapshot.ID))
			check(t, c.DeleteSnapshot(ctx, snapshot.ID))
		}
	}
	check(t, c.DeleteVolume(ctx, "raced"))
	shared.requireEmpty(t)
	shared.requireNothingStored(t)
}
