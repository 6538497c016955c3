package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/danielgtaylor/huma/v2"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host"
	"cubby/internal/host/records"
	"cubby/internal/host/supervisor"
	"cubby/internal/profile"
	"cubby/internal/server/auth"
	"cubby/internal/server/liveview"
)

const (
	livePrefix          = "/live/"
	defaultLinkLifetime = time.Hour
	// tokenTimeout is how long a socket may be open before it has shown its token.
	tokenTimeout = 10 * time.Second
	// takeoverTimeout is how long a browser call waits for a person to hand back.
	takeoverTimeout = time.Minute
)

var jpegPicture = map[string]*huma.MediaType{"image/jpeg": {Schema: &huma.Schema{Type: "string", Format: "binary"}}}

// defaultGrant is the grant of a sandbox's live_url. It is rounded so that the URL changes only on the hour.
func defaultGrant() auth.Grant {
	return auth.Grant{ExpiresAt: time.Now().Truncate(time.Hour).Add(2 * time.Hour)}
}

// liveHandlers serves live links, the live view and thumbnails.
type liveHandlers struct {
	records     *records.Service
	tokens      *auth.Tokens
	sandboxes   *supervisor.Registry
	connections *auth.Connections
	router      Router
	host        *host.Host
	controls    *liveview.Controls
	profiles    *profile.Manager
	errors      errorPresenter
}

func (h liveHandlers) addRoutes(api *routeTable) {
	handle(api, route{
		pattern: "POST /v1/sandboxes/{id}/live-links", id: "createLiveLink", resource: aSandbox(fleet.NoWake),
		status:  http.StatusCreated,
		summary: "Make a link on which a person can watch a sandbox's browsers, and perhaps take over",
	}, h.createLiveLink)
	const thumbnail = "/v1/sandboxes/{id}/thumbnail"
	handleRaw(api, route{
		pattern: "GET /v1/sandboxes/{id}/thumbnail", id: "getThumbnail", resource: aSandbox(fleet.NoWake),
		produces: jpegPicture,
		summary:  "Take a small picture of what a sandbox shows; that is no use, and wakes nothing",
	}, h.getThumbnail)
	api.huma.OpenAPI().Paths[thumbnail].Get.Responses["204"] = &huma.Response{
		Description: "It is not running, or has no page",
	}
}

func (h liveHandlers) createLiveLink(
	ctx context.Context, key core.Key, in *WithBody[client.LiveLinkRequest],
) (*body[client.LiveLink], error) {
	record, err := h.records.Get(ctx, key.Tenant, in.ID)
	request := orZero(in.Body)
	lifetime := cmp.Or(seconds(request.ExpiresSeconds), defaultLinkLifetime)
	expiresAt := time.Now().UTC().Add(lifetime + time.Second).Truncate(time.Second)
	grant := auth.Grant{ViewOnly: request.ViewOnly, ExpiresAt: expiresAt}
	return reply(client.LiveLink{LiveURL: liveURL(ctx, h.tokens, record, grant), ExpiresAt: expiresAt}, err)
}

func (h liveHandlers) getThumbnail(w http.ResponseWriter, r *http.Request, key core.Key, in *InSandbox) error {
	var picture []byte
	err := h.sandboxes.IfAwake(r.Context(), key.Tenant, in.ID, func(session *supervisor.Session) error {
		ctx, done, err := h.connections.Track(session.Context, key.ID, in.ID, false)
		if err != nil {
			return err
		}
		defer done()
		picture = liveview.Thumbnail(ctx, session.Agent)
		return nil
	})
	if err != nil {
		return err
	}
	if picture == nil {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	return writeCapture(w, "image/jpeg", picture)
}

// serveLive takes no cookie, so any origin may connect.
// It sends its errors on the socket, since a page cannot read a refused handshake.
func (h liveHandlers) serveLive(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("id")
	exchangeOf(r.Context()).sandboxID = id
	if forwarded, err := forward(h.router, r, tokenTarget(id)); forwarded || err != nil {
		return err
	}
	if !isWebSocket(r) {
		return core.Errorf(core.CodeInvalid, "this is a WebSocket; open the live link itself in a browser")
	}
	socket, err := acceptAnyOrigin(w, r)
	if err != nil {
		return nil // Accept has answered
	}
	defer socket.CloseNow() //nolint:errcheck // it has usually been closed
	ctx, cancel := context.WithTimeout(r.Context(), tokenTimeout)
	defer cancel()
	_, token, err := socket.Read(ctx)
	if err == nil {
		socket.SetReadLimit(liveview.MaxMessageBytes)
		err = h.showLive(r.Context(), socket, id, string(token))
	}
	if errors.Is(err, liveview.ErrLeft) {
		return nil
	}
	ctx, cancel = context.WithTimeout(context.WithoutCancel(r.Context()), tokenTimeout)
	defer cancel()
	// Both fail only if the viewer has left.
	if err != nil {
		_ = wsjson.Write(ctx, socket, h.errors.present(r.Context(), err))
	}
	_ = socket.Close(websocket.StatusNormalClosure, "")
	return nil
}

func (h liveHandlers) showLive(ctx context.Context, socket *websocket.Conn, id, secret string) error {
	key, grant, err := h.tokens.VerifyLiveLink(ctx, id, secret)
	if err != nil {
		return err
	}
	exchangeOf(ctx).key = key // for the log
	view, err := h.viewOf(key.Tenant, id, grant)
	if err != nil {
		return err
	}
	ctx, done, err := h.connections.Track(ctx, key.ID, id, true)
	if err != nil {
		return err
	}
	defer done()
	// A revocation between the first check and Track has not found this connection.
	if _, _, err := h.tokens.VerifyLiveLink(ctx, id, secret); err != nil {
		return err
	}
	ctx, cancel := context.WithDeadlineCause(ctx, grant.ExpiresAt, auth.ErrLinkExpired)
	defer cancel()
	err = liveview.Serve(ctx, socket, view)
	if errors.Is(err, auth.ErrRevoked) {
		return auth.ErrBadLink
	}
	return err
}

// viewOf returns what a live link shows. The id is a sandbox's or an interactive login's.
func (h liveHandlers) viewOf(tenant, id string, grant auth.Grant) (liveview.Config, error) {
	view := liveview.Config{Host: h.host, Controls: h.controls, Tenant: tenant, SandboxID: id, ViewOnly: grant.ViewOnly}
	if !core.IsInteractiveLoginID(id) {
		return view, nil
	}
	login, err := h.profiles.Interactive(tenant, id)
	if err != nil {
		return liveview.Config{}, err
	}
	view.Login = login
	view.SandboxID = login.SandboxID()
	return view, nil
}
