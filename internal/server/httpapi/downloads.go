package httpapi

import (
	"context"
	"net/http"
	"slices"
	"time"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/supervisor"
)

const (
	downloadPoll = 50 * time.Millisecond
	// downloadGrace is how long to wait for a download that has not begun, as just after a click.
	downloadGrace = 2 * time.Second
	// downloadStall is how long to wait for a download that gets no byte.
	downloadStall = 2 * time.Minute
)

func (h fileHandlers) addDownloadRoutes(api *routeTable) {
	handle(api, route{
		pattern: "GET /v1/sandboxes/{id}/browser/downloads", id: "listDownloads", resource: aSandbox(fleet.Wakes),
		summary: "List the resident browser's latest 500 downloads, oldest first",
	}, h.listDownloads)
	handleRaw(api, route{
		pattern: "GET /v1/sandboxes/{id}/browser/downloads/{download}", id: "readDownload",
		resource: aSandbox(fleet.Wakes), produces: rawBytes,
		summary: "Wait for a download to end, and fetch it; a failure part-way cuts the connection",
	}, h.readDownload)
}

func showDownload(d wire.Download) client.Download {
	return client.Download{ID: d.ID, Name: d.Name, URL: d.URL, State: string(d.State), Bytes: d.Bytes, Path: d.Path}
}

func (h fileHandlers) listDownloads(
	ctx context.Context, key core.Key, in *InSandbox,
) (*body[[]client.Download], error) {
	list := func(session *supervisor.Session) ([]wire.Download, error) {
		return session.Agent.Downloads(session.Context)
	}
	downloads, err := inSession(ctx, h.sandboxes.Use, key, in.ID, list)
	return reply(convertAll(downloads, showDownload), err)
}

func (h fileHandlers) readDownload(w http.ResponseWriter, r *http.Request, key core.Key, in *struct {
	InSandbox
	Download string `path:"download" maxLength:"255" doc:"An id, or a name, which means the newest of that name."`
},
) error {
	var download wire.Download
	err := useSandbox(r, h.sandboxes, key, in.ID, func(session *supervisor.Session) (err error) {
		download, err = awaitDownload(session, in.Download)
		return err
	})
	if err != nil {
		return err
	}
	return h.readFile(w, r, key, &AtPath{in.InSandbox, download.Path})
}

func awaitDownload(session *supervisor.Session, idOrName string) (found wire.Download, err error) {
	for changed := time.Now(); ; time.Sleep(downloadPoll) {
		all, err := session.Agent.Downloads(session.Context)
		if err != nil {
			return found, err
		}
		slices.Reverse(all)
		at := slices.IndexFunc(all, func(d wire.Download) bool { return d.ID == idOrName || d.Name == idOrName })
		if at >= 0 && all[at] != found {
			// By id from now on, so that a later one of the same name does not take its place.
			found, idOrName, changed = all[at], all[at].ID, time.Now()
		}
		switch {
		case at < 0 && time.Since(changed) > downloadGrace:
			return found, core.Errorf(core.CodeDownloadNotFound,
				"the sandbox's browser has no download %.80q; list them to see which it has", idOrName)
		case found.State == wire.Downloaded:
			return found, nil
		case found.State == wire.DownloadFailed:
			return found, core.Errorf(core.CodePageFailed,
				"the download of %.80q was cancelled or cut short; start it again", found.Name)
		case time.Since(changed) > downloadStall:
			return found, core.Errorf(core.CodePageFailed,
				"the download of %.80q has got no byte for %v; ask again, or start it again",
				found.Name, downloadStall)
		}
	}
}
