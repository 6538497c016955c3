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
	"cubby/internal/host/supervisor"
)

// browserRoutes serves the browser calls that need no script.
type browserRoutes struct {
	*server
	turns drive.Turns
}

func (s *server) addBrowserRoutes() {
	b, binary := &browserRoutes{server: s}, &huma.MediaType{Schema: &huma.Schema{Type: "string", Format: "binary"}}
	handle(s, route{
		pattern: "GET /v1/sandboxes/{id}/browser/tabs", id: "listTabs", resource: aSandbox(fleet.Wakes),
		summary: "List the resident browser's tabs, oldest first",
	}, b.listTabs)
	handle(s, route{
		pattern: "DELETE /v1/sandboxes/{id}/browser/tabs/{tab}", id: "closeTab", resource: aSandbox(fleet.Wakes),
		summary: "Close a tab, even one that hangs",
	}, b.closeTab)
	handleAction(b, route{
		pattern: "POST /v1/sandboxes/{id}/browser/navigate", id: "navigate", resource: aSandbox(fleet.Wakes),
		summary: "Load a page, and wait for it to settle",
	}, drive.Sandbox.Navigate)
	handleAction(b, route{
		pattern: "POST /v1/sandboxes/{id}/browser/click", id: "click", resource: aSandbox(fleet.Wakes),
		summary: "Click an element with the mouse",
	}, drive.Sandbox.Click)
	handleAction(b, route{
		pattern: "POST /v1/sandboxes/{id}/browser/type", id: "type", resource: aSandbox(fleet.Wakes),
		summary: "Replace a field's text, or choose an option",
	}, drive.Sandbox.Type)
	handleAction(b, route{
		pattern: "POST /v1/sandboxes/{id}/browser/press", id: "press", resource: aSandbox(fleet.Wakes),
		summary: "Press a key in whatever has the focus",
	}, drive.Sandbox.Press)
	handleAction(b, route{
		pattern: "POST /v1/sandboxes/{id}/browser/choose-files", id: "chooseFiles", resource: aSandbox(fleet.Wakes),
		summary: "Give files of the sandbox to a file input",
	}, drive.Sandbox.ChooseFiles)
	handleReading(b, route{
		pattern: "GET /v1/sandboxes/{id}/browser/markdown", id: "getMarkdown", resource: aSandbox(fleet.Wakes),
		summary: "Read what a tab shows, as Markdown",
	}, drive.Sandbox.Markdown)
	handleReading(b, route{
		pattern: "GET /v1/sandboxes/{id}/browser/accessibility", id: "getAccessibility",
		resource: aSandbox(fleet.Wakes),
		summary:  "Read a tab's accessibility tree, with a ref for each element that can be acted on",
	}, drive.Sandbox.Accessibility)
	handleRaw(s, route{
		pattern: "GET /v1/sandboxes/{id}/browser/screenshot", id: "getScreenshot", resource: aSandbox(fleet.Wakes),
		produces: map[string]*huma.MediaType{"image/png": binary, "image/jpeg": binary},
		summary:  "Take a picture of a tab",
	}, b.screenshot)
	handleRaw(s, route{
		pattern: "GET /v1/sandboxes/{id}/browser/pdf", id: "getPDF", resource: aSandbox(fleet.Wakes),
		produces: map[string]*huma.MediaType{"application/pdf": binary},
		summary:  "Print a tab",
	}, b.pdf)
}

// driving runs a browser call, which counts as use.
func driving[T any](ctx context.Context, b *browserRoutes, key core.Key, id string, work func(context.Context, drive.Sandbox) (T, error)) (T, error) {
	return inSession(ctx, b.Host.Sandboxes.Use, key, id, func(session *supervisor.Session) (result T, err error) {
		// Neither to fight a person for the page, nor to read what they type.
		if err := b.Controls.Await(session.Context, id, takeoverPatience); err != nil {
			return result, err
		}
		record, err := b.Host.Records.Get(ctx, key.Tenant, id)
		if err != nil {
			return result, err
		}
		generation, err := b.Store.Generation(ctx, record.GenerationID)
		if err != nil {
			return result, err
		}
		if len(generation.Config.Browser) == 0 {
			return result, core.Errorf(core.CodeConflict, "template %s has no resident browser; use a sandbox of one that has, such as %s", record.Template, core.BrowserTemplate)
		}
		loginPage, err := b.Profiles.LoginPage(ctx, record.Binding)
		if err != nil {
			return result, err
		}
		return work(session.Context, drive.Sandbox{
			ID: record.ID, Agent: session.Agent, Turns: &b.turns, LoginPage: loginPage, Reserve: exchangeOf(ctx).account.reserve,
			Egress: func() []core.Egress {
				log, _ := b.Host.Network.Log(ctx, key.Tenant, id) // it only adds to an error
				return log
			},
			Remedy: func(blocked core.Egress) string {
				policies, _ := b.Host.Network.Policies(ctx, key.Tenant, id) // as above
				return policies.Advisor().Remedy([]core.Egress{blocked})
			},
		})
	})
}

func handleAction[Request any](b *browserRoutes, r route, act func(drive.Sandbox, context.Context, Request) (client.Page, error)) {
	handle(b.server, r, func(ctx context.Context, key core.Key, in *struct {
		InSandbox
		Body Request
	},
	) (*body[client.Page], error) {
		return reply(driving(ctx, b, key, in.ID, func(ctx context.Context, box drive.Sandbox) (client.Page, error) { return act(box, ctx, in.Body) }))
	})
}

func handleReading(b *browserRoutes, r route, read func(drive.Sandbox, context.Context, client.ReadOptions) (client.PageText, error)) {
	handle(b.server, r, func(ctx context.Context, key core.Key, in *struct {
		InSandbox
		client.ReadOptions
	},
	) (*body[client.PageText], error) {
		return reply(driving(ctx, b, key, in.ID, func(ctx context.Context, box drive.Sandbox) (client.PageText, error) {
			return read(box, ctx, in.ReadOptions)
		}))
	})
}

func (b *browserRoutes) listTabs(ctx context.Context, key core.Key, in *InSandbox) (*body[[]client.Tab], error) {
	return reply(driving(ctx, b, key, in.ID, func(ctx context.Context, box drive.Sandbox) ([]client.Tab, error) { return box.Tabs(ctx) }))
}

func (b *browserRoutes) closeTab(ctx context.Context, key core.Key, in *struct {
	InSandbox
	Tab string `path:"tab" maxLength:"64"`
},
) (*none, error) {
	return driving(ctx, b, key, in.ID, func(ctx context.Context, box drive.Sandbox) (*none, error) { return nil, box.CloseTab(ctx, in.Tab) })
}

func (b *browserRoutes) screenshot(w http.ResponseWriter, r *http.Request, key core.Key, in *struct {
	InSandbox
	client.ScreenshotOptions
},
) error {
	var mediaType string
	picture, err := driving(r.Context(), b, key, in.ID, func(ctx context.Context, box drive.Sandbox) (picture []byte, err error) {
		picture, mediaType, err = box.Screenshot(ctx, in.ScreenshotOptions)
		return picture, err
	})
	if err != nil {
		return err
	}
	return writeCapture(w, mediaType, picture)
}

func (b *browserRoutes) pdf(w http.ResponseWriter, r *http.Request, key core.Key, in *struct {
	InSandbox
	client.PDFOptions
},
) error {
	document, err := driving(r.Context(), b, key, in.ID, func(ctx context.Context, box drive.Sandbox) ([]byte, error) { return box.PDF(ctx, in.PDFOptions) })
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
