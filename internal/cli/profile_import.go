package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/browser/cookies"
	"cubby/internal/cli/readable"
	"cubby/internal/cli/userchrome"
)

const profileImportHelp = `Give a profile a login from a cookie file, or from your own Chrome.

` + cookieFileHelp + `

Only the data of the profile's sites is kept. Any other sites in the file are named.

To use --from-browser, log in to the site in Chrome, and switch debugging on at
chrome://inspect/#remote-debugging. The command copies only the cookies and storage
of the profile's sites, which "cubby profile get" lists, and of the host in --url.
It does not change your tabs.`

const profileImportExample = `  cubby profile import shop cookies.txt
  cubby profile import shop --from-browser 9222`

type importFlags struct {
	file    cookieFile
	browser nonEmpty
	address userchrome.Address
}

func newProfileImportCommand(app *app) *cobra.Command {
	var f importFlags
	cmd := app.command("import NAME {FILE | --from-browser CDP_URL}",
		"Give a profile a login from a cookie file, or from your own Chrome", takes(1, 2),
		func(ctx context.Context, c *client.Client, args []string) error {
			if f.browser != "" {
				err := f.readBrowser(ctx, app, c, args[0])
				if err != nil {
					return err
				}
			}
			before, err := newLauncher(app.Streams, c).PrepareProfile(ctx, args[0], "")
			if err != nil {
				return err
			}
			if err := newLauncher(app.Streams, c).ImportProfileCookies(ctx, args[0], f.file.loaded()); err != nil {
				return err
			}
			newLauncher(app.Streams, c).NoteLearntHosts(ctx, before)
			return nil
		})
	cmd.Long, cmd.Example = profileImportHelp, profileImportExample
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		hasFile := len(args) == 2
		if hasFile == (f.browser != "") {
			return usageError(cmd, errors.New("give either a FILE or --from-browser"))
		}
		if hasFile {
			return f.file.read(cmd.Context(), app, args[1])
		}
		f.address, err = userchrome.ParseAddress(string(f.browser))
		if err != nil {
			return fmt.Errorf("--from-browser: %w", err)
		}
		return nil
	}
	f.file.addURLFlag(cmd, "url")
	cmd.Flags().Var(&f.browser, "from-browser",
		"copy the login from the Chrome at `CDP_URL`: a port, HOST:PORT, or an http:// or ws:// URL")
	return cmd
}

// readBrowser fills the cookie file with what the user's Chrome holds for a profile's sites.
func (f *importFlags) readBrowser(ctx context.Context, app *app, c *client.Client, name string) error {
	profile, err := c.GetProfile(ctx, name)
	if err != nil {
		return err
	}
	sites, err := sitesToImport(profile, string(f.file.url))
	if err != nil {
		return err
	}
	listed := strings.Join(sites, ", ")
	app.Note("taking from Chrome only what belongs to %s", listed)
	found, err := userchrome.Read(ctx, userchrome.Request{
		Address:    f.address,
		Sites:      sites,
		URLs:       append(knownURLs(profile), string(f.file.url)),
		OnApproval: func() { app.Warn("if Chrome asks whether to allow remote debugging, choose Allow") },
	})
	if err != nil {
		return err
	}
	for _, unread := range found.Unread {
		app.Warn("could not read %v", unread)
	}
	if found.State.Empty() {
		return fmt.Errorf("that Chrome has no cookies or storage of %s; "+
			"log in to the site there, in a window that is not incognito", listed)
	}
	f.file.content, err = json.Marshal(found.State)
	if err != nil {
		return fmt.Errorf("encode the login: %w", err)
	}
	if len(f.file.content) > cookies.MaxBytes {
		return fmt.Errorf("the storage of %s is over %s; use `cubby profile login --interactive` instead",
			listed, readable.Bytes(cookies.MaxBytes))
	}
	return nil
}

// sitesToImport returns a profile's sites, and the host of extraURL if that is given.
func sitesToImport(profile client.Profile, extraURL string) (cookies.Sites, error) {
	sites := slices.Clone(profile.Sites)
	if extraURL != "" {
		extra, err := url.Parse(extraURL)
		if err != nil || extra.Hostname() == "" {
			return nil, errors.New("--url takes a whole URL, such as https://shop.example")
		}
		sites = append(sites, strings.ToLower(extra.Hostname()))
	}
	if len(sites) == 0 {
		return nil, fmt.Errorf("profile %s names no site, so nothing may be taken from Chrome; "+
			"give `cubby profile set` an --allow or a --start-url, or give this command a --url", profile.Name)
	}
	slices.Sort(sites)
	return slices.Compact(sites), nil
}

// knownURLs lists the addresses in a profile, which show on which ports its sites are. Some may be empty.
func knownURLs(profile client.Profile) []string {
	check, learnt := orZero(profile.Check), orZero(profile.Learnt)
	urls := []string{profile.StartURL, check.URL, check.LoginURL, learnt.StartURL, learnt.CheckURL, learnt.LoginURL}
	for _, rule := range orZero(profile.Network).Allow {
		urls = append(urls, rule, "https://"+rule, "http://"+rule)
	}
	return urls
}
