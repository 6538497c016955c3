package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/danielgtaylor/huma/v2"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/host/supervisor"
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

var (
	errBadLink     = core.Errorf(core.CodeUnauthorized, "this link has been revoked, or is not whole; ask for a new one")
	errLinkExpired = core.Errorf(core.CodeUnauthorized, "this link has expired; ask for a new one")
	jpegPicture    = map[string]*huma.MediaType{"image/jpeg": {Schema: &huma.Schema{Type: "string", Format: "binary"}}}
)

// grant is what a live link allows. It stands before the token, which signs it.
type grant struct {
	viewOnly  bool
	expiresAt time.Time
}

func (g grant) String() string {
	return fmt.Sprint(map[bool]string{true: "v", false: "c"}[g.viewOnly], g.expiresAt.Unix())
}

func (g grant) scope() scope { return scope("live " + g.String()) }

func parseLiveToken(text string) (g grant, token string, ok bool) {
	granted, token, _ := strings.Cut(text, ".")
	unix, _ := strconv.ParseInt(strings.TrimLeft(granted, "vc"), 10, 40) // only its own spelling passes below
	g = grant{strings.HasPrefix(granted, "v"), time.Unix(unix, 0)}
	return g, token, g.String() == granted
}

// liveURL has the token in its fragment, which a browser sends to no server, and so to no log.
func (s *server) liveURL(ctx context.Context, record core.Sandbox, g grant) string {
	e := exchangeOf(ctx)
	return fmt.Sprintf("%s%s%s#%s.%s", e.origin, livePrefix, record.ID, g, mintToken(s.signing, e.key, record, g.scope()))
}

// standingGrant is that of live_url, which changes only on the hour.
func standingGrant() grant {
	return grant{expiresAt: time.Now().Truncate(time.Hour).Add(2 * time.Hour)}
}

func (s *server) addLiveRoutes() {
	handle(s, route{pattern: "POST /v1/sandboxes/{id}/live-links", id: "createLiveLink", status: http.StatusCreated,
		summary: "Make a link on which a person can watch a sandbox's browsers, and perhaps take over"}, s.createLiveLink)
	const thumbnail = "/v1/sandboxes/{id}/thumbnail"
	handleRaw(s, route{pattern: "GET " + thumbnail, id: "getThumbnail", produces: jpegPicture,
		summary: "Take a small picture of what a sandbox shows; that is no use, and wakes nothing"}, s.getThumbnail)
	s.huma.OpenAPI().Paths[thumbnail].Get.Responses["204"] = &huma.Response{Description: "It is not running, or has no page"}
}

func (s *server) createLiveLink(ctx context.Context, key core.Key, in *WithBody[client.LiveLinkRequest]) (*body[client.LiveLink], error) {
	record, err := s.Host.Records.Get(ctx, key.Tenant, in.ID)
	request := orZero(in.Body)
	g := grant{request.ViewOnly, time.Now().UTC().Add(cmp.Or(seconds(request.ExpiresSeconds), defaultLinkLifetime) + time.Second).Truncate(time.Second)}
	return reply(client.LiveLink{LiveURL: s.liveURL(ctx, record, g), ExpiresAt: g.expiresAt}, err)
}

func (s *server) getThumbnail(w http.ResponseWriter, r *http.Request, key core.Key, in *InSandbox) error {
	var picture []byte
	if err := s.Host.Sandboxes.IfAwake(r.Context(), key.Tenant, in.ID, func(session *supervisor.Session) error {
		ctx, end := context.WithCancelCause(session.Context)
		defer end(nil)
		remove, err := s.links.add(&link{place: in.ID, keyID: key.ID, end: end})
		if err == nil {
			defer remove()
			picture = liveview.Thumbnail(ctx, session.Agent)
		}
		return err
	}); err != nil {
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
		err = s.showLive(r.Context(), socket, r.PathValue("id"), string(token))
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

func (s *server) showLive(ctx context.Context, socket *websocket.Conn, id, text string) error {
	g, token, ok := parseLiveToken(text)
	if !ok {
		return errBadLink
	}
	stage, err := s.stageOf(ctx, id, g, token)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	remove, err := s.links.add(&link{place: id, keyID: exchangeOf(ctx).key.ID, byToken: true, end: end})
	if err != nil {
		return err
	}
	defer remove()
	// Again, since a revocation between the first check and now has not found it.
	if _, err := s.stageOf(ctx, id, g, token); err != nil {
		return err
	}
	ctx, cancel := context.WithDeadlineCause(ctx, g.expiresAt, errLinkExpired)
	defer cancel()
	if err = liveview.Serve(ctx, socket, stage); errors.Is(err, errRevoked) {
		return errBadLink
	}
	return err
}

func (s *server) stageOf(ctx context.Context, id string, g grant, token string) (stage liveview.Stage, err error) {
	stage = liveview.Stage{Host: s.Host, Controls: s.Controls, SandboxID: id, ViewOnly: g.viewOnly}
	var key core.Key
	if c := (claim{token, id, g.scope()}); strings.HasPrefix(id, "il-") {
		key, err = s.redeemFor(ctx, c, func(core.Key) (core.Sandbox, error) { return core.Sandbox{ID: id}, nil })
		if err == nil {
			stage.Login, err = s.Profiles.Interactive(key.Tenant, id)
		}
		if err == nil {
			stage.SandboxID = stage.Login.SandboxID()
		}
	} else {
		key, err = s.redeem(ctx, c)
	}
	switch exchangeOf(ctx).key, stage.Tenant = key, key.Tenant; {
	case errors.Is(err, errBadToken):
		return stage, errBadLink
	case err == nil && time.Now().After(g.expiresAt):
		return stage, errLinkExpired
	}
	return stage, err
}
