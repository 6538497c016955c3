package client

import (
	"context"
	"net/http"
)

func inProfile(method, name string, segments ...string) route {
	return v1(method, append([]string{"profiles", name}, segments...)...)
}

// PutProfile creates a profile, or replaces its settings as [ProfileRequest] describes. It does not log in.
func (c *Client) PutProfile(ctx context.Context, name string, req ProfileRequest) (Profile, error) {
	return call[Profile](ctx, c, inProfile(http.MethodPut, name), req)
}

// UpdateProfile changes the settings in a patch, and keeps all others, including the password and the network policy.
func (c *Client) UpdateProfile(ctx context.Context, name string, patch ProfilePatch) (Profile, error) {
	return call[Profile](ctx, c, inProfile(http.MethodPatch, name), patch)
}

// SetProfileNetwork replaces a profile's policy at once, for running forks too, and leaves its other settings alone.
func (c *Client) SetProfileNetwork(ctx context.Context, name string, network Network) (Profile, error) {
	return call[Profile](ctx, c, inProfile(http.MethodPut, name, "network"), network)
}

// ListProfiles returns the tenant's profiles.
func (c *Client) ListProfiles(ctx context.Context) ([]Profile, error) {
	return call[[]Profile](ctx, c, v1(http.MethodGet, "profiles"), nil)
}

// GetProfile returns a profile, without its credentials.
func (c *Client) GetProfile(ctx context.Context, name string) (Profile, error) {
	return call[Profile](ctx, c, inProfile(http.MethodGet, name), nil)
}

// LoginProfile logs a profile in, and returns when that is done. After three failures
// in a row it is refused until its credentials change, unless force is set.
func (c *Client) LoginProfile(ctx context.Context, name string, force bool) (ProfileOutcome, error) {
	r := inProfile(http.MethodPost, name, "login").withFlag("force", force)
	return call[ProfileOutcome](ctx, c, r, nil)
}

// CheckProfile checks a profile's login at the site, and logs in again if it has been logged out.
func (c *Client) CheckProfile(ctx context.Context, name string) (ProfileOutcome, error) {
	return call[ProfileOutcome](ctx, c, inProfile(http.MethodPost, name, "check"), nil)
}

// ResetProfile deletes every generation of a profile's login. Its next use logs in.
func (c *Client) ResetProfile(ctx context.Context, name string) (ProfileOutcome, error) {
	return call[ProfileOutcome](ctx, c, inProfile(http.MethodPost, name, "reset"), nil)
}

// RollbackProfile puts an earlier generation back into service.
func (c *Client) RollbackProfile(ctx context.Context, name string, req RollbackRequest) (ProfileOutcome, error) {
	return call[ProfileOutcome](ctx, c, inProfile(http.MethodPost, name, "rollback"), req)
}

// RevokeProfile logs out, destroys the profile's forks and purges their snapshots.
// A failed logout is not an error: check [ProfileOutcome.LogoutError].
func (c *Client) RevokeProfile(ctx context.Context, name string) (ProfileOutcome, error) {
	return call[ProfileOutcome](ctx, c, inProfile(http.MethodPost, name, "revoke"), nil)
}

// DeleteProfile does what [Client.RevokeProfile] does, and then removes the profile.
func (c *Client) DeleteProfile(ctx context.Context, name string) (ProfileOutcome, error) {
	return call[ProfileOutcome](ctx, c, inProfile(http.MethodDelete, name), nil)
}

// ProfileScreenshot returns a PNG of the page at which a profile's login last failed.
// If there is none, the error's code is [CodeNotFound].
func (c *Client) ProfileScreenshot(ctx context.Context, name string) ([]byte, error) {
	return c.fetch(ctx, inProfile(http.MethodGet, name, "screenshot"))
}

// GiveCode passes a one-time code to the profile's login that is waiting for a code.
// If no login is waiting, the error's code is [CodeConflict].
func (c *Client) GiveCode(ctx context.Context, name, code string) (Profile, error) {
	return call[Profile](ctx, c, inProfile(http.MethodPost, name, "code"), Code{Code: code})
}

// ForgetPasskeys deletes a profile's passkeys. The site keeps their public keys.
func (c *Client) ForgetPasskeys(ctx context.Context, name string) (Profile, error) {
	return call[Profile](ctx, c, inProfile(http.MethodDelete, name, "passkeys"), nil)
}

// CheckLogin asks the site whether a sandbox is still logged in, and renews its login if it is not.
// Call it when a task ends. After an error nothing is known, so the task's work cannot be trusted either.
func (c *Client) CheckLogin(ctx context.Context, sandboxID string) (LoginCheck, error) {
	return call[LoginCheck](ctx, c, inSandbox(http.MethodPost, sandboxID, "check-login"), nil)
}
