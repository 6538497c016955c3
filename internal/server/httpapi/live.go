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
	"cubby/internal/host/supervisor"
	"cubby/internal/server/auth"
	"cubby/internal/server/liveview"
)

const (
	livePrefix          = "/live/"
	defaultLinkLifetime = time.Hour
	// tokenLimit is how long a socket may be open before it has shown its token.
	tokenLimit = 10 * time.Second
	// takeoverPatience is how long a browser call waits for a person to hand back.
	takeoverPatience = time.Minute
)

var jpegPicture = map[string]*huma.MediaType{"image/jpeg": {Schema: &huma.Schema{Type: "string", Format: "binary"}}}

// standingGrant is that of live_url, which changes only on the hour.
func standingGrant() auth.Grant {
	return auth.Grant{ExpiresAt: time.Now().Truncate(time.Hour).Add(2 * time.Hour)}
}

func (s *server) addLiveRoutes() {
	handle(s, route{
		pattern: "POST /v1/sandboxes/{id}/live-links", id: "createLiveLink", resource: aSandbox(fleet.NoWake),
		status:  http.StatusCreated,
		summary: "Make a link on which a person can watch a sandbox's browsers, and perhaps take over",
	}, s.createLiveLink)
	const thumbnail = "/v1/sandboxes/{id}/thumbnail"
	handleRaw(s, route{
		pattern: "GET /v1/sandboxes/{id}/thumbnail", id: "getThumbnail", resource: aSandbox(fleet.NoWake),
		produces: jpegPicture,
		summary:  "Take a small picture of what a sandbox shows; that is no use, and wakes nothing",
	}, s.getThumbnail)
	s.huma.OpenAPI().Paths[thumbnail].Get.Responses["204"] = &huma.Response{Description: "It is not running, or has no page"}
}

func (s *server) createLiveLink(ctx context.Context, key core.Key, in *WithBody[client.LiveLinkRequest]) (*body[client.LiveLink], error) {
	record, err := s.Host.Records.Get(ctx, key.Tenant, in.ID)
	request := orZero(in.Body)
	lifetime := cmp.Or(seconds(request.ExpiresSeconds), defaultLinkLifetime)
	expiresAt := time.Now().UTC().Add(lifetime + time.Second).Truncate(time.Second)
	grant := auth.Grant{ViewOnly: request.ViewOnly, ExpiresAt: expiresAt}
	return reply(client.LiveLink{LiveURL: liveURL(ctx, s.Auth.Tokens, record, grant), ExpiresAt: expiresAt}, err)
}

func (s *server) getThumbnail(w http.ResponseWriter, r *http.Request, key core.Key, in *InSandbox) error {
	var picture []byte
	err := s.Host.Sandboxes.IfAwake(r.Context(), key.Tenant, in.ID, func(session *supervisor.Session) error {
		ctx, done, err := s.Auth.Connections.Track(session.Context, key.ID, in.ID, false)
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

// serveLive takes no cookie, so any origin may connect. It answers on the socket, since a page cannot read a refused handshake.
func (s *server) serveLive(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("id")
	exchangeOf(r.Context()).sandboxID = id
	if forwarded, err := forward(s.Router, r, tokenTarget(id)); forwarded || err != nil {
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
	ctx, cancel := context.WithTimeout(r.Context(), tokenLimit)
	defer cancel()
	_, token, err := socket.Read(ctx)
	if err == nil {
		socket.SetReadLimit(liveview.MaxMessageBytes)
		err = s.showLive(r.Context(), socket, id, string(token))
	}
	if errors.Is(err, liveview.ErrLeft) {
		return nil
	}
	ctx, cancel = context.WithTimeout(context.WithoutCancel(r.Context()), tokenLimit)
	defer cancel()
	// Both fail only if the viewer has left.
	if err != nil {
		_ = wsjson.Write(ctx, socket, s.present(r.Context(), err))
	}
	_ = socket.Close(websocket.StatusNormalClosure, "")
	return nil
}

func (s *server) showLive(ctx context.Context, socket *websocket.Conn, id, secret string) error {
	key, grant, err := s.Auth.Tokens.VerifyLiveLink(ctx, id, secret)
	if err != nil {
		return err
	}
	exchangeOf(ctx).key = key // for the log
	stage, err := s.stageOf(key.Tenant, id, grant)
	if err != nil {
		return err
	}
	ctx, done, err := s.Auth.Connections.Track(ctx, key.ID, id, true)
	if err != nil {
		return err
	}
	defer done()
	// A revocation between the first check and Track has not found this connection.
	if _, _, err := s.Auth.Tokens.VerifyLiveLink(ctx, id, secret); err != nil {
		return err
	}
	ctx, cancel := context.WithDeadlineCause(ctx, grant.ExpiresAt, auth.ErrLinkExpired)
	defer cancel()
	err = liveview.Serve(ctx, socket, stage)
	if errors.Is(err, auth.ErrRevoked) {
		return auth.ErrBadLink
	}
	return err
}

// stageOf returns what a live link shows. The id is a sandbox's or an interactive login's.
func (s *server) stageOf(tenant, id string, grant auth.Grant) (liveview.Stage, error) {
	stage := liveview.Stage{Host: s.Host, Controls: s.Controls, Tenant: tenant, SandboxID: id, ViewOnly: grant.ViewOnly}
	if !core.IsInteractiveLoginID(id) {
		return stage, nil
	}
	login, err := s.Profiles.Interactive(tenant, id)
	if err != nil {
		return liveview.Stage{}, err
	}
	stage.Login = login
	stage.SandboxID = login.SandboxID()
	return stage, nil
}
