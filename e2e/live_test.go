package e2e

import (
	"strings"
	"testing"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
)

func TestAPersonTakesOver(t *testing.T) {
	t.Parallel()
	c, key := shared.tenant(t, "taker")
	b := createShowing(t, c, client.CreateRequest{}, "input.html")
	inChromium(t, "live.cjs", key, "SANDBOX="+b.ID, "BRIEFLY="+map[bool]string{true: "1"}[isCoveredByGVisor()])
}

func TestLiveLinks(t *testing.T) {
	t.Parallel()
	c, key := shared.tenant(t, "linker")
	b, other := createShowing(t, c, client.CreateRequest{}, "input.html"), create(t, c, onBase)
	link := must(c.CreateLiveLink(t.Context(), b.ID, client.LiveLinkRequest{ViewOnly: true}))(t).LiveURL

	watcher := dialLive(t, link)
	watcher.untilTitle("untouched")
	watcher.send(append(append([]liveMessage{{"type": "take"}, {"type": "return"}}, clickRow(0)...), liveMessage{"type": "text", "text": "forged"}, liveMessage{"type": "go", "text": "a.example"})...)
	watcher.until("it is refused", func() bool { return strings.Contains(watcher.state.Notice, "only for watching") })
	// Nor does a link that may take over type before it has.
	person := dialLive(t, b.LiveURL)
	person.untilTitle("untouched")
	person.send(append(clickRow(0), liveMessage{"type": "text", "text": "early"})...)
	person.takeOver()
	person.send(append(clickRow(0), liveMessage{"type": "text", "text": "mine"})...)
	watcher.untilTitle("typed mine")
	wantEqual(t, "the watcher's part", watcher.state.Control, "other")

	second := dialLive(t, b.LiveURL)
	second.takeOver()
	person.until("it has lost the browser", func() bool { return person.state.Control == "other" })
	second.send(liveMessage{"type": "release"})
	person.until("the browser is free", func() bool { return person.state.Control == "" })

	_, token, _ := strings.Cut(link, "#")
	for what, forged := range map[string]string{
		"widened": strings.Replace(link, "#v", "#c", 1), "lengthened": strings.Replace(link, "#v", "#v1", 1), "cut": link[:len(link)-1],
		"for another sandbox": strings.Replace(link, b.ID, other.ID, 1), "a CDP token": strings.Replace(link, token, "c99999999999."+tokenIn(b.CDPURL), 1),
	} {
		wantContains(t, what, dialLive(t, forged).untilEnd(), "revoked, or is not whole")
	}
	_, bare, _ := strings.Cut(token, ".")
	wantError(t, errorOf(tryCDP(t, strings.Replace(b.CDPURL, tokenIn(b.CDPURL), bare, 1))), 401, client.CodeUnauthorized)

	brief := strings.TrimSpace(shared.cubbyAs(t, key, "sandbox", "live", b.ID, "--expires", "1s").exits(t, 0))
	wantContains(t, "one that is open", dialLive(t, brief).untilEnd(), "expired")
	wantContains(t, "one that comes late", dialLive(t, brief).untilEnd(), "expired")
	b.delete()
	wantContains(t, "at the end", watcher.untilEnd(), "deleted")
	wantNoneHas(t, shared.recordsAndLog(t), bare[strings.Index(bare, "."):])
}

func TestWatchingChangesNothing(t *testing.T) {
	t.Parallel()
	b := createShowing(t, shared.Client, client.CreateRequest{}, "busy.html")
	connections := func() string { return b.sh(`grep -c ':2406 0100007F:.... 01' /proc/net/tcp; true`) }
	wantEqual(t, "the browser's clients with no viewer", connections(), "0")

	slow, quick := dialLive(t, b.LiveURL), dialLive(t, b.LiveURL)
	slow.silent = true
	quick.until("it has had many frames", func() bool { return quick.frames >= 20 })
	wantEqual(t, "the browser's clients with two", connections(), "2")
	b.evaluate(`rest(); setTimeout(() => document.title = "confirmed " + confirm(), 1000); ""`)
	quick.untilTitle("confirmed false")
	slow.untilTitle("confirmed false")
	wantEqual(t, "frames sent to one that confirms none", slow.frames, 2)
	slow.silent = false
	slow.send(liveMessage{"type": "seen"})
	slow.until("it has the newest", func() bool { return slow.colour == "blue" })
	wantEqual(t, "it was spared the rest", slow.frames <= 4, true)

	// A takeover counts as activity, even with no input. Frames do not.
	b.navigate("busy.html")
	quick.takeOver()
	must(b.c.ChangeLifecycle(t.Context(), b.ID, client.LifecycleChange{HibernateAfterSeconds: new(3)}))(t)
	time.Sleep(5 * time.Second)
	wantEqual(t, "hibernations while in use", len(b.events("hibernated")), 0)
	quick.send(liveMessage{"type": "release"})
	fixture.Eventually(t, "it is hibernated", func() bool { return b.get().Status == "hibernated" })
	wantEqual(t, "its thumbnail", len(must(b.c.Thumbnail(t.Context(), b.ID))(t)), 0)
	wantEqual(t, "after that", b.get().Status, "hibernated")
	must(b.c.ChangeLifecycle(t.Context(), b.ID, client.LifecycleChange{HibernateAfterSeconds: new(0)}))(t)
	must(b.c.RevokeTokens(t.Context(), b.ID))(t)
	fixture.Eventually(t, "the viewers have left the browser", func() bool { return connections() == "0" })
}

func TestABrowserThatAScriptLaunchesIsSeen(t *testing.T) {
	t.Parallel()
	b := create(t, shared.Client, client.CreateRequest{Network: allowing(consoleSite())})
	viewer := dialLive(t, b.LiveURL)
	for _, library := range []string{`playwright").chromium`, `puppeteer")`} {
		check(t, b.write("task.cjs", `(async () => {
			const browser = await require("`+library+`.launch();
			const page = await browser.newPage();
			await page.goto("`+consoleSite()+`/input.html");
			await page.waitForFunction(() => document.title === "typed 123456", { timeout: 0 });
			await browser.close();
		})()`))
		task := b.start("node task.cjs")
		viewer.untilTitle("untouched")
		wantEqual(t, "ports that are the task's own", len(must(b.c.ListPorts(t.Context(), b.ID))(t)), 0)
		wantEqual(t, "its thumbnail", colourOf(t, must(b.c.Thumbnail(t.Context(), b.ID))(t)), "white")
		viewer.takeOver()
		viewer.send(append(clickRow(0), liveMessage{"type": "text", "text": "123456"})...)
		viewer.until("the browser has gone", func() bool { return len(viewer.state.Tabs) == 0 })
		fixture.Eventually(t, "the task has ended well", func() bool {
			ended := must(b.c.GetCommand(t.Context(), b.ID, task.ID))(t).Exit
			return ended != nil && ended.ExitCode == 0
		})
	}
}
