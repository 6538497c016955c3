package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/profile"
)

// maxProfileBody has room for a login script with its files.
const maxProfileBody = 8 << 20

// InProfile is the part of a request that names a profile.
type InProfile struct {
	Name string `path:"profile"`
}

func (s *server) addProfileRoutes() {
	handle(s, route{
		pattern: "PUT /v1/profiles/{profile}", id: "putProfile", resource: aProfile, maxBody: maxProfileBody,
		summary: "Make a profile, or start its settings over; it keeps its login",
	}, s.putProfile)
	handle(s, route{
		pattern: "PATCH /v1/profiles/{profile}", id: "updateProfile", resource: aProfile, maxBody: maxProfileBody,
		summary: "Change the given settings of a profile, and keep the others",
	}, s.patchProfile)
	handle(s, route{
		pattern: "GET /v1/profiles", id: "listProfiles", resource: anyHost,
		summary: "List profiles by name",
	}, s.listProfiles)
	handle(s, route{
		pattern: "GET /v1/profiles/{profile}", id: "getProfile", resource: anyHost,
		summary: "Describe a profile",
	}, s.getProfile)
	handle(s, route{
		pattern: "DELETE /v1/profiles/{profile}", id: "deleteProfile", resource: aProfile,
		summary: "Revoke a profile, and remove it",
	}, s.revokeProfile(true))
	handle(s, route{
		pattern: "PUT /v1/profiles/{profile}/network", id: "setProfileNetwork", resource: aProfile,
		summary: "Replace a profile's policy at once, and leave its other settings alone",
	}, s.setProfileNetwork)
	handle(s, route{
		pattern: "POST /v1/profiles/{profile}/login", id: "loginProfile", resource: aProfile,
		summary: "Log in, and make that the profile's new generation",
	}, s.loginProfile)
	handle(s, route{
		pattern: "POST /v1/profiles/{profile}/check", id: "checkProfile", resource: aProfile,
		summary: "Check a profile's login, and renew it if it is dead",
	}, s.checkProfile)
	handle(s, route{
		pattern: "POST /v1/profiles/{profile}/code", id: "giveCode", resource: aProfile,
		summary: "Give a login that waits for a one-time code the one that came by e-mail or SMS",
	}, s.giveCode)
	handle(s, route{
		pattern: "DELETE /v1/profiles/{profile}/passkeys", id: "forgetPasskeys", resource: aProfile,
		summary: "Delete a profile's passkeys",
	}, s.forgetPasskeys)
	handle(s, route{
		pattern: "POST /v1/sandboxes/{id}/check-login", id: "checkLogin", resource: aSandbox(fleet.Wakes),
		summary: "Say whether a sandbox has lost its login, and renew that; call it when a task ends",
	}, s.checkLogin)
	handle(s, route{
		pattern: "POST /v1/profiles/{profile}/reset", id: "resetProfile", resource: aProfile,
		summary: "Forget every generation; the next use logs in afresh",
	}, s.resetProfile)
	handle(s, route{
		pattern: "POST /v1/profiles/{profile}/rollback", id: "rollbackProfile", resource: aProfile,
		summary: "Put an older generation back into service",
	}, s.rollbackProfile)
	handle(s, route{
		pattern: "POST /v1/profiles/{profile}/revoke", id: "revokeProfile", resource: aProfile,
		summary: "Destroy a profile's forks, log out, and purge their snapshots",
	}, s.revokeProfile(false))
	handleRaw(s, route{
		pattern: "GET /v1/profiles/{profile}/screenshot", id: "getProfileScreenshot", resource: anyHost,
		produces: map[string]*huma.MediaType{"image/png": {Schema: &huma.Schema{Type: "string", Format: "binary"}}},
		summary:  "Show the page at which the latest login or check failed",
	}, s.getProfileScreenshot)
}

func screenshotRoute(name string, exists bool) string {
	if !exists {
		return ""
	}
	return "/v1/profiles/" + name + "/screenshot"
}

func replyOutcome(outcome profile.Outcome, err error) (*body[client.ProfileOutcome], error) {
	return reply(client.ProfileOutcome{Profile: showProfile(outcome.View), Login: string(outcome.Login), LogoutError: outcome.LogoutError}, err)
}

func (s *server) putProfile(ctx context.Context, key core.Key, in *struct {
	InProfile
	Body client.ProfileRequest
},
) (*body[client.Profile], error) {
	view, err := s.Profiles.Put(ctx, key.Tenant, in.Name, profileFrom(in.Body))
	return reply(showProfile(view), err)
}

func (s *server) setProfileNetwork(ctx context.Context, key core.Key, in *struct {
	InProfile
	Body client.Network
},
) (*body[client.Profile], error) {
	view, err := s.Profiles.SetNetwork(ctx, key.Tenant, in.Name, core.Network(in.Body))
	return reply(showProfile(view), err)
}

func (s *server) listProfiles(ctx context.Context, key core.Key, _ *none) (*body[[]client.Profile], error) {
	views, err := s.Profiles.List(ctx, key.Tenant)
	return reply(convertAll(views, showProfile), err)
}

func (s *server) getProfile(ctx context.Context, key core.Key, in *InProfile) (*body[client.Profile], error) {
	view, err := s.Profiles.Get(ctx, key.Tenant, in.Name)
	return reply(showProfile(view), err)
}

func (s *server) loginProfile(ctx context.Context, key core.Key, in *struct {
	InProfile
	Force bool `query:"force" doc:"Even after a run of failed logins, which may lock the account."`
},
) (*body[client.ProfileOutcome], error) {
	return replyOutcome(s.Profiles.LogIn(ctx, key.Tenant, in.Name, in.Force))
}

func (s *server) checkProfile(ctx context.Context, key core.Key, in *InProfile) (*body[client.ProfileOutcome], error) {
	return replyOutcome(s.Profiles.Check(ctx, key.Tenant, in.Name))
}

func (s *server) giveCode(ctx context.Context, key core.Key, in *struct {
	InProfile
	Body client.Code
},
) (*body[client.Profile], error) {
	view, err := s.Profiles.GiveCode(ctx, key.Tenant, in.Name, in.Body.Code)
	return reply(showProfile(view), err)
}

func (s *server) forgetPasskeys(ctx context.Context, key core.Key, in *InProfile) (*body[client.Profile], error) {
	outcome, err := s.Profiles.ForgetPasskeys(ctx, key.Tenant, in.Name)
	return reply(showProfile(outcome.View), err)
}

func (s *server) checkLogin(ctx context.Context, key core.Key, in *InSandbox) (*body[client.LoginCheck], error) {
	outcome, err := s.Host.Sandboxes.CheckLogin(ctx, key.Tenant, in.ID)
	return reply(client.LoginCheck{LoggedOut: outcome.Lost, Login: string(outcome.Status)}, err)
}

func (s *server) resetProfile(ctx context.Context, key core.Key, in *InProfile) (*body[client.ProfileOutcome], error) {
	return replyOutcome(s.Profiles.Reset(ctx, key.Tenant, in.Name))
}

func (s *server) rollbackProfile(ctx context.Context, key core.Key, in *struct {
	InProfile
	Body *client.RollbackRequest
},
) (*body[client.ProfileOutcome], error) {
	return replyOutcome(s.Profiles.Rollback(ctx, key.Tenant, in.Name, orZero(in.Body).Generation))
}

func (s *server) revokeProfile(remove bool) func(context.Context, core.Key, *InProfile) (*body[client.ProfileOutcome], error) {
	return func(ctx context.Context, key core.Key, in *InProfile) (*body[client.ProfileOutcome], error) {
		return replyOutcome(s.Profiles.Revoke(ctx, key.Tenant, in.Name, remove))
	}
}

func (s *server) getProfileScreenshot(w http.ResponseWriter, r *http.Request, key core.Key, in *InProfile) error {
	picture, err := s.Profiles.Screenshot(r.Context(), key.Tenant, in.Name)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "image/png")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, err = w.Write(picture)
	return err
}
