package httpapi

import (
	"context"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host/supervisor"
	"cubby/internal/profile"
)

// maxProfileBody has room for a login script with its files.
const maxProfileBody = 8 << 20

// InProfile is the part of a request that names a profile.
type InProfile struct {
	Name string `path:"profile"`
}

// profileHandlers serves profiles and their logins.
type profileHandlers struct {
	profiles  *profile.Manager
	sandboxes *supervisor.Registry
}

func (h profileHandlers) addRoutes(api *routeTable) {
	handle(api, route{
		pattern: "PUT /v1/profiles/{profile}", id: "putProfile", resource: aProfile, maxBody: maxProfileBody,
		summary: "Make a profile, or start its settings over; it keeps its login",
	}, h.putProfile)
	handle(api, route{
		pattern: "PATCH /v1/profiles/{profile}", id: "updateProfile", resource: aProfile, maxBody: maxProfileBody,
		summary: "Change the given settings of a profile, and keep the others",
	}, h.patchProfile)
	handle(api, route{
		pattern: "GET /v1/profiles", id: "listProfiles", resource: anyHost,
		summary: "List profiles by name",
	}, h.listProfiles)
	handle(api, route{
		pattern: "GET /v1/profiles/{profile}", id: "getProfile", resource: anyHost,
		summary: "Describe a profile",
	}, h.getProfile)
	handle(api, route{
		pattern: "DELETE /v1/profiles/{profile}", id: "deleteProfile", resource: aProfile,
		summary: "Revoke a profile, and remove it",
	}, h.revokeProfile(true))
	handle(api, route{
		pattern: "PUT /v1/profiles/{profile}/network", id: "setProfileNetwork", resource: aProfile,
		summary: "Replace a profile's policy at once, and leave its other settings alone",
	}, h.setProfileNetwork)
	handle(api, route{
		pattern: "POST /v1/profiles/{profile}/login", id: "loginProfile", resource: aProfile,
		summary: "Log in, and make that the profile's new generation",
	}, h.loginProfile)
	handle(api, route{
		pattern: "POST /v1/profiles/{profile}/check", id: "checkProfile", resource: aProfile,
		summary: "Check a profile's login, and renew it if it is dead",
	}, h.checkProfile)
	handle(api, route{
		pattern: "POST /v1/profiles/{profile}/code", id: "giveCode", resource: aProfile,
		summary: "Give a login that waits for a one-time code the one that came by e-mail or SMS",
	}, h.giveCode)
	handle(api, route{
		pattern: "DELETE /v1/profiles/{profile}/passkeys", id: "forgetPasskeys", resource: aProfile,
		summary: "Delete a profile's passkeys",
	}, h.forgetPasskeys)
	handle(api, route{
		pattern: "POST /v1/sandboxes/{id}/check-login", id: "checkLogin", resource: aSandbox(fleet.Wakes),
		summary: "Say whether a sandbox has lost its login, and renew that; call it when a task ends",
	}, h.checkLogin)
	handle(api, route{
		pattern: "POST /v1/profiles/{profile}/reset", id: "resetProfile", resource: aProfile,
		summary: "Forget every generation; the next use logs in afresh",
	}, h.resetProfile)
	handle(api, route{
		pattern: "POST /v1/profiles/{profile}/rollback", id: "rollbackProfile", resource: aProfile,
		summary: "Put an older generation back into service",
	}, h.rollbackProfile)
	handle(api, route{
		pattern: "POST /v1/profiles/{profile}/revoke", id: "revokeProfile", resource: aProfile,
		summary: "Destroy a profile's forks, log out, and purge their snapshots",
	}, h.revokeProfile(false))
	handleRaw(api, route{
		pattern: "GET /v1/profiles/{profile}/screenshot", id: "getProfileScreenshot", resource: anyHost,
		produces: map[string]*huma.MediaType{"image/png": {Schema: &huma.Schema{Type: "string", Format: "binary"}}},
		summary:  "Show the page at which the latest login or check failed",
	}, h.getProfileScreenshot)
}

func screenshotRoute(name string, exists bool) string {
	if !exists {
		return ""
	}
	return "/v1/profiles/" + name + "/screenshot"
}

func replyOutcome(outcome profile.Outcome, err error) (*body[client.ProfileOutcome], error) {
	return reply(client.ProfileOutcome{
		Profile: showProfile(outcome.View), Login: string(outcome.Login), LogoutError: outcome.LogoutError,
	}, err)
}

func (h profileHandlers) putProfile(ctx context.Context, key core.Key, in *struct {
	InProfile
	Body client.ProfileRequest
},
) (*body[client.Profile], error) {
	view, err := h.profiles.Put(ctx, key.Tenant, in.Name, profileFrom(in.Body))
	return reply(showProfile(view), err)
}

func (h profileHandlers) setProfileNetwork(ctx context.Context, key core.Key, in *struct {
	InProfile
	Body client.Network
},
) (*body[client.Profile], error) {
	view, err := h.profiles.SetNetwork(ctx, key.Tenant, in.Name, core.Network(in.Body))
	return reply(showProfile(view), err)
}

func (h profileHandlers) listProfiles(ctx context.Context, key core.Key, _ *none) (*body[[]client.Profile], error) {
	views, err := h.profiles.List(ctx, key.Tenant)
	views = slices.DeleteFunc(views, func(view profile.View) bool { return !key.IsFor(view.Name) })
	return reply(convertAll(views, showProfile), err)
}

func (h profileHandlers) getProfile(ctx context.Context, key core.Key, in *InProfile) (*body[client.Profile], error) {
	if !key.IsFor(in.Name) {
		return nil, core.Errorf(core.CodeProfileNotFound, "this key names no profile %.80q", in.Name)
	}
	view, err := h.profiles.Get(ctx, key.Tenant, in.Name)
	return reply(showProfile(view), err)
}

func (h profileHandlers) loginProfile(ctx context.Context, key core.Key, in *struct {
	InProfile
	Force bool `query:"force" doc:"Even after a run of failed logins, which may lock the account."`
},
) (*body[client.ProfileOutcome], error) {
	return replyOutcome(h.profiles.LogIn(ctx, key.Tenant, in.Name, in.Force))
}

func (h profileHandlers) checkProfile(
	ctx context.Context, key core.Key, in *InProfile,
) (*body[client.ProfileOutcome], error) {
	return replyOutcome(h.profiles.Check(ctx, key.Tenant, in.Name))
}

func (h profileHandlers) giveCode(ctx context.Context, key core.Key, in *struct {
	InProfile
	Body client.Code
},
) (*body[client.Profile], error) {
	view, err := h.profiles.GiveCode(ctx, key.Tenant, in.Name, in.Body.Code)
	return reply(showProfile(view), err)
}

func (h profileHandlers) forgetPasskeys(
	ctx context.Context, key core.Key, in *InProfile,
) (*body[client.Profile], error) {
	outcome, err := h.profiles.ForgetPasskeys(ctx, key.Tenant, in.Name)
	return reply(showProfile(outcome.View), err)
}

func (h profileHandlers) checkLogin(
	ctx context.Context, key core.Key, in *InSandbox,
) (*body[client.LoginCheck], error) {
	outcome, err := h.sandboxes.CheckLogin(ctx, key.Tenant, in.ID)
	return reply(client.LoginCheck{LoggedOut: outcome.Lost, Login: string(outcome.Status)}, err)
}

func (h profileHandlers) resetProfile(
	ctx context.Context, key core.Key, in *InProfile,
) (*body[client.ProfileOutcome], error) {
	return replyOutcome(h.profiles.Reset(ctx, key.Tenant, in.Name))
}

func (h profileHandlers) rollbackProfile(ctx context.Context, key core.Key, in *struct {
	InProfile
	Body *client.RollbackRequest
},
) (*body[client.ProfileOutcome], error) {
	return replyOutcome(h.profiles.Rollback(ctx, key.Tenant, in.Name, orZero(in.Body).Generation))
}

func (h profileHandlers) revokeProfile(
	remove bool,
) func(context.Context, core.Key, *InProfile) (*body[client.ProfileOutcome], error) {
	return func(ctx context.Context, key core.Key, in *InProfile) (*body[client.ProfileOutcome], error) {
		return replyOutcome(h.profiles.Revoke(ctx, key.Tenant, in.Name, remove))
	}
}

func (h profileHandlers) getProfileScreenshot(
	w http.ResponseWriter, r *http.Request, key core.Key, in *InProfile,
) error {
	picture, err := h.profiles.Screenshot(r.Context(), key.Tenant, in.Name)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "image/png")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, err = w.Write(picture)
	return err
}
