package httpapi

import (
	"context"
	"io/fs"
	"net/http"
	"strconv"
	"strings"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/capacity"
	"cubby/internal/host/supervisor"
)

// AtPath is the part of a request that names a file.
type AtPath struct {
	InSandbox
	Path string `query:"path" required:"true" maxLength:"4095" doc:"Absolute, or relative to /workspace."`
}

// fileHandlers serves a sandbox's files, and its browser's downloads.
type fileHandlers struct {
	sandboxes *supervisor.Registry
	ledger    *capacity.Ledger
}

func (h fileHandlers) addRoutes(api *routeTable) {
	handleRaw(api, route{
		pattern: "GET /v1/sandboxes/{id}/fs", id: "readFile", resource: aSandbox(fleet.Wakes), produces: rawBytes,
		summary: "Download a file; a failure part-way cuts the connection",
	}, h.readFile)
	handleRaw(api, route{
		pattern: "PUT /v1/sandboxes/{id}/fs", id: "writeFile", resource: aSandbox(fleet.Wakes), consumes: rawBytes,
		produces: jsonOf[client.WrittenFile](api),
		summary:  "Replace a file atomically, making its parents",
	}, h.writeFile)
	handle(api, route{
		pattern: "DELETE /v1/sandboxes/{id}/fs", id: "deleteFile", resource: aSandbox(fleet.Wakes),
		summary: "Remove a file or a folder",
	}, h.deleteFile)
	handle(api, route{
		pattern: "GET /v1/sandboxes/{id}/fs/stat", id: "statFile", resource: aSandbox(fleet.Wakes),
		summary: "Describe a file, or a link itself",
	}, h.statFile)
	handle(api, route{
		pattern: "GET /v1/sandboxes/{id}/fs/dir", id: "listDir", resource: aSandbox(fleet.Wakes),
		summary: "List a folder",
	}, h.listDir)
	handle(api, route{
		pattern: "POST /v1/sandboxes/{id}/fs/dir", id: "makeDir", resource: aSandbox(fleet.Wakes),
		status:  http.StatusCreated,
		summary: "Make a folder and its parents",
	}, h.makeDir)
	h.addDownloadRoutes(api)
}

// onFile runs a file call, which counts as use.
func onFile[T any](
	ctx context.Context, sandboxes *supervisor.Registry, key core.Key, at AtPath,
	work func(*supervisor.Session) (T, error),
) (result T, err error) {
	if err := core.ValidateText("path", at.Path); err != nil {
		return result, err
	}
	return inSession(ctx, sandboxes.Use, key, at.ID, work)
}

func showFile(file wire.File) client.FileInfo {
	return client.FileInfo{
		Name: string(file.Name), IsDir: file.Mode.IsDir(), Size: file.Size,
		Mode: showMode(file.Mode), MTime: file.MTime, Target: string(file.Target),
	}
}

// showMode prints as ls does; Go's own form differs for links, devices and special bits.
func showMode(mode fs.FileMode) string {
	text := []byte(mode.Perm().String())
	if kind, special := map[fs.FileMode]byte{
		fs.ModeDir: 'd', fs.ModeSymlink: 'l', fs.ModeNamedPipe: 'p', fs.ModeSocket: 's',
		fs.ModeDevice: 'b', fs.ModeDevice | fs.ModeCharDevice: 'c',
	}[mode.Type()]; special {
		text[0] = kind
	}
	for index, flag := range []fs.FileMode{fs.ModeSetuid, fs.ModeSetgid, fs.ModeSticky} {
		if mode&flag != 0 {
			place := 3 * (index + 1)
			text[place] = map[byte]string{'x': "sst", '-': "SST"}[text[place]][index]
		}
	}
	return string(text)
}

func (h fileHandlers) readFile(w http.ResponseWriter, r *http.Request, key core.Key, in *AtPath) error {
	// Whatever the guest put in the file, no browser is to run it.
	w.Header().Set("Content-Type", "application/octet-stream")
	_, err := onFile(r.Context(), h.sandboxes, key, *in, func(session *supervisor.Session) (none, error) {
		return none{}, session.Agent.ReadFile(session.Context, in.Path, w)
	})
	if err == nil && exchangeOf(r.Context()).status == 0 {
		w.WriteHeader(http.StatusOK)
	}
	return err
}

func (h fileHandlers) writeFile(w http.ResponseWriter, r *http.Request, key core.Key, in *struct {
	AtPath
	Mode string `query:"mode" doc:"In octal, such as 0755. Default: the old file's, or 0644."`
},
) error {
	mode, err := strconv.ParseUint("0"+in.Mode, 8, 9)
	if err != nil || (mode == 0 && in.Mode != "") {
		return core.Errorf(core.CodeInvalid, "mode is %.20q, and must be octal, from 0001 to 0777", in.Mode)
	}
	if strings.HasSuffix(in.Path, "/") {
		return core.Errorf(core.CodeInvalid, "path %q ends in a slash; add the file's name", in.Path)
	}
	file, err := onFile(r.Context(), h.sandboxes, key, in.AtPath, func(session *supervisor.Session) (wire.File, error) {
		// A file that the guest's own disk could never hold gets the guest's refusal.
		if r.ContentLength <= int64(session.Size.DiskMB)<<20 {
			if err := h.ledger.RoomOnDisk(max(r.ContentLength, 0)); err != nil {
				return wire.File{}, err
			}
		}
		content := h.ledger.GuardReader(r.Body)
		return session.Agent.WriteFile(session.Context, in.Path, content, r.ContentLength, fs.FileMode(mode))
	})
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, client.WrittenFile{Path: in.Path, Bytes: file.Size})
}

func (h fileHandlers) deleteFile(ctx context.Context, key core.Key, in *struct {
	AtPath
	Recursive bool `query:"recursive" doc:"Also remove a folder that is not empty."`
},
) (*none, error) {
	return onFile(ctx, h.sandboxes, key, in.AtPath, func(session *supervisor.Session) (*none, error) {
		return nil, session.Agent.Remove(session.Context, in.Path, in.Recursive)
	})
}

func (h fileHandlers) statFile(ctx context.Context, key core.Key, in *AtPath) (*body[client.FileInfo], error) {
	file, err := onFile(ctx, h.sandboxes, key, *in, func(session *supervisor.Session) (wire.File, error) {
		return session.Agent.Stat(session.Context, in.Path)
	})
	return reply(showFile(file), err)
}

func (h fileHandlers) makeDir(ctx context.Context, key core.Key, in *AtPath) (*body[client.FileInfo], error) {
	file, err := onFile(ctx, h.sandboxes, key, *in, func(session *supervisor.Session) (wire.File, error) {
		return session.Agent.Mkdir(session.Context, in.Path)
	})
	return reply(showFile(file), err)
}

func (h fileHandlers) listDir(ctx context.Context, key core.Key, in *AtPath) (*body[client.Directory], error) {
	files, err := onFile(ctx, h.sandboxes, key, *in, func(session *supervisor.Session) ([]wire.File, error) {
		return session.Agent.List(session.Context, in.Path)
	})
	return reply(client.Directory{Path: in.Path, Entries: convertAll(files, showFile)}, err)
}
