package codeprompt

import (
	"context"
	"time"

	"cubby/client"
	"cubby/internal/sys/syncx"
)

// listDelay slows the polling of the list of all profiles, which may be long.
const listDelay = 2 * time.Second

// Lookup fetches the profile whose login a command may be waiting for. If there is none, it returns the zero profile.
type Lookup func(ctx context.Context, c *client.Client) (client.Profile, error)

// ProfileNamed looks a profile up by name. The name is empty for a sandbox that has no profile.
func ProfileNamed(name string) Lookup {
	return func(ctx context.Context, c *client.Client) (client.Profile, error) {
		if name == "" {
			return client.Profile{}, nil
		}
		return c.GetProfile(ctx, name)
	}
}

// ProfileOfSandbox looks up the profile whose login a sandbox holds. It fetches the sandbox only once.
func ProfileOfSandbox(sandboxID string) Lookup {
	var named Lookup
	return func(ctx context.Context, c *client.Client) (client.Profile, error) {
		if named == nil {
			sandbox, err := c.GetSandbox(ctx, sandboxID)
			if err != nil {
				return client.Profile{}, err
			}
			named = ProfileNamed(sandbox.Profile)
		}
		return named(ctx, c)
	}
}

// ProfileOfRequest looks up the profile whose login a new sandbox will hold.
func ProfileOfRequest(req client.CreateRequest) Lookup {
	if req.FromSnapshot != "" {
		return AnyWaitingProfile
	}
	return ProfileNamed(req.Profile)
}

// AnyWaitingProfile looks up the first profile that waits for a code.
// It is for a start from a snapshot, since the API does not name a snapshot's profile.
func AnyWaitingProfile(ctx context.Context, c *client.Client) (client.Profile, error) {
	if err := syncx.Sleep(ctx, listDelay); err != nil {
		return client.Profile{}, err
	}
	profiles, err := c.ListProfiles(ctx)
	for _, profile := range profiles {
		if profile.CodeRequest != nil {
			return profile, nil
		}
	}
	return client.Profile{}, err
}
