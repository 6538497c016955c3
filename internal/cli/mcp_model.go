package cli

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"cubby/client"
	"cubby/internal/cli/mcp"
	"cubby/internal/cli/writerules"
)

// readableLogin names the source of a login that a shell in the sandbox could read, or returns "".
func (f *mcpFlags) readableLogin(profile client.Profile) string {
	isBrowserHome := func(v client.VolumeMount) bool { return path.Clean(v.MountPath) == client.BrowserHome }
	switch {
	case f.request.Profile != "" && profile.Cookies != "sealed":
		return "the profile " + f.request.Profile + ", whose cookies are not sealed"
	case f.request.FromSnapshot != "":
		return "the snapshot"
	case f.run.sandbox.cookies.path != "":
		return "--cookies"
	case slices.ContainsFunc(f.request.Volumes, isBrowserHome):
		return "the browser's volume"
	}
	return ""
}

// shellCheck decides whether the model gets a shell, and tells the operator. It returns [mcp.Config.CheckShell].
func (f *mcpFlags) shellCheck(app *app, c *client.Client, profile client.Profile) func(context.Context) error {
	switch source := f.readableLogin(profile); {
	case f.runTool == "off":
		return nil
	case source != "" && f.runTool == "auto":
		app.Note("the model has no run tool, since a shell could read a login from %s; --run-tool on accepts that",
			source)
		return nil
	case source != "":
		app.Warn("warning: with the run tool, the model can read a login from %s", source)
	}
	if len(f.request.Env) > 0 {
		app.Note("with the run tool, the model can read the values of --env; --secret keeps a value from it")
	}
	return func(ctx context.Context) error {
		if f.runTool == "on" || f.request.Profile == "" {
			return nil
		}
		// The profile may have been unsealed since this process started.
		profile, err := c.GetProfile(ctx, f.request.Profile)
		if err != nil {
			return err
		}
		if source := f.readableLogin(profile); source != "" {
			return fmt.Errorf("it could now read a login from %s", source)
		}
		return nil
	}
}

// briefing returns instructions that tell the model what it would otherwise have to find out by trial.
func briefing(req client.CreateRequest, profile client.Profile, config mcp.Config) string {
	var lines []string
	add := func(words string, items ...string) {
		if list := strings.Join(items, ", "); list != "" {
			lines = append(lines, words+list)
		}
	}
	if req.Profile != "" {
		lines = append(lines, "The browser is already logged in to the user's account, and has the site open.")
	}
	for _, policy := range []*client.Network{req.Network, profile.Network} {
		// A profile that has not logged in yet has not learnt all its hosts.
		if policy != nil && policy.Allow != nil && !policy.ReportOnly && (!policy.Learnt || profile.Generation > 0) {
			add("It can reach nothing but: ", slices.Concat(policy.Allow, policy.AllowAlso)...)
		}
	}
	binding := writerules.BindingOf(req.Writes, profile.Writes)
	if binding.HasRules {
		lines = append(lines, "The operator's rules decide what you may change at a site. "+
			"A result lists the writes that were sent and those that were refused.")
	}
	if binding.CanAsk {
		lines = append(lines, "Some writes wait until a person approves them. You cannot approve them yourself.")
	}
	add("Files that you may upload: ", config.Inputs...)
	if config.CheckShell != nil {
		add("Commands have these variables: ", slices.Sorted(maps.Keys(req.Env))...)
		add("These variables hold stand-ins, which become the real secrets in the headers of HTTPS requests "+
			"to their hosts: ", req.Secrets...)
	}
	return strings.Join(lines, "\n")
}
