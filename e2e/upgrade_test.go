package e2e

import (
	"strings"
	"syscall"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
	"cubby/internal/machine/gvisor"
)

// releases are the versions whose data folders must open. To add one, give its commit, and the names that
// its images have in the cache's folder "images".
var releases = []fixture.Release{
	{
		Commit:    "d2d4d162ef15fe754b4bc26b73f4df475c75856b",
		BaseImage: "base-8a9769b7dceed808", BrowserImage: "browser-64cba65111d5055d",
	},
}

func TestUpgrade(t *testing.T) {
	if *driverName != gvisor.Name {
		t.Skip("two releases each start a browser several times, which takes too long in emulation; it runs on gVisor")
	}
	t.Parallel()
	for _, release := range releases {
		t.Run(release.Commit[:7], func(t *testing.T) { testUpgradeFrom(t, release) })
	}
}

func testUpgradeFrom(t *testing.T, release fixture.Release) {
	checkout := checkoutPath(t)
	if why := release.WhyMissing(checkout); why != nil {
		t.Skip(why)
	}
	oldCache := t.TempDir()
	check(t, release.LendImages(oldCache))
	s := &server{&fixture.Server{
		Programs: must(release.Programs(checkout))(t),
		Home:     t.TempDir(),
		Flags:    []string{"--allow-private", "127.0.0.1/32", "--trust-ca", shop.CAPath()},
		Env:      []string{"CUBBY_CACHE_DIR=" + oldCache},
	}}
	s.startForTest(t)
	data := oldServer{t, s, s.Key}.fill()

	s.Stop(syscall.SIGTERM)
	s.Programs, s.Env = programs, nil
	check(t, s.Start())
	after := upgraded{data, must(client.New(s.URL, data.key))(t)}

	t.Run("volume", after.testVolume)
	t.Run("recording", after.testRecording)
	for _, group := range []oldPolicyGroup{data.open, data.fenced} {
		t.Run(group.name+" sandbox", func(t *testing.T) { after.testSandbox(t, group) })
		t.Run(group.name+" snapshot", func(t *testing.T) { after.testSnapshot(t, group) })
		t.Run(group.name+" profile's fork", func(t *testing.T) { after.testProfileFork(t, group) })
		t.Run(group.name+" profile", func(t *testing.T) { after.testProfile(t, group) })
	}
}

// upgraded is today's server on the old data folder.
type upgraded struct {
	oldData
	c *client.Client
}

func (u upgraded) testVolume(t *testing.T) {
	b := create(t, u.c, withVolume(onBase, client.VolumeMount{Name: "notes"}))
	wantEqual(t, "its file", b.sh("cat /mnt/notes/file"), "on the volume")
}

func (u upgraded) testRecording(t *testing.T) {
	lines := timelineLines(t, u.c, u.recording.id)
	wantEqual(t, "moments", len(lines), u.recording.moments)
	wantInOrder(t, lines, "navigation "+u.recording.pageURL, "command echo recorded", "event deleted")
	wantInOrder(t, lines, "frame blue")
	for number, want := range u.recording.frames {
		got := must(u.c.Frame(t.Context(), u.recording.id, number))(t)
		wantEqual(t, "a frame", string(got), want)
	}
}

func (u upgraded) testSandbox(t *testing.T, group oldPolicyGroup) {
	b := u.hibernated(t, group.sandboxID)
	// Before the wake, so that only the old server can have written these.
	log := strings.Join(b.verdicts(), "\n")
	wantContains(t, "its egress log", log, "allowed upgrade-api.example", "upgrade-unknown.example")
	wantContains(t, "its egress log", log, group.verdicts...)
	u.wantStateAndSecret(b)
	u.wantPolicy(b, group)
}

func (u upgraded) testSnapshot(t *testing.T, group oldPolicyGroup) {
	snapshot := must(u.c.GetSnapshot(t.Context(), group.snapshotID))(t)
	wantEqual(t, "its contacted hosts", strings.Join(snapshot.Hosts, " "), "upgrade-api.example")
	b := create(t, u.c, client.CreateRequest{FromSnapshot: snapshot.ID})
	u.wantStateAndSecret(b)
	u.wantPolicy(b, group)
}

func (u upgraded) testProfileFork(t *testing.T, group oldPolicyGroup) {
	b := u.hibernated(t, group.profileForkID)
	b.wantOrders(group.shop)
	wantEqual(t, "logins, with the old server's", group.shop.attempts.Load(), 1)
	u.wantPolicy(b, group)
}

func (u upgraded) testProfile(t *testing.T, group oldPolicyGroup) {
	b := create(t, u.c, client.CreateRequest{Profile: group.name})
	b.wantOrders(group.shop)
	wantEqual(t, "logins, with the old server's", group.shop.attempts.Load(), 1)
	u.wantPolicy(b, group)
	b.delete()

	// A new login shows that the stored password is whole. It must not change the policy either.
	must(u.c.LoginProfile(t.Context(), group.name, false))(t)
	wantEqual(t, "logins, after one more", group.shop.attempts.Load(), 2)
	u.wantPolicy(create(t, u.c, client.CreateRequest{Profile: group.name}), group)
}

func (u upgraded) hibernated(t *testing.T, id string) box {
	b := deleteAtEnd(t, u.c, must(u.c.GetSandbox(t.Context(), id))(t))
	wantEqual(t, "its status", b.Status, "hibernated")
	return b
}

// wantPolicy tries a site that no allow list names, and that the old server never contacted.
func (u upgraded) wantPolicy(b box, group oldPolicyGroup) {
	b.t.Helper()
	reached := b.statusFrom(u.elsewhere.url) == "200"
	wantEqual(b.t, "it reaches another site", reached, !group.hasAllowList)
}

// wantStateAndSecret checks all that storeSandbox put into a sandbox.
func (u upgraded) wantStateAndSecret(b box) {
	t := b.t
	wantEqual(t, "its file", b.sh("cat file"), "on the disk")
	wantEqual(t, "its variable", b.sh("printenv KEPT"), "in a variable")
	if mode := b.get().BootMode; mode != "restore" {
		t.Fatalf("its boot mode is %q, so it has lost its memory", mode)
	}
	answer := b.sh("touch ask; until [ -s answer ]; do sleep 0.1; done; cat answer")
	wantEqual(t, "what its process remembers", answer, "in memory")

	b.sh(`curl -fsS -H "Authorization: Bearer $TOKEN" ` + u.api.url + "/" + b.ID)
	wantContains(t, "what the secret's host got", strings.Join(u.api.requests(), "\n"), b.ID+" Bearer "+u.secret)
}
