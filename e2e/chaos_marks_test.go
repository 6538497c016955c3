package e2e

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"cubby/client"
)

// Each script writes the mark $MARK to its places, unless $MARK is 0, and prints the newest mark of each place.
// A write that was cut off may land after a later one, so a mark never replaces a greater. It may also leave a
// file with no mark in it.
const (
	markFolders = `set -e; for place in $FOLDERS; do
		mkdir -p $place/marks; [ $MARK = 0 ] || { echo $MARK > $place/marks/$MARK.new; mv $place/marks/$MARK.new $place/marks/$MARK.mark; }
		[ $place != /mnt/volume ] || [ $MARK = 0 ] || sync -f $place
		echo $place $({ echo 0; find $place/marks -name '*.mark' -exec cat {} +; } | tr -d '\0' | sort -n | tail -1)
	done`
	markPage = `printf '%s' "window.mark = Math.max(window.mark ?? 0, $MARK); baked = () => +document.cookie.slice(5);
		document.cookie = 'mark=' + Math.max(baked(), $MARK); 'page ' + mark + ' cookie ' + baked()" > /dev/shm/mark$$.js
		python3 -S -c "$EVALUATOR" $([ -e opened ] || echo $PAGE) < /dev/shm/mark$$.js || { tail /var/log/cubby-browser.log* >&2; exit 1; }
		touch opened`
	// onVolume is the one place that no crash may rewind.
	onVolume = "/mnt/volume"
	inMemory = "/dev/shm"
)

// expectedMarks describes the marks that a sandbox or a snapshot must hold.
type expectedMarks struct {
	id      string
	browser bool
	// written has every mark that its lineage was ever sent.
	written []int64
	// seen has the mark of each place at seenAt. A place may have an older mark only if the sandbox has reported a
	// crash since.
	seen   map[string]int64
	seenAt time.Time
	// saved has the marks that were acknowledged as saved by savedAt. A place may have an older mark only if the
	// sandbox has reported damage since.
	saved   map[string]int64
	savedAt time.Time
	// origin has the oldest marks that the sandbox can have been created with.
	origin map[string]int64
}

func (m *expectedMarks) script() client.ExecRequest {
	if m.browser {
		return client.ExecRequest{Cmd: markFolders + "\n" + markPage, Env: map[string]string{"FOLDERS": "/root"}}
	}
	return client.ExecRequest{Cmd: markFolders, Env: map[string]string{"FOLDERS": "/root " + inMemory + " " + onVolume}}
}

// reportedSince reports whether any event of the given kinds has happened since a time.
func reportedSince(events []client.Event, since time.Time, kinds ...string) bool {
	return slices.ContainsFunc(events, func(event client.Event) bool {
		return slices.Contains(kinds, event.Type) && !event.Time.Before(since.Truncate(time.Millisecond))
	})
}

// floor returns the oldest mark that each place may hold after the events.
func (m *expectedMarks) floor(events []client.Event) map[string]int64 {
	least := maps.Clone(m.seen)
	if reportedSince(events, m.seenAt, "crashed", "recovered") {
		least = maps.Clone(m.saved)
		if reportedSince(events, m.savedAt, "damaged") {
			least = maps.Clone(m.origin)
		}
		least[onVolume] = m.seen[onVolume]
		// A sandbox whose volume has changed since its save point boots from the save point's disk, and reports that.
		if slices.ContainsFunc(events, func(event client.Event) bool { return strings.Contains(event.Reason, "has changed since") }) {
			least[inMemory] = 0
		}
	}
	return least
}

// copyAs describes a copy that was made before the events were read. The copy can never hold older marks than
// it began with.
func (m *expectedMarks) copyAs(id string, events []client.Event, asked time.Time) *expectedMarks {
	least := m.floor(events)
	return &expectedMarks{id: id, browser: m.browser, written: slices.Clone(m.written), seen: least, saved: least, origin: least, seenAt: asked, savedAt: asked}
}

// visit writes a mark in a sandbox, unless the mark is 0, and checks the marks that it finds against the
// expected marks.
func (u *user) visit(ctx context.Context, m *expectedMarks, mark int64) error {
	request, began := m.script(), time.Now()
	maps.Copy(request.Env, map[string]string{"MARK": fmt.Sprint(mark), "PAGE": u.page, "EVALUATOR": u.evaluator})
	request.TimeoutSeconds, m.written = 60, append(m.written, mark)
	result, err := u.c.Exec(ctx, m.id, request)
	if err != nil {
		return err
	}
	if result.ExitCode != 0 {
		return fmt.Errorf("%w with %d: %s", errScript, result.ExitCode, result.Stderr)
	}
	events, err := u.c.ListEvents(ctx, m.id)
	if err != nil {
		return err
	}
	found, least := map[string]int64{}, m.floor(events)
	for pair := range slices.Chunk(strings.Fields(result.Stdout), 2) {
		place := pair[0]
		value, err := strconv.ParseInt(pair[len(pair)-1], 10, 64)
		found[place] = value
		if err != nil || value < max(least[place], mark) || !slices.Contains(m.written, value) {
			u.t.Errorf("%s has %v, and must have one of its own from %d on.\nIt is %+v,\nand its events are %+v", m.id, pair, max(least[place], mark), m, events)
		}
	}
	wantEqual(u.t, "places in "+result.Stdout, len(found), 3)
	u.count("check: a sandbox's marks")
	if mark == 0 && reportedSince(events, m.seenAt, "recovered") {
		u.count("check: a sandbox's marks, after a recovery")
	}
	m.seen, m.seenAt = found, began
	return nil
}
