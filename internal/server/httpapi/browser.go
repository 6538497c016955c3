package httpapi

import (
	"context"
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"cubby/client"
	"cubby/internal/browser/drive"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host/netpolicy"
	"cubby/internal/host/records"
	"cubby/internal/host/supervisor"
	"cubby/internal/network/writes"
	"cubby/internal/profile"
	"cubby/internal/server/liveview"
	"cubby/internal/storage/store"
)

// browserHandlers serves the browser calls that need no script.
type browserHandlers struct {
	sandboxes *supervisor.Registry
	controls  *liveview.Controls
	records   *records.Service
	store     *store.Store
	profiles  *profile.Manager
	turns     *drive.Turns
	network   *netpolicy.Service
	writes    *writes.Service
}

func (h browserHandlers) addRoutes(api *routeTable) {
	binary := &huma.MediaType{Schema: &huma.Schema{Type: "string", Format: "binary"}}
	handle(api, route{
		pattern: "GET /v1/sandboxes/{id}/browser/tabs", id: "listTabs", resource: aSandbox(fleet.Wakes),
		summary: "List the resident browser's tabs, oldest first",
	}, h.listTabs)
	handle(api, route{
		pattern: "DELETE /v1/sandboxes/{id}/browser/tabs/{tab}", id: "closeTab", resource: aSandbox(fleet.Wakes),
		summary: "Close a tab, even one that hangs",
	}, h.closeTab)
	handleAction(api, h, route{
		pattern: "POST /v1/sandboxes/{id}/browser/navigate", id: "navigate", resource: aSandbox(fleet.Wakes),
		summary: "Load a page, and wait for it to settle",
	}, drive.Sandbox.Navigate)
	handleAction(api, h, route{
		pattern: "POST /v1/sandboxes/{id}/browser/click", id: "click", resource: aSandbox(fleet.Wakes),
		summary: "Click an element with the mouse",
	}, drive.Sandbox.Click)
	handleAction(api, h, route{
		pattern: "POST /v1/sandboxes/{id}/browser/type", id: "type", resource: aSandbox(fleet.Wakes),
		summary: "Replace a field's text, or choose an option",
	}, drive.Sandbox.Type)
	handleAction(api, h, route{
		pattern: "POST /v1/sandboxes/{id}/browser/press", id: "press", resource: aSandbox(fleet.Wakes),
		summary: "Press a key in whatever has the focus",
	}, drive.Sandbox.Press)
	handleAction(api, h, route{
		pattern: "POST /v1/sandboxes/{id}/browser/choose-files", id: "chooseFiles", resource: aSandbox(fleet.Wakes),
		summary: "Give files of the sandbox to a file input",
	}, drive.Sandbox.ChooseFiles)
	handleReading(api, h, route{
		pattern: "GET /v1/sandboxes/{id}/browser/markdown", id: "getMarkdown", resource: aSandbox(fleet.Wakes),
		summary: "Read what a tab shows, as Markdown",
	}, drive.Sandbox.Markdown)
	handleReading(api, h, route{
		pattern: "GET /v1/sandboxes/{id}/browser/accessibility", id: "getAccessibility",
		resource: aSandbox(fleet.Wakes),
		summary:  "Read a tab's accessibility tree, with a ref for each element that can be acted on",
	}, drive.Sandbox.Accessibility)
	handleRaw(api, route{
		pattern: "GET /v1/sandboxes/{id}/browser/screenshot", id: "getScreenshot", resource: aSandbox(fleet.Wakes),
		produces: map[string]*huma.MediaType{"image/png": binary, "image/jpeg": binary},
		summary:  "Take a picture of a tab",
	}, h.screenshot)
	handleRaw(api, route{
		pattern: "GET /v1/sandboxes/{id}/browser/pdf", id: "getPDF", resource: aSandbox(fleet.Wakes),
		produces: map[string]*huma.MediaType{"application/pdf": binary},
		summary:  "Print a tab",
	}, h.pdf)
}

// withBrowser runs a browser call, which counts as use.
func withBrowser[T any](
	ctx context.Context, h browserHandlers, key core.Key, id string,
	work func(context.Context, drive.Sandbox) (T, error),
) (T, error) {
	return inSession(ctx, h.sandboxes.Use, key, id, func(session *supervisor.Session) (result T, err error) {
		// Wait while a person has taken over: the call must not fight them for the page, or read what they type.
		if err := h.controls.Await(session.Context, id, takeoverTimeout); err != nil {
			return result, err
		}
		record, err := h.records.Get(ctx, key.Tenant, id)
		if err != nil {
			return result, err
		}
		generation, err := h.store.Templates.Generation(ctx, record.GenerationID)
		if err != nil {
			return result, err
		}
		if len(generation.Config.Browser) == 0 {
			return result, core.Errorf(core.CodeConflict,
				"template %s has no resident browser; use a sandbox of one that has, such as %s",
				record.Template, core.BrowserTemplate)
		}
		loginPage, err := h.profiles.LoginPage(ctx, record.Binding)
		if err != nil {
			return result, err
		}
		return work(session.Context, drive.Sandbox{
			ID: record.ID, Agent: session.Agent, Turns: h.turns, LoginPage: loginPage, Reserve: exchangeOf(ctx).account.reserve,
			Writes: callWrites{h.writes.Follow(id)},
			Egress: func() []core.Egress {
				log, _ := h.network.Log(ctx, key.Tenant, id) // the log only adds detail to an error
				return log
			},
			Remedy: func(blocked core.Egress) string {
				policies, _ := h.network.Policies(ctx, key.Tenant, id) // as above
				return policies.Advisor().Remedy([]core.Egress{blocked})
			},
		})
	})
}

func handleAction[Request any](
	api *routeTable, h browserHandlers, r route,
	act func(drive.Sandbox, context.Context, Request) (client.Page, error),
) {
	handle(api, r, func(ctx context.Context, key core.Key, in *struct {
		InSandbox
		Body Request
	},
	) (*body[client.Page], error) {
		return reply(withBrowser(ctx, h, key, in.ID, func(ctx context.Context, box drive.Sandbox) (client.Page, error) {
			return act(box, ctx, in.Body)
		}))
	})
}

func handleReading(
	api *routeTable, h browserHandlers, r route,
	read func(drive.Sandbox, context.Context, client.ReadOptions) (client.PageText, error),
) {
	handle(api, r, func(ctx context.Context, key core.Key, in *struct {
		InSandbox
		client.ReadOptions
	},
	) (*body[client.PageText], error) {
		return reply(withBrowser(ctx, h, key, in.ID, func(ctx context.Context, box drive.Sandbox) (client.PageText, error) {
			return read(box, ctx, in.ReadOptions)
		}))
	})
}

func (h browserHandlers) listTabs(ctx context.Context, key core.Key, in *InSandbox) (*body[[]client.Tab], error) {
	return reply(withBrowser(ctx, h, key, in.ID, func(ctx context.Context, box drive.Sandbox) ([]client.Tab, error) {
		return box.Tabs(ctx)
	}))
}

func (h browserHandlers) closeTab(ctx context.Context, key core.Key, in *struct {
	InSandbox
	Tab string `path:"tab" maxLength:"64"`
},
) (*none, error) {
	return withBrowser(ctx, h, key, in.ID, func(ctx context.Context, box drive.Sandbox) (*none, error) {
		return nil, box.CloseTab(ctx, in.Tab)
	})
}

func (h browserHandlers) screenshot(w http.ResponseWriter, r *http.Request, key core.Key, in *struct {
	InSandbox
	client.ScreenshotOptions
},
) error {
	var mediaType string
	capture := func(ctx context.Context, box drive.Sandbox) (picture []byte, err error) {
		picture, mediaType, err = box.Screenshot(ctx, in.ScreenshotOptions)
		return picture, err
	}
	picture, err := withBrowser(r.Context(), h, key, in.ID, capture)
	if err != nil {
		return err
	}
	return writeCapture(w, mediaType, picture)
}

func (h browserHandlers) pdf(w http.ResponseWriter, r *http.Request, key core.Key, in *struct {
	InSandbox
	client.PDFOptions
},
) error {
	document, err := withBrowser(r.Context(), h, key, in.ID, func(ctx context.Context, box drive.Sandbox) ([]byte, error) {
		return box.PDF(ctx, in.PDFOptions)
	})
	if err != nil {
		return err
	}
	return writeCapture(w, "application/pdf", document)
}

func writeCapture(w http.ResponseWriter, mediaType string, content []byte) error {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	_, err := w.Write(content)
	return err
}
