package httpapi

import (
	"context"
	"net/http"
	"time"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/profile"
	"cubby/internal/server/auth"
)

// loginWaitTimeout bounds a wait for the end of a login. It is short enough for any proxy.
const loginWaitTimeout = 25 * time.Second

// InLogin is the part of a request that names a login by hand.
type InLogin struct {
	ID string `path:"login"`
}

// interactiveHandlers serves the logins that a person does by hand.
type interactiveHandlers struct {
	tokens   *auth.Tokens
	profiles *profile.Manager
}

func (h interactiveHandlers) addRoutes(api *routeTable) {
	handle(api, route{
		pattern: "POST /v1/profiles/{profile}/interactive-login", id: "beginInteractiveLogin", resource: aProfile,
		status:  http.StatusCreated,
		summary: "Open a profile's site for a person to log in to, or describe the login that is open already",
	}, h.beginInteractive)
	handle(api, route{
		pattern: "GET /v1/interactive-logins/{login}", id: "getInteractiveLogin", resource: anInteractiveLogin,
		summary: "Describe a login by hand",
	}, h.getInteractive)
	handle(api, route{
		pattern: "DELETE /v1/interactive-logins/{login}", id: "cancelInteractiveLogin",
		resource: anInteractiveLogin,
		summary:  "End a login by hand, and keep nothing of it",
	}, h.cancelInteractive)
}

func (h interactiveHandlers) showInteractive(ctx context.Context, login *profile.Interactive) client.InteractiveLogin {
	progress, _ := login.Progress()
	return client.InteractiveLogin{
		ID: login.ID, Profile: login.Profile, Status: string(progress.Status), Message: progress.Message,
		Generation: progress.Generation, ExpiresAt: login.ExpiresAt,
		// The link outlasts the login, so that its page can say how the login has ended.
		LiveURL: liveURL(ctx, h.tokens, core.Sandbox{ID: login.ID}, auth.Grant{ExpiresAt: login.ExpiresAt.Add(time.Hour)}),
	}
}

func (h interactiveHandlers) beginInteractive(ctx context.Context, key core.Key, in *struct {
	InProfile
	Body *client.InteractiveLoginRequest
},
) (*body[client.InteractiveLogin], error) {
	request := orZero(in.Body)
	login, err := h.profiles.BeginInteractive(ctx, key.Tenant, in.Name, profile.InteractiveRequest{
		URL: request.URL, Timeout: seconds(request.TimeoutSeconds), Passkey: request.Passkey,
	})
	if err != nil {
		return nil, err
	}
	return reply(h.showInteractive(ctx, login), nil)
}

func (h interactiveHandlers) getInteractive(ctx context.Context, key core.Key, in *struct {
	InLogin
	Wait bool `query:"wait" doc:"First wait up to 25 seconds for its end."`
},
) (*body[client.InteractiveLogin], error) {
	login, err := h.profiles.Interactive(key.Tenant, in.ID)
	if err != nil {
		return nil, err
	}
	if in.Wait {
		waitCtx, cancel := context.WithTimeout(ctx, loginWaitTimeout)
		defer cancel()
		login.Await(waitCtx)
	}
	return reply(h.showInteractive(ctx, login), nil)
}

func (h interactiveHandlers) cancelInteractive(ctx context.Context, key core.Key, in *InLogin) (*none, error) {
	login, err := h.profiles.Interactive(key.Tenant, in.ID)
	if err == nil {
		login.Cancel()
		login.Await(ctx)
	}
	return nil, err
}
