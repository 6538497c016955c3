package cli

import (
	"context"
	"time"

	"cubby/client"
)

const (
	codePollInterval = 500 * time.Millisecond
	// profileListDelay slows the polling of a whole list of profiles, which may be long.
	profileListDelay = 2 * time.Second
)

// profileLookup fetches the profile whose login a command may be waiting for. With no such profile, it returns the zero one.
type profileLookup func(ctx context.Context, c *client.Client) (client.Profile, error)

// profileNamed looks a profile up by its name, which is empty for a sandbox that has none.
func profileNamed(name string) profileLookup {
	return func(ctx context.Context, c *client.Client) (client.Profile, error) {
		if name == "" {
			return client.Profile{}, nil
		}
		return c.GetProfile(ctx, name)
	}
}

// profileOfSandbox looks up the profile whose login a sandbox holds. It fetches the sandbox only once.
func profileOfSandbox(sandboxID string) profileLookup {
	var named profileLookup
	return func(ctx context.Context, c *client.Client) (client.Profile, error) {
		if named == nil {
			sandbox, err := c.GetSandbox(ctx, sandboxID)
			if err != nil {
				return client.Profile{}, err
			}
			named = profileNamed(sandbox.Profile)
		}
		return named(ctx, c)
	}
}

// profileOfRequest looks up the profile whose login a new sandbox will hold.
func profileOfRequest(req client.CreateRequest) profileLookup {
	if req.FromSnapshot != "" {
		return anyProfileAskingForCode
	}
	return profileNamed(req.Profile)
}

// anyProfileAskingForCode is the lookup for a start from a snapshot, since the API does not name a snapshot's profile.
func anyProfileAskingForCode(ctx context.Context, c *client.Client) (client.Profile, error) {
	if !sleep(ctx, profileListDelay) {
		return client.Profile{}, ctx.Err()
	}
	profiles, err := c.ListProfiles(ctx)
	for _, profile := range profiles {
		if profile.CodeRequest != nil {
			return profile, nil
		}
	}
	return client.Profile{}, err
}

// watchForCodes asks the user for each one-time code that a profile's login waits for, until stop is called.
// A command calls it around any request that may log a profile in.
func (a *app) watchForCodes(ctx context.Context, c *client.Client, lookup profileLookup) (stop func()) {
	return inBackground(ctx, func(ctx context.Context) {
		// The time of its expiry tells one request from the next.
		var current time.Time
		stopAsking := func() {}
		for sleep(ctx, codePollInterval) {
			profile, err := lookup(ctx, c)
			if err != nil {
				continue // the command's own request reports a server that has gone
			}
			expiry := orZero(profile.CodeRequest).ExpiresAt
			if expiry.Equal(current) {
				continue
			}
			current = expiry
			stopAsking()
			if profile.CodeRequest != nil {
				stopAsking = inBackground(ctx, func(ctx context.Context) { a.askForCode(ctx, c, profile) })
			}
		}
		stopAsking()
	})
}

// sleep reports whether the whole duration passed before ctx ended.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
