package guest

import (
	_ "embed"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/pending"
)

//go:embed math_random.js
var mathRandomScript string

// autoAttach pauses each new target until the target has been given mathRandomScript.
var autoAttach = devtools.Params{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true}

// pageGuard gives every page, frame and worker a Math.random that differs in each copy of a snapshot. The replacement
// runs before the page's own scripts, which may keep the function that they find.
// pageGuard also gives every page the tracker of pending work, and dismisses the dialogs that no client will answer.
type pageGuard struct {
	tools   *devtools.Conn
	visited func(url string)
	// dialogs has the open dialog's event for each session that has one.
	dialogs sync.Map
}

func (g *pageGuard) onEvent(event devtools.Message) {
	switch event.Method {
	case "Target.attachedToTarget":
		var attached struct {
			SessionID  string
			TargetInfo struct{ Type string }
		}
		if json.Unmarshal(event.Params, &attached) == nil {
			g.prepare(devtools.Session{Conn: g.tools, ID: attached.SessionID}, attached.TargetInfo.Type)
		}
	case "Target.targetInfoChanged":
		var changed struct{ TargetInfo struct{ Type, URL string } }
		if json.Unmarshal(event.Params, &changed) == nil && changed.TargetInfo.Type == "page" {
			g.visited(changed.TargetInfo.URL)
		}
	case "Page.javascriptDialogOpening":
		g.dialogs.Store(event.SessionID, &event)
		go g.dismissIfUnattended(&event)
	case "Page.javascriptDialogClosed":
		g.dialogs.Delete(event.SessionID)
	default:
		downloaded.OnEvent(event)
	}
}

// prepare installs the scripts in a new, paused target, and lets the target run.
func (g *pageGuard) prepare(session devtools.Session, kind string) {
	switch kind {
	case "page":
		session.Tell("Page.addScriptToEvaluateOnNewDocument",
			devtools.Params{"source": pending.Tracker, "runImmediately": true})
		fallthrough
	case "iframe", "background_page":
		session.Tell("Page.enable", nil)
		session.Tell("Page.addScriptToEvaluateOnNewDocument",
			devtools.Params{"source": mathRandomScript, "runImmediately": true})
		session.Tell("Target.setAutoAttach", autoAttach)
	case "worker":
		session.Tell("Target.setAutoAttach", autoAttach)
		fallthrough
	case "shared_worker", "service_worker":
		session.Tell("Runtime.evaluate", devtools.Params{"expression": mathRandomScript})
	}
	session.Tell("Runtime.runIfWaitingForDebugger", nil)
}

// dismissIfUnattended dismisses a dialog once no client is left to answer it. An open dialog would hang the next
// client. The browser would do this itself, but it takes the agent for a client that answers dialogs.
func (g *pageGuard) dismissIfUnattended(opening *devtools.Message) {
	var dialog struct{ Type string }
	_ = json.Unmarshal(opening.Params, &dialog) // a dialog of unknown type is dismissed
	// Only the clients that were connected when the dialog opened have been told of it.
	notified := browserClients()
	wasNotified := func(client string) bool { return slices.Contains(notified, client) }
	for slices.ContainsFunc(browserClients(), wasNotified) {
		time.Sleep(200 * time.Millisecond)
		if open, _ := g.dialogs.Load(opening.SessionID); open != opening {
			return
		}
	}
	if g.dialogs.CompareAndDelete(opening.SessionID, opening) {
		page := devtools.Session{Conn: g.tools, ID: opening.SessionID}
		page.Tell("Page.handleJavaScriptDialog", devtools.Params{"accept": dialog.Type == "beforeunload"})
	}
}

// browserClients returns the socket address of each of the resident browser's clients, except those that only watch.
func browserClients() (clients []string) {
	table, _ := os.ReadFile("/proc/net/tcp") // the kernel always has it
	const established = "01"
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		if len(fields) < 4 || fields[1] != loopbackInTable(browserPort) || fields[3] != established {
			continue
		}
		if _, watches := watchers.Load(fields[2]); !watches {
			clients = append(clients, fields[2])
		}
	}
	return clients
}
