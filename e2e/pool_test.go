package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
)

func TestPool(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir(), "--pool", "1", "--allow-private", "127.0.0.1/32", "--trust-ca", shop.CAPath())
	for _, part := range []struct {
		name string
		test func(*testing.T, *server)
	}{
		{"a pooled machine serves one sandbox, and is never reused", testPooledSandboxIsPrivate},
		{"a pooled machine that dies, or outlives its server, is not handed out", testLostPooledMachines},
		{"a new generation drains the pool", testPoolFollowsGenerations},
		{"the pool gives up its memory to sandboxes", testPoolYieldsMemory},
		{"a profile's pool follows its logins", testPooledProfile},
	} {
		t.Run(part.name, func(t *testing.T) {
			s.Stop(syscall.SIGTERM)
			wantEqual(t, "machines after a stop", len(s.machines()), 0)
			check(t, s.Start())
			part.test(t, s)
		})
	}
}

// machines returns the names of the machines' folders.
func (s *server) machines() (ids []string) {
	entries, _ := os.ReadDir(s.MachineDir("")) // there is none before the first
	for _, entry := range entries {
		ids = append(ids, entry.Name())
	}
	return ids
}

// awaitPooled waits until a server with no sandbox has one ready machine in its pool, other than former, and
// returns the machine's id.
func (s *server) awaitPooled(t *testing.T, former string) string {
	t.Helper()
	var ids []string
	fixture.Eventually(t, "the pool has a new machine", func() bool {
		ids = s.machines()
		return len(ids) == 1 && ids[0] != former && s.metric(t, "cubby_pooled_sandboxes") == 1 && fmt.Sprint(s.machines()) == fmt.Sprint(ids)
	})
	return ids[0]
}

// fillPool uses a template or a profile once, and returns the machine that the pool makes after that.
func (s *server) fillPool(t *testing.T, request client.CreateRequest) string {
	t.Helper()
	first := create(t, s.Client, request)
	wantEqual(t, "the first", first.BootMode, "restore")
	first.delete()
	return s.awaitPooled(t, "")
}

func createFromPool(t *testing.T, c *client.Client, request client.CreateRequest, id string) box {
	t.Helper()
	b := create(t, c, request)
	wantEqual(t, "the sandbox", b.BootMode+" "+b.ID, "pool "+id)
	return b
}

func testPooledSandboxIsPrivate(t *testing.T, s *server) {
	pooled := s.fillPool(t, onBase)
	wantEqual(t, "listed", len(must(s.Client.ListSandboxes(t.Context()))(t)), 0)
	wantError(t, errorOf(s.Client.GetSandbox(t.Context(), pooled)), http.StatusNotFound, client.CodeNotFound)
	time.Sleep(3 * time.Second) // for its clock to fall behind

	first := createFromPool(t, s.Client, client.CreateRequest{Template: "base", Network: allowing(shop.URL()), Env: map[string]string{"GIVEN": "mine"}}, pooled)
	wantEqual(t, "commands", len(must(s.Client.ListCommands(t.Context(), first.ID))(t)), 0)
	asked := time.Now().Unix()
	if clock := must(strconv.ParseInt(first.sh("date +%s"), 10, 64))(t); clock < asked-1 || clock > time.Now().Unix()+1 {
		t.Errorf("its clock is %d s off", clock-asked)
	}
	wantEqual(t, "variables", first.sh("echo $GIVEN $CUBBY_SANDBOX_ID | tee left"), "mine "+first.ID)
	wantEqual(t, "its policy", first.statusFrom(shop.URL()+"/login")+" "+first.statusFrom(shop.CollectorURL()), "200 000")
	first.awaitVerdicts("allowed shop.example", "denied collector.example")
	const unique = "cat /etc/machine-id /proc/sys/kernel/random/boot_id <(head -c 16 /dev/urandom | base64)"
	first.hibernate()
	wantEqual(t, "after a wake", first.sh("cat left")+" "+first.get().BootMode, "mine "+first.ID+" restore")
	ids := first.sh(unique)
	first.delete()

	other, _ := s.tenant(t, "other")
	second := createFromPool(t, other, client.CreateRequest{Template: "base", Network: allowing()}, s.awaitPooled(t, pooled))
	wantEqual(t, "what the next has of the first's", second.sh("ls; echo $GIVEN")+second.statusFrom(shop.URL()+"/login"), "000")
	wantEqual(t, "ids that they share", second.exec(client.ExecRequest{Cmd: unique + ` | grep -Fx "$IDS"`, Env: map[string]string{"IDS": ids}}).Stdout, "")
}

func testLostPooledMachines(t *testing.T, s *server) {
	onlyInFullRun(t)
	killed := s.fillPool(t, onBase)
	s.killMachines(t, killed)
	orphan := s.awaitPooled(t, killed)
	s.Stop(syscall.SIGKILL)
	check(t, s.Start())
	s.requireGone(t, orphan)

	// The server does not notice that this machine is stopped until the machine leaves the pool.
	stuck := s.fillPool(t, onBase)
	for _, pid := range fixture.ProcessesIn(s.MachineDir(stuck)) {
		check(t, syscall.Kill(pid, syscall.SIGSTOP))
	}
	b := create(t, s.Client, onBase)
	wantEqual(t, "in its place", b.BootMode+" "+b.sh("echo runs"), "restore runs")
}

func testPoolFollowsGenerations(t *testing.T, s *server) {
	onlyInFullRun(t)
	leaveToGVisor(t)
	rebuild := func(version string, run ...string) {
		buildTemplate(t, s.Client, client.BuildRequest{Spec: client.TemplateSpec{Name: "app", Base: "base", Env: map[string]string{"VERSION": version}, Run: run}})
	}
	rebuild("1")
	request := client.CreateRequest{Template: "app", Env: map[string]string{"GIVEN": "mine"}}
	old := s.fillPool(t, request)
	rebuild("2", `mkdir -p /etc/cubby/after-restore.d; cd /etc/cubby/after-restore.d; printf '#!/bin/sh\necho $CUBBY_RESTORE $GIVEN >> /hooked\n' > hook; chmod +x hook`)
	b := createFromPool(t, s.Client, request, s.awaitPooled(t, old))
	wantEqual(t, "its version, and its hook's runs", b.sh("echo $VERSION $(cat /hooked)"), "2 create mine")
	b.delete()
	s.awaitPooled(t, b.ID)
	check(t, s.Client.DeleteTemplate(t.Context(), "app"))
	fixture.Eventually(t, "nothing is left of the template", func() bool { return len(s.machines()) == 0 && s.count(t, "generations") == 1 })
}

func testPoolYieldsMemory(t *testing.T, s *server) {
	onlyInFullRun(t)
	flags := s.Flags
	defer func() { s.Flags = flags }()
	s.Stop(syscall.SIGTERM)
	s.Flags = append([]string{"--memory-budget-mb", "1024"}, flags...)
	check(t, s.Start())
	pooled := s.fillPool(t, onBase)
	// Neither sandbox can come from the pool, and while they are busy they reserve all the memory.
	newVolume(t, s.Client, "shared", 16)
	for range 2 {
		create(t, s.Client, withVolume(onBase, client.VolumeMount{Name: "shared", ReadOnly: true})).start("sleep 1000")
	}
	fixture.Eventually(t, "the pooled one has gone", func() bool { return len(s.machines()) == 2 })
	s.requireGone(t, pooled)
	wantEqual(t, "sandboxes", s.metric(t, "cubby_sandboxes"), 2)
}

func testPooledProfile(t *testing.T, s *server) {
	onlyInFullRun(t)
	leaveToGVisor(t)
	at := newTestShop("pooled")
	a, request := newProfile(t, s.Client, "pooled", at.request()), client.CreateRequest{Profile: "pooled"}
	pooled := s.fillPool(t, request)
	// The login is checked when the machine leaves the pool, and not before.
	at.ExpireSessions()
	b := a.fork()
	s.requireGone(t, pooled)
	b.wantOrders(at)
	wantEqual(t, "logins", at.Logins(), 2)
	b.delete()

	old := s.awaitPooled(t, pooled)
	check(t, a.logIn())
	b = createFromPool(t, s.Client, request, s.awaitPooled(t, old))
	wantEqual(t, "its open page", b.evaluate(heading), "Your orders")
	b.delete()
	s.awaitPooled(t, b.ID)
	must(s.Client.RevokeProfile(t.Context(), a.name))(t)
	wantEqual(t, "machines, as soon as it is revoked", len(s.machines())+len(fixture.ProcessesIn(s.DataDir())), 0)
}
