package e2e

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
)

// timelineLines returns a line for each moment of a recording. A frame's line has the frame's colour.
func timelineLines(t *testing.T, c *client.Client, id string) (lines []string) {
	for _, moment := range must(c.Timeline(t.Context(), id))(t) {
		line := moment.Type + " " + moment.Event + moment.Text + strings.TrimPrefix(moment.URL, consoleSite())
		if moment.Frame != 0 {
			line += colourOf(t, must(c.Frame(t.Context(), id, moment.Frame))(t))
		} else if moment.ExitCode != nil {
			line += fmt.Sprint(" ", *moment.ExitCode)
		}
		lines = append(lines, line)
	}
	return lines
}

func wantInOrder(t *testing.T, lines []string, starts ...string) {
	t.Helper()
	rest := lines
	for _, start := range starts {
		at := slices.IndexFunc(rest, func(line string) bool { return strings.HasPrefix(line, start) })
		if at < 0 {
			t.Fatalf("%q is missing, or out of order, in:\n%s", start, strings.Join(lines, "\n"))
		}
		rest = rest[at+1:]
	}
}

func TestARecording(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir(), "--allow-private", "127.0.0.1/32", "--trust-ca", shop.CAPath())
	c := s.Client
	b := createShowing(t, c, client.CreateRequest{Record: true}, "hostile.html?token=in-the-query")
	id := b.RecordingID
	await := func(start string) {
		fixture.Eventually(t, "the recording has "+start, func() bool { return anyHas(timelineLines(t, c, id), start) })
	}
	// The recorder sees a browser event a little later than the caller does.
	await("navigation /hostile.html")
	must(c.Click(t.Context(), b.ID, client.ClickRequest{Element: css("a")}))(t)
	await("download ")
	b.exec(client.ExecRequest{Cmd: "exit 3", Stdin: "on-stdin", Env: map[string]string{"A": "in-a-variable"}})
	b.start("exit 4")
	await("exit exit 4 4")

	// Whatever the person does, they undo before they hand back.
	b.navigate("input.html")
	await("navigation /input.html")
	person := dialLive(t, b.LiveURL)
	person.takeOver()
	person.send(slices.Concat(clickRow(0), []liveMessage{{"type": "text", "text": "by-the-person"}}, clickRow(5))...)
	person.until("the page is red", func() bool { return person.colour == "red" })
	person.send(liveMessage{"type": "go", "text": "by-the-person.example"})
	b.awaitVerdicts("denied by-the-person.example")
	person.send(liveMessage{"type": "go", "text": consoleSite() + "/input.html?by-the-person"})
	person.untilTitle("at ?by-the-person")
	person.until("the page is white", func() bool { return person.colour == "white" })
	person.send(liveMessage{"type": "release"})
	await("event handed_back")
	fixture.Eventually(t, "it has a frame again", func() bool { lines := timelineLines(t, c, id); return lines[len(lines)-1] == "frame white" })

	b.hibernate()
	s.Stop(syscall.SIGKILL)
	check(t, s.Start())
	c, b.c = s.Client, s.Client
	b.sh("true")
	b.navigate("busy.html")
	b.evaluate(`rest(); ""`)
	await("frame blue")
	b.delete()

	lines := timelineLines(t, c, id)
	wantInOrder(t, lines, "navigation /hostile.html", "download ", "command exit 3", "exit exit 3 3", "navigation /input.html", "event taken_over", "event handed_back", "frame white",
		"event hibernated", "event woken", "navigation /busy.html", "frame blue", "event deleted")
	wantInOrder(t, lines, "console_error <img src=x onerror=alert(3)>/hostile.html")
	wantInOrder(t, lines, "blocked tracker.example")
	taken := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "event taken_over") })
	wantContains(t, "what follows the takeover", lines[taken+1], "event handed_back")
	wantEqual(t, "times that it was taken over", strings.Count(strings.Join(lines, "\n"), "event taken_over"), 1)
	wantNone(t, "the recording", strings.Join(lines, "\n"), "by-the-person", "in-the-query", "on-stdin", "in-a-variable")
	wantEqual(t, "stored files with its words or its pictures", len(filesWith(t, filepath.Join(s.DataDir(), "recordings"), "hostile.html", "JFIF")), 0)

	export := s.cubby(t, "recording", "export", id, "out.zip")
	export.exits(t, 0)
	archive := must(zip.OpenReader(filepath.Join(export.Dir, "out.zip")))(t)
	defer archive.Close()
	page := string(must(fs.ReadFile(archive, "index.html"))(t))
	wantContains(t, "the exported page", page, "&lt;img src=x onerror=alert(3)&gt;", `<img src="frames/`)
	wantContains(t, "recording.json", string(must(fs.ReadFile(archive, "recording.json"))(t)), `"version":1`, "exit 3")
	wantEqual(t, "exported frames", len(must(fs.Glob(archive, "frames/*.jpg"))(t)), strings.Count(page, "<img src=\""))

	wantContains(t, "what persists", s.cubby(t, "persisted").exits(t, 0), "cubby recording delete "+id)
	s.cubby(t, "recording", "delete", id).exits(t, 0)
	wantEqual(t, "folders left", len(must(filepath.Glob(filepath.Join(s.DataDir(), "recordings/*")))(t)), 0)
}

func TestRunRecordsItsScriptsOwnBrowser(t *testing.T) {
	t.Parallel()
	c, key := shared.tenant(t, "filmed")
	script := writeFiles(t, map[string]string{"task.cjs": `(async () => {
		const browser = await require("playwright").chromium.launch();
		const page = await browser.newPage();
		await page.goto(process.argv[2]);
		await page.evaluate("rest()");
		while (!require("fs").existsSync("/tmp/seen")) await page.waitForTimeout(100);
		await browser.close();
	})()`})
	run := shared.cubbyAs(t, key, "run", script+"/task.cjs", "--record", "--allow", consoleSite(), "--", consoleSite()+"/busy.html")
	check(t, run.Start())
	var recordings []client.Recording
	fixture.Eventually(t, "the recording has the page", func() bool {
		recordings = must(c.ListRecordings(t.Context(), ""))(t)
		return len(recordings) > 0 && anyHas(timelineLines(t, c, recordings[0].ID), "frame blue")
	})
	_, _ = c.WriteFile(t.Context(), recordings[0].SandboxID, "/tmp/seen", strings.NewReader(""), 0) // the sandbox may end before it answers
	run.exits(t, 0)
	wantContains(t, "its note", run.stderr.String(), "cubby open "+recordings[0].ID)
	wantInOrder(t, timelineLines(t, c, recordings[0].ID), "navigation /busy.html", "frame blue", "exit ", "event deleted")
}
