package cluster

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
)

func TestOneHostBakesAndTheOthersFetch(t *testing.T) {
	wantEqual(t, "bakes", strings.Count(a.Log()+b.Log()+c.Log(), "Saving the snapshot"), 1)
	build := must(a.Client.BuildTemplate(t.Context(), client.BuildRequest{Spec: client.TemplateSpec{Name: "own", Base: "base", Env: map[string]string{"BUILT": "once"}}}))(t)
	must(b.Client.FollowBuild(t.Context(), build.ID, func(client.BuildLine) error { return nil }))(t)
	wantEqual(t, "on another host", create(t, b, client.CreateRequest{Template: "own", Host: "c"}).sh("echo $BUILT"), "once")
	check(t, c.Client.DeleteTemplate(t.Context(), "own"))
	wantContains(t, "after that", errorOf(a.Client.CreateSandbox(t.Context(), client.CreateRequest{Template: "own"})), "there is no template")
}

func TestAnyHostServesAnyRequest(t *testing.T) {
	logOnFailure(t, a, b, c)
	ctx, x := t.Context(), create(t, b, client.CreateRequest{Host: "a", Metadata: map[string]string{"text": "é"}})
	wantEqual(t, "its host", x.Host, "a")
	wantContains(t, "its URL", x.CDPURL, b.Namespace.Address)

	content := make([]byte, 8<<20)
	rand.Read(content)
	must(c.Client.WriteFile(ctx, x.ID, "file", bytes.NewReader(content), 0))(t)
	wantEqual(t, "the file", bytes.Equal(must(io.ReadAll(must(b.Client.OpenFile(ctx, x.ID, "file"))(t)))(t), content), true)
	var output bytes.Buffer
	exit := must(c.Client.ExecStream(ctx, x.ID, client.ExecRequest{Cmd: "echo streamed; exit 3"}, &output, io.Discard))(t)
	wantEqual(t, "a stream", fmt.Sprint(output.String(), exit.ExitCode), "streamed\n3")
	terminal := must(c.Client.OpenTerminal(ctx, x.ID, client.TerminalOptions{}))(t)
	must(io.WriteString(terminal, "echo $((6 * 7)); exit\n"))(t)
	wantContains(t, "a terminal", string(must(io.ReadAll(terminal))(t)), "42")

	must(c.Client.StartCommand(ctx, x.ID, client.ExecRequest{Cmd: "echo served > page; exec python3 -S -m http.server 8000"}))(t)
	address := must(c.Client.GetPort(ctx, x.ID, 8000))(t).ProxyURL
	fixture.Eventually(t, "its port answers", func() bool { return string(must(io.ReadAll(must(http.Get(address+"page"))(t).Body))(t)) == "served\n" })

	wantContains(t, "an id that no text can hold", errorOf(c.Client.GetSandbox(ctx, "\x00\xff")), "there is no sandbox")
	wantContains(t, "an unknown host", errorOf(c.Client.CreateSandbox(ctx, client.CreateRequest{Host: "z"})), "there is no host")
	wantContains(t, "an isolation that none has", errorOf(c.Client.CreateSandbox(ctx, client.CreateRequest{RequireIsolation: "kvm"})), "no host that could take this")
	stranger := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	wantContains(t, "the link, without the key", errorOf(stranger.Get("https://"+a.Namespace.Address+":7412/healthz")), "certificate required")
}

func TestQuotasAndPoliciesApplyAcrossTheFleet(t *testing.T) {
	logOnFailure(t, a, b, c)
	ctx, web := t.Context(), newSite(t, nil)
	key := must(a.Client.CreateKey(ctx, client.KeyRequest{Tenant: "small"}))(t)
	must(a.Client.SetQuota(ctx, "small", client.Quota{MaxSandboxes: 2}))(t)
	post := func(via *fixture.Server, name, body string) (int, string) {
		request := must(http.NewRequestWithContext(ctx, http.MethodPost, via.URL+"/v1/sandboxes", strings.NewReader(body)))(t)
		request.Header = http.Header{"Authorization": {"Bearer " + key.Secret}, "Idempotency-Key": {name}}
		response := must(http.DefaultClient.Do(request))(t)
		defer response.Body.Close()
		return response.StatusCode, response.Header.Get("Idempotent-Replayed")
	}
	wantEqual(t, "a call", fmt.Sprint(post(a, "same", `{"template": "base"}`)), "201")
	wantEqual(t, "the same through another host", fmt.Sprint(post(b, "same", `{"template": "base"}`)), "201true")
	var creates sync.WaitGroup
	for i, via := range []*fixture.Server{a, b, c} {
		creates.Go(func() { post(via, fmt.Sprint(i), fmt.Sprintf(`{"template": "base", "host": "%c"}`, 'a'+i)) })
	}
	creates.Wait()
	small := must(client.New(b.URL, key.Secret))(t)
	first := must(small.ListSandboxesAfter(ctx, "", 1))(t)
	rest := must(small.ListSandboxesAfter(ctx, first[0].ID, 10))(t)
	wantEqual(t, "sandboxes, in two pages", fmt.Sprint(len(first), len(rest)), "1 1")
	wantContains(t, "another tenant's", errorOf(c.Client.GetSandbox(ctx, first[0].ID)), "there is no sandbox")
	check(t, small.DeleteSandbox(ctx, first[0].ID))
	check(t, small.DeleteSandbox(ctx, rest[0].ID))

	x := box{must(small.CreateSandbox(ctx, client.CreateRequest{Template: "base", Host: "c", Network: web.network()}))(t), t, small}
	x.sh(web.call())
	must(a.Client.SetTenantNetwork(ctx, "small", client.Network{Allow: []string{}}))(t)
	x.sh("! " + web.call())
	check(t, small.DeleteSandbox(ctx, x.ID))
}

func TestWhatOneHostCapturesAnotherStarts(t *testing.T) {
	logOnFailure(t, a, b, c)
	ctx, request := t.Context(), persistentOn("a")
	request.Volumes = newVolume(t, b, "moving")
	x := create(t, c, request)
	x.mark("first")
	x.sh("echo kept > /data/file; head -c 6M /dev/urandom > /dev/shm/bulk")

	tree := must(c.Client.ForkTree(ctx, x.ID, client.ForkTreeRequest{Count: 1, ForkRequest: client.ForkRequest{Host: "b"}}))(t)
	fork := deleteAtEnd(t, a, tree.Children[0])
	wantEqual(t, "a live fork", fork.Host+" "+fork.BootMode+" "+fork.marks()+" "+fork.sh("cat /data/file"), "b restore first first kept")

	x.mark("second")
	snapshot, before := must(b.Client.CreateSnapshot(ctx, x.ID, client.SnapshotRequest{}))(t), loadOf(t, a, "b").Bucket.ReceivedBytes
	wantEqual(t, "from a snapshot", create(t, c, client.CreateRequest{FromSnapshot: snapshot.ID, Host: "b"}).marks(), "second second")
	if moved := loadOf(t, a, "b").Bucket.ReceivedBytes - before; moved < snapshot.SizeBytes/2 || moved > snapshot.SizeBytes*12/10 || snapshot.Layers < 2 {
		t.Errorf("%d bytes have moved for %+v, of which that host had all but the top layer", moved, snapshot)
	}

	for _, host := range []string{"c", "b"} {
		x.sh("echo " + host + " >> /data/file")
		x.hibernate()
		woken := must(a.Client.WakeOn(ctx, x.ID, host))(t)
		wantEqual(t, "a wake", woken.Host+" "+woken.BootMode+" "+x.marks(), host+" restore second second")
	}
	wantEqual(t, "its volume", x.sh("echo $(cat /data/file)"), "kept c b")
	wantContains(t, "a second writer", errorOf(a.Client.CreateSandbox(ctx, client.CreateRequest{Template: "base", Volumes: request.Volumes})), "one writer")
	check(t, a.Client.DeleteSandbox(ctx, x.ID))
	wantEqual(t, "its volume, later", create(t, a, client.CreateRequest{Host: "a", Volumes: request.Volumes}).sh("echo $(cat /data/file)"), "kept c b")
	check(t, c.Client.DeleteSnapshot(ctx, snapshot.ID))
}
