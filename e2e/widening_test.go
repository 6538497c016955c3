package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"cubby/client"
)

var (
	wideningSeed  = flag.Uint64("widening.seed", 1, "seeds TestNoSequenceOfStepsWidensAPolicy")
	wideningSteps = flag.Int("widening.steps", 40, "how many steps that takes")
)

// policyWalk changes a sandbox's policy at random, and judges each step by the sites that the guest then reaches.
type policyWalk struct {
	t      *testing.T
	random *rand.Rand
	urls   []string
	box    box
	// saved has what each snapshot's sandbox reached when it was taken.
	saved     map[string][]string
	snapshots []string
}

func (w *policyWalk) reached() []string {
	return strings.Fields(w.box.sh("for url in " + strings.Join(w.urls, " ") + "; do curl -s -o /dev/null $url && echo $url; done; true"))
}

// change returns a policy as JSON, whose fields are each left out, null, empty or filled, and the sites that
// it may open.
func (w *policyWalk) change() (text string, mayOpen []string) {
	fields := map[string]any{}
	for _, name := range []string{"allow", "allow_also", "deny"} {
		url := w.urls[w.random.IntN(len(w.urls))]
		switch w.random.IntN(6) {
		case 0:
			fields[name] = nil
		case 1:
			fields[name] = []string{}
		case 2:
			fields[name] = []string{url}
			if name != "deny" {
				mayOpen = append(mayOpen, url)
			}
		}
	}
	if w.random.IntN(3) == 0 {
		fields["max_kb_per_second"] = 500
	}
	if fields["allow"] == nil && w.random.IntN(8) == 0 {
		fields["open"], mayOpen = true, w.urls
	}
	return string(must(json.Marshal(fields))(w.t)), mayOpen
}

func (w *policyWalk) send(method, path, body string) string {
	answer := shared.send(w.t, shared.Key, method, path, body)
	if answer.status >= http.StatusBadRequest {
		w.t.Fatalf("%s %s %s: %s", method, path, body, answer.body)
	}
	return answer.body
}

// moveTo goes on with the sandbox in a reply.
func (w *policyWalk) moveTo(reply string) {
	var made struct {
		client.Sandbox
		Fork *client.Sandbox `json:"sandbox"`
	}
	check(w.t, json.Unmarshal([]byte(reply), &made))
	w.box.delete()
	if made.Fork != nil {
		made.Sandbox = *made.Fork
	}
	w.box = deleteAtEnd(w.t, shared.Client, made.Sandbox)
}

// step returns what it did, and the most that the sandbox may reach afterwards.
func (w *policyWalk) step(number int, before []string) (string, []string) {
	change, mayOpen := w.change()
	path := "/v1/sandboxes/" + w.box.ID
	kind := w.random.IntN(8)
	switch {
	case kind == 0 || len(w.snapshots) == 0:
		id := w.box.snapshot(fmt.Sprint("widening-", number)).ID
		w.saved[id], w.snapshots = before, append(w.snapshots, id)
		return "snapshot", before
	case kind == 1:
		id := w.snapshots[w.random.IntN(len(w.snapshots))]
		w.moveTo(w.send(http.MethodPost, "/v1/sandboxes", `{"from_snapshot": "`+id+`", "network": `+change+`}`))
		return "restore with " + change, slices.Concat(w.saved[id], mayOpen)
	case kind == 2:
		w.box.reset(client.ResetRequest{Snapshot: w.snapshots[w.random.IntN(len(w.snapshots))]})
		return "reset", before
	case kind == 3:
		w.box.hibernate()
		w.send(http.MethodPut, path+"/network", change)
		return "edit while hibernated with " + change, slices.Concat(before, mayOpen)
	case kind <= 5:
		w.moveTo(w.send(http.MethodPost, path+"/fork", `{"network": `+change+`}`))
		return "fork with " + change, slices.Concat(before, mayOpen)
	}
	w.send(http.MethodPut, path+"/network", change)
	return "edit with " + change, slices.Concat(before, mayOpen)
}

func TestNoSequenceOfStepsWidensAPolicy(t *testing.T) {
	t.Parallel()
	w := &policyWalk{t: t, random: rand.New(rand.NewPCG(*wideningSeed, 0)), saved: map[string][]string{}}
	for _, name := range []string{"a", "b", "c", "d"} {
		w.urls = append(w.urls, newSite("widening-"+name+".example", blank).url)
	}
	w.box = create(t, shared.Client, client.CreateRequest{Template: "base", Network: allowing(w.urls[0], w.urls[1])})
	reached := w.reached()
	wantEqual(t, "at first", fmt.Sprint(reached), fmt.Sprint(w.urls[:2]))
	for number := range *wideningSteps {
		what, most := w.step(number, reached)
		now := w.reached()
		t.Logf("%s: %d sites", what, len(now))
		for _, url := range now {
			if !slices.Contains(most, url) {
				t.Fatalf("it reached %s, and after the step it reaches %s", reached, url)
			}
		}
		reached = now
	}
}

func TestAFlagThatRestrictsAForkOnlyRestricts(t *testing.T) {
	t.Parallel()
	own, ads, other := newSite("narrow.example", blank), newSite("narrow-ads.example", blank), newSite("narrow-other.example", blank)
	parent := create(t, shared.Client, client.CreateRequest{Template: "base", Network: allowing(own.url, ads.url)})
	forkWith := func(flags ...string) box {
		id := strings.TrimSpace(shared.cubby(t, append([]string{"sandbox", "fork", parent.ID}, flags...)...).exits(t, 0))
		return deleteAtEnd(t, shared.Client, must(shared.Client.GetSandbox(t.Context(), id))(t))
	}
	forkWith("--deny", ads.url).wantReach("with --deny, a fork", map[*site]bool{own: true, ads: false, other: false})
	forkWith("--max-kb-per-second", "500").wantReach("with a rate, a fork", map[*site]bool{own: true, ads: true, other: false})

	script := fmt.Sprintf("for url in %s %s %s; do curl -s $url && echo $url; done; true", own.url, ads.url, other.url)
	task := writeFiles(t, map[string]string{"task.sh": script}) + "/task.sh"
	run := shared.cubby(t, "run", "--from-snapshot", parent.snapshot("narrowed").ID, "--deny", ads.url, task)
	wantEqual(t, "a task from its snapshot reaches", run.exits(t, 0), own.url+"\n")
}
