package supervisor

import (
	"cmp"
	"fmt"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/launch"
)

var startEventTypes = map[launch.Reason]core.EventType{
	launch.Create:  core.EventCreated,
	launch.Fork:    core.EventCreated,
	launch.Wake:    core.EventWoken,
	launch.Reset:   core.EventReset,
	launch.Recover: core.EventRecovered,
}

// startEvent tells a sandbox's owner what the sandbox started from. Before is the record from before the start.
func startEvent(before core.Sandbox, result launch.Result) core.Event {
	source := describeSource(before, result.From)
	event := newEvent(startEventTypes[result.Reason], "it was restored from "+source)
	event.SnapshotID = result.From.ID
	if result.WhyCold != "" {
		event.Reason = fmt.Sprintf(
			"it was booted from the disk of %s, with its saved cookies and without its memory, because %s",
			source, result.WhyCold)
	}
	if result.Reason == launch.Recover {
		event.Lost = timeLost(before, result.From, event.Time)
		event.Reason += fmt.Sprintf("; up to %.1f seconds of its life were lost", event.Lost.Seconds())
	}
	return event
}

func describeSource(before core.Sandbox, from core.Snapshot) string {
	if from.ID == "" {
		return "template " + before.Template
	}
	source := "snapshot " + from.ID
	if from.Kind == core.SavePoint {
		source = "save point " + from.ID
	}
	if from.Host != "" && from.Host != before.Host {
		source += " of host " + from.Host
	}
	return source
}

// timeLost is how long a sandbox ran after the state that it recovers from.
func timeLost(before core.Sandbox, from core.Snapshot, now time.Time) time.Duration {
	since := cmp.Or(from.CreatedAt, before.CreatedAt)
	// Time asleep is not lost: the machine that crashed had started from this very state.
	if from.ID == before.HeadID && before.StartedAt.After(since) {
		since = before.StartedAt
	}
	until := cmp.Or(before.StoppedAt, now)
	return max(until.Sub(since), time.Millisecond)
}
