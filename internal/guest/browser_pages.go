package guest

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"os"
	"slices"
	"sync"
	"time"

	"cubby/internal/guest/proto/devtools"
)

//go:embed math_random.js
var mathRandomScript string

// autoAttach holds each new target until it has been given the script.
var autoAttach = devtools.Params{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true}

// pageGuard gives every page, frame and worker a Math.random that differs in
// each copy. It comes before the page's own scripts, which may keep the function that they find.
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

func (g *pageGuard) prepare(session devtools.Session, kind string) {
	switch kind {
	case "page", "iframe", "background_page":
		session.Tell("Page.enable", nil)
		session.Tell("Page.addScriptToEvaluateOnNewDocument", devtools.Params{"source": mathRandomScript, "runImmediately": true})
		session.Tell("Target.setAutoAttach", autoAttach)
	case "worker":
		session.Tell("Target.setAutoAttach", autoAttach)
		fallthrough
	case "shared_worker", "service_worker":
		session.Tell("Runtime.evaluate", devtools.Params{"expression": mathRandomScript})
	}
	session.Tell("Runtime.runIfWaitingForDebugger", nil)
}

// dismissIfUnattended does what the browser would, if it did not take the agent
// for a client that answers dialogs. An open one would hang the next client.
func (g *pageGuard) dismissIfUnattended(opening *devtools.Message) {
	var dialog struct{ Type string }
	_ = json.Unmarshal(opening.Params, &dialog) // one of unknown type is dismissed
	// Only those that were there when it opened can have heard of it.
	for witnesses := browserClients(); slices.ContainsFunc(browserClients(), func(client string) bool { return slices.Contains(witnesses, client) }); {
		time.Sleep(200 * time.Millisecond)
		if open, _ := g.dialogs.Load(opening.SessionID); open != opening {
			return
		}
	}
	if g.dialogs.CompareAndDelete(opening.SessionID, opening) {
		devtools.Session{Conn: g.tools, ID: opening.SessionID}.Tell("Page.handleJavaScriptDialog", devtools.Params{"accept": dialog.Type == "beforeunload"})
	}
}

// browserClients returns the address of each one's socket, but for those that only watch.
func browserClients() (clients []string) {
	sockets, _ := os.ReadFile("/proc/net/tcp") // the kernel always has it
	const established = "01"
	for line := range bytes.Lines(sockets) {
		if fields := bytes.Fields(line); len(fields) > 3 && string(fields[1]) == loopbackInTable(browserPort) && string(fields[3]) == established {
			if _, watches := watchers.Load(string(fields[2])); !watches {
				clients = append(clients, string(fields[2]))
			}
		}
	}
	return clients
}
