package profile

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/supervisor"
	"cubby/internal/machine/agentclient"
	"cubby/internal/network/egress"
	"cubby/internal/network/gateway/mask"
	"cubby/internal/sys/tail"
)

func (a *attempt) logInByScript(e *supervisor.Session, b *browser.Browser) error {
	ctx, start := e.Context, planOf(a.profile, a.draft.Login).checkURL
	// A script cannot say why it failed, so a site that is down must be found out first.
	if egress.NetworkAllows(a.network, start) {
		if err := a.requireSite(ctx, b, start); err != nil {
			return err
		}
	}
	if err := cmp.Or(e.Agent.SetLogin(ctx, wire.Login{Rules: &wire.LoginRules{Follow: true}}, webstate.State{}), a.count()); err != nil {
		return err
	}
	err := runScript(e, a.recipe.Script, a.values, a.hidden, a.recipe.timeout())
	if isLoggedOut(err) {
		if egress.NetworkAllows(a.network, start) {
			b.ShowIfEmpty(ctx, start)
		}
		return refuse(core.CauseScriptFailed, "%v", err)
	}
	if err != nil {
		return err
	}
	// With no page of the owner's, the check is derived from where the script has left the browser.
	tabs, err := b.TabURLs(ctx)
	if len(tabs) == 1 {
		a.draft.LandedURL = a.hidden.Text(tabs[0])
	}
	a.draft.LandedURL = cmp.Or(a.draft.LandedURL, onlyAllowedPage(a.network))
	return err
}

func (a *attempt) requireSite(ctx context.Context, b *browser.Browser, address string) error {
	page, err := b.OpenPage(ctx, true)
	if err != nil {
		return err
	}
	defer page.Close()
	// A redirect to a host that the script may not reach says nothing of the site.
	if err := page.Load(ctx, address); page.URL() == "" || egress.NetworkAllows(a.network, page.URL()) {
		return err
	}
	return nil
}

// runScript returns a browser.LoggedOutError, with the end of its output, if the script fails.
func runScript(e *supervisor.Session, script *Script, secrets map[string]string, hidden mask.Set, timeout time.Duration) error {
	for name, text := range script.Files {
		if _, err := e.Agent.WriteFile(e.Context, guestPath(name), strings.NewReader(text), int64(len(text)), 0o755); err != nil {
			return err
		}
	}
	env := map[string]string{}
	maps.Copy(env, script.Env)
	maps.Copy(env, secrets)
	result, err := e.Agent.Run(e.Context, agentclient.NewCommandID(), wire.Start{Cmd: script.Cmd, Env: env, Timeout: timeout}, nil)
	if err != nil || result.Code == 0 {
		return err
	}
	outcome := fmt.Sprint("the script ended with exit code ", result.Code)
	if result.TimedOut {
		outcome = fmt.Sprint("the script did not end within ", timeout)
	}
	// Masked whole, before a cut could split a value. Output that the agent has cut may end in a part of one.
	var output tail.Buffer
	if !result.Truncated {
		_, _ = output.Write([]byte(hidden.Text(string(result.Stdout) + "\n" + string(result.Stderr)))) // it cannot fail
	}
	if last := output.Last(6); last != "" {
		outcome += ": " + last
	}
	return browser.LoggedOutError(outcome)
}
