package httpapi

import (
	"context"
	"errors"
	"net/http"
	"path"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"cubby/client"
	"cubby/internal/browser"
	"cubby/internal/browser/relay"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host"
	"cubby/internal/host/records"
	"cubby/internal/host/supervisor"
	"cubby/internal/server/auth"
)

var errNoWebSocket = core.Errorf(core.CodeInvalid,
	"this is a WebSocket; give its ws:// or wss:// URL to Playwright's connect_over_cdp, "+
		"or as Puppeteer's browserWSEndpoint")

type connectInput struct {
	InSandbox
	Token string `query:"token" doc:"As in cdp_url. It takes the place of the API key."`
}

type launchInput struct {
	Token      string   `query:"token" doc:"An API key, in place of the header. Percent-encode it."`
	Profile    string   `query:"profile" maxLength:"64"`
	Template   string   `query:"template" maxLength:"64" doc:"Default: browser."`
	Snapshot   string   `query:"from_snapshot" maxLength:"64"`
	Allow      []string `query:"allow,explode" doc:"Repeatable: a host that it may reach. Default: the profile's or snapshot's, or else the public internet."`
	Record     bool     `query:"record" doc:"Record its screen and what it does."`
	TTLSeconds int      `query:"ttl_seconds" minimum:"0" maximum:"31536000" doc:"Destroy it after this long without a message. Default: 300."`
}

// cdpHandlers relays the Chrome DevTools Protocol, and revokes the tokens of a sandbox.
type cdpHandlers struct {
	records   *records.Service
	host      *host.Host
	tokens    *auth.Tokens
	creator   sandboxCreator
	connector connector
	errors    errorPresenter
	views     sandboxViews
}

func (h cdpHandlers) addRoutes(api *routeTable) {
	noBody := map[string]*huma.MediaType{}
	handleRaw(api, route{
		pattern: "GET /v1/sandboxes/{id}/cdp", id: "connectCDP", resource: aSandbox(fleet.Wakes),
		queryToken: cdpToken, status: http.StatusSwitchingProtocols, produces: noBody,
		summary: "Speak the Chrome DevTools Protocol with the resident browser, on a WebSocket",
	}, h.connectCDP)
	handleRaw(api, route{
		pattern: "GET /v1/cdp", id: "launchCDP", resource: newSandboxInQuery, queryToken: apiKeyToken,
		status: http.StatusSwitchingProtocols, produces: noBody,
		summary: "Create a sandbox, speak the Chrome DevTools Protocol with it on a WebSocket, " +
			"and destroy it when that closes",
	}, h.launchCDP)
	handle(api, route{
		pattern: "POST /v1/sandboxes/{id}/revoke-tokens", id: "revokeTokens", resource: aSandbox(fleet.RecordOnly),
		summary: "End the tokens in a sandbox's cdp_url, live links and proxy URLs, and cut the connections that use them",
	}, h.revokeTokens)
}

func (h cdpHandlers) connectCDP(w http.ResponseWriter, r *http.Request, key core.Key, in *connectInput) error {
	if _, err := h.records.Get(r.Context(), key.Tenant, in.ID); err != nil {
		return err
	}
	if !isWebSocket(r) {
		return errNoWebSocket
	}
	return h.relayCDP(w, r, in.ID)
}

func (h cdpHandlers) launchCDP(w http.ResponseWriter, r *http.Request, key core.Key, in *launchInput) error {
	if !isWebSocket(r) {
		return errNoWebSocket
	}
	for _, name := range []string{"profile", "from_snapshot"} {
		if query := r.URL.Query(); query.Has(name) && query.Get(name) == "" {
			return core.Errorf(core.CodeInvalid, "%s is empty; give a name, or leave it out", name)
		}
	}
	request := client.CreateRequest{
		Profile: in.Profile, Template: in.Template, FromSnapshot: in.Snapshot, TTLSeconds: in.TTLSeconds,
		Record: in.Record,
	}
	if r.URL.Query().Has("allow") {
		// An allow parameter that is given and empty allows nothing.
		request.Network = &client.Network{Allow: splitList(r.URL.Query()["allow"])}
	}
	record, err := h.creator.create(r.Context(), key, request)
	if err != nil {
		return err
	}
	exchangeOf(r.Context()).sandboxID = record.ID
	defer func() {
		// If this fails, the sandbox is gone already, or the server is stopping and the TTL will end the sandbox.
		_ = h.host.Delete(context.WithoutCancel(r.Context()), key.Tenant, record.ID)
	}()
	w.Header().Set("Cubby-Sandbox", record.ID)
	return h.relayCDP(w, r, record.ID)
}

func (h cdpHandlers) relayCDP(w http.ResponseWriter, r *http.Request, id string) error {
	return h.connector.connect(r.Context(), id, func(session *supervisor.Session) error {
		inner, err := browser.Dial(session.Context, session.Agent)
		if err != nil {
			return err
		}
		defer inner.CloseNow() //nolint:errcheck // the session's end has closed it, or will
		outer, err := acceptAnyOrigin(w, r)
		if err != nil {
			return nil // Accept has answered
		}
		err = relay.Run(session.Context, outer, inner, relayed{session})
		if cause := context.Cause(session.Context); cause != nil {
			err = cause
		} else if errors.Is(err, relay.ErrBrowserLeft) {
			err = core.Errorf(core.CodeGuestFailed, "the sandbox's browser has hung up, as when it crashes; connect again")
		}
		h.errors.hangUp(r.Context(), outer, session.Explain(err))
		return nil
	})
}

// relayed is a sandbox as its relay sees it.
type relayed struct{ *supervisor.Session }

func (r relayed) Describe(context.Context) (any, error) { return map[string]string{"id": r.ID}, nil }

func (r relayed) RequireFile(ctx context.Context, file string) error {
	_, err := r.Agent.Stat(ctx, file)
	if !path.IsAbs(file) || core.CodeOf(err) == core.CodeFileNotFound {
		return core.Errorf(core.CodeFileNotFound,
			"the browser runs in sandbox %s, which has no file %.200q; "+
				"put it there with PUT /v1/sandboxes/%[1]s/fs, and give its absolute path there", r.ID, file)
	}
	return err
}

// splitList takes values that are repeated, parted by commas, or both. It never returns nil.
func splitList(values []string) []string {
	return append([]string{}, strings.FieldsFunc(strings.Join(values, ","), func(r rune) bool {
		return r == ',' || r == ' '
	})...)
}

func (h cdpHandlers) revokeTokens(ctx context.Context, key core.Key, in *InSandbox) (*body[client.Sandbox], error) {
	if _, err := h.records.Get(ctx, key.Tenant, in.ID); err != nil {
		return nil, err
	}
	if err := h.tokens.Revoke(ctx, in.ID); err != nil {
		return nil, err
	}
	return h.views.getSandbox(ctx, key, in)
}
