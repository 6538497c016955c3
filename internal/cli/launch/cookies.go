package launch

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"cubby/client"
	"cubby/internal/browser/cookies"
	"cubby/internal/cli/readable"
)

// Cookies is a cookie file that has been read. The zero value means that there is no file.
type Cookies struct {
	Content []byte
	// URL is the site of the cookies that name no domain.
	URL string
}

// ImportCookies loads a cookie file into a sandbox, and reports what was loaded and what was skipped.
func (l Launcher) ImportCookies(ctx context.Context, sandboxID string, file Cookies) error {
	outcome, err := l.Client.ImportCookies(ctx, sandboxID, bytes.NewReader(file.Content), file.URL)
	if err != nil {
		return fmt.Errorf("import the cookies: %w", err)
	}
	l.reportImport(outcome)
	return nil
}

// ImportProfileCookies is like ImportCookies, but makes the file a profile's login.
func (l Launcher) ImportProfileCookies(ctx context.Context, profile string, file Cookies) error {
	outcome, err := l.Client.ImportProfileCookies(ctx, profile, bytes.NewReader(file.Content), file.URL)
	if err != nil {
		return fmt.Errorf("import the cookies: %w", err)
	}
	l.reportImport(outcome)
	return nil
}

func (l Launcher) reportImport(outcome client.CookieImport) {
	var otherSites []string
	for _, skipped := range outcome.Skipped {
		if skipped.Reason == cookies.OtherSite {
			otherSites = append(otherSites, strings.TrimPrefix(skipped.Domain, "."))
			continue
		}
		domain := ""
		if skipped.Domain != "" {
			domain = " of " + skipped.Domain
		}
		l.Warn("skipped the cookie %q%s: %s", skipped.Name, domain, skipped.Reason)
	}
	if len(otherSites) > 0 {
		slices.Sort(otherSites)
		l.Warn("left out what belongs to other sites: %s", strings.Join(slices.Compact(otherSites), ", "))
	}
	l.Note("imported as %s: cookies %d, origins with storage %d", outcome.Format, outcome.Loaded, outcome.Origins)
}

// SeedCookies loads a cookie file, if there is one, into a new sandbox. It returns the sandbox with the network policy
// that the cookies gave it. If the import fails it destroys the sandbox, which would otherwise run logged out.
func (l Launcher) SeedCookies(ctx context.Context, sandbox client.Sandbox, file Cookies) (client.Sandbox, error) {
	if file.Content == nil {
		return sandbox, nil
	}
	if err := l.ImportCookies(ctx, sandbox.ID, file); err != nil {
		l.Destroy(ctx, sandbox)
		return sandbox, err
	}
	if network, ok := l.NoteCookieHosts(ctx, sandbox.ID); ok {
		sandbox.Network = network
	}
	return sandbox, nil
}

// NoteCookieHosts shows and returns a sandbox's network policy, if that was derived from its cookies.
func (l Launcher) NoteCookieHosts(ctx context.Context, sandboxID string) (network client.Network, ok bool) {
	sandbox, err := l.Client.GetSandbox(ctx, sandboxID)
	if err != nil || !sandbox.Network.Learnt {
		return client.Network{}, false // the note is only information
	}
	hosts := readable.List(sandbox.Network.Allow, ", ")
	l.Note("it reaches only its cookies' hosts: %s; --allow-also adds one, and --open is the public internet", hosts)
	return sandbox.Network, true
}
