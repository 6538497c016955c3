package e2e

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"cubby/client"
	"cubby/examples/demoshop"
)

func (b box) logIn() {
	b.t.Helper()
	script := fmt.Sprintf(`email.value = %q; password.value = %q;
		fetch("/login", {method: "POST", body: new URLSearchParams(new FormData(login))}).then((reply) => new URL(reply.url).pathname)`, demoshop.User, demoshop.Password)
	wantEqual(b.t, "after the login", b.evaluate(script, shop.URL()+"/login"), "/orders")
}

// advance changes the page's heap, a file on disk and one in memory.
func (b box) advance() {
	b.t.Helper()
	b.sh("echo " + b.evaluate("++heap.count") + " | tee count > /dev/shm/count")
}

func (b box) wantDepths(what string, count int) {
	b.t.Helper()
	wantEqual(b.t, what+": the page", b.evaluate("state()"), fmt.Sprint(count, " local session true /orders"))
	wantEqual(b.t, what+": files, a process and a variable", b.sh("echo $(cat count /dev/shm/count; pgrep -cx sleep) $KEPT"), fmt.Sprint(count, count, 1, " yes"))
}

func TestEveryDepthSurvives(t *testing.T) {
	shop.AddHost("handshake.example", netip.MustParseAddr("127.0.0.1"))
	logins := shop.Logins()
	b := create(t, shared.Client, client.CreateRequest{AutosaveSeconds: hourly, Network: allowing(shop.URL()), Env: map[string]string{"KEPT": "yes"}})
	b.logIn()
	wantEqual(t, "connections", b.evaluate(readFile(t, "testdata", "live_page.js")), "1")
	b.sh("sleep 100000 >/dev/null 2>&1 &")
	b.advance()

	// A client of the browser is in the middle of a call, through the captures.
	check(t, b.write("wait.js", "new Promise((resolve) => { window.release = resolve })"))
	waiting := b.start("python3 -S /dev/shm/cdp.py < wait.js")
	b.evaluate("(async () => { while (!window.release) await new Promise((resolve) => setTimeout(resolve, 100)) })()")
	taken := b.snapshot("")
	wantEqual(t, "its hosts", fmt.Sprint(taken.Hosts), "[shop.example]")
	testForksOfAnOpenPage(t, b, taken)
	wantEqual(t, "the source's WebSocket is its first", b.evaluate("release('released'); echo()"), "1")
	var output strings.Builder
	must(b.c.FollowOutput(t.Context(), b.ID, waiting.ID, client.OutputOptions{Stdout: &output}))(t)
	wantEqual(t, "the client's call", output.String(), "released\n")

	for cycle := 2; cycle <= 4; cycle++ {
		b.advance()
		b.hibernate()
		shared.requireGone(t, b.ID)
		b.wantDepths(fmt.Sprint("cycle ", cycle), cycle)
	}
	wantEqual(t, "the page has connected again after each wake", b.evaluate("echo()"), "4")

	b.advance()
	b.autosave()
	b.advance()
	recovered := shared.crash(b)
	wantContains(t, "the recovery", recovered.Reason, "restored from save point "+recovered.SnapshotID, "seconds of its life were lost")
	wantEqual(t, "time was lost", recovered.LostSeconds > 0, true)
	b.wantDepths("after a crash", 5)
	wantEqual(t, "logins", shop.Logins(), logins+1)
	wantEqual(t, "a dialog that nobody answers", b.evaluate("setTimeout(() => { heap.answer = confirm('?') }); 0")+b.evaluate("`${heap.answer}`"), "0false")
}

func testForksOfAnOpenPage(t *testing.T, source box, taken client.Snapshot) {
	seen := map[string]bool{}
	for i := range 2 {
		url, handshake := recordHandshake(t)
		fork := create(t, shared.Client, client.CreateRequest{FromSnapshot: taken.ID, Network: allowing(shop.URL(), url)})
		var draws map[string]string
		check(t, json.Unmarshal([]byte(fork.evaluate(fmt.Sprintf("fetch(%q).catch(() => draws())", url))), &draws))
		draws["TLS handshake"], draws["machine id"] = <-handshake, fork.sh("cat /etc/machine-id")
		fork.wantDepths("a fork", 1)
		wantEqual(t, "its dead WebSocket was closed, and the page has another", fork.evaluate("echo()"), "2")
		fork.advance()
		draws["Math.random after a reload"] = fork.evaluate("Math.random()", shop.URL()+"/login")
		wantEqual(t, "sources", len(draws), 10)
		for source, value := range draws {
			if value == "" || seen[source+value] {
				t.Errorf("%s gave %q in fork %d too", source, value, i)
			}
			seen[source+value] = true
		}
		fork.delete()
	}
	source.wantDepths("the source", 1)
}

func TestALoginLivesOnAVolume(t *testing.T) {
	newVolume(t, shared.Client, "profile", 512)
	request := withVolume(client.CreateRequest{AutosaveSeconds: hourly, Network: allowing(shop.URL())}, client.VolumeMount{Name: "profile", MountPath: client.BrowserHome})
	const look = `[location.pathname, localStorage.note, document.cookie.match(/brief=\w+/)].join(" ")`
	logins := shop.Logins()

	first := create(t, shared.Client, request)
	wantEqual(t, "boot mode", first.BootMode, "restore")
	first.sh("echo invoice > /home/browser/Downloads/file")
	first.logIn()
	first.evaluate(`localStorage.note = "first"; document.cookie = "brief=first"`)
	first.delete()

	second := create(t, shared.Client, request)
	wantEqual(t, "after a clean stop", second.evaluate(look, shop.URL()+"/orders"), "/orders first brief=first")
	second.evaluate(`document.cookie = "brief=second"`)
	second.sh("echo saved > own-disk")
	second.autosave()
	second.sh("echo later >> /home/browser/Downloads/file; sync -f /home/browser")
	wantContains(t, "the recovery", shared.crash(second).Reason, "without its memory", "volume profile has changed")
	wantEqual(t, "boot mode", second.get().BootMode, "cold")
	wantEqual(t, "files", second.sh("cat own-disk /home/browser/Downloads/file"), "saved\ninvoice\nlater")
	wantEqual(t, "after a crash", second.evaluate(look, shop.URL()+"/orders"), "/orders first brief=second")
	second.evaluate(`localStorage.note = "third"; document.cookie = "brief=third"`)
	second.hibernate()
	second.delete()

	wantEqual(t, "after a delete while hibernated", create(t, shared.Client, request).evaluate(look, shop.URL()+"/orders"), "/orders third brief=third")
	wantEqual(t, "logins", shop.Logins(), logins+1)
}

func TestAGuestWithFullMemoryWakesIntact(t *testing.T) {
	t.Parallel()
	// More than fits below the guest's first 3 GiB, and all that its kernel leaves.
	const filledMB = 3750
	c, _ := shared.tenant(t, "large")
	buildTemplate(t, c, client.BuildRequest{Spec: client.TemplateSpec{Name: "large", Base: "base", MemoryMB: 4096}})
	b := create(t, c, client.CreateRequest{Template: "large"})
	check(t, b.write("fill.py", readFile(t, "testdata", "fill.py")))
	filler := b.start(fmt.Sprint("python3 fill.py ", filledMB))
	b.sh("until [ -e filled ]; do sleep 1; pgrep python3 >/dev/null || exit 1; done")
	b.hibernate()
	b.sh("touch go")

	want, page := crc32.NewIEEE(), slices.Repeat([]byte{0xa5}, 4096)
	for number := range uint64(filledMB * 256) {
		binary.LittleEndian.PutUint64(page, number)
		want.Write(page)
	}
	var output strings.Builder
	must(c.FollowOutput(t.Context(), b.ID, filler.ID, client.OutputOptions{Stdout: &output}))(t)
	wantEqual(t, "the hash", output.String(), fmt.Sprintln(want.Sum32()))
}
