package profile

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"time"

	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine/agentclient"
	"cubby/internal/network/egress"
	"cubby/internal/network/gateway/mask"
	"cubby/internal/sys/tail"
)

// scriptOutputLines is how many of the last lines of its output a failed script's error has.
const scriptOutputLines = 6

func (a *attempt) logInByScript(box *loginSandbox) error {
	ctx := box.Context
	sitePage := planOf(a.profile, a.draft.Login).checkURL
	canReachSite := egress.NetworkAllows(a.network, sitePage)
	// A script cannot say why it has failed, so an outage must be found before it runs.
	if canReachSite {
		if err := a.requireSiteUp(box, sitePage); err != nil {
			return err
		}
	}
	// The script's own browser may end at any time, so the agent must take each change as it happens.
	if err := box.Agent.SetLogin(ctx, wire.Login{Rules: &wire.LoginRules{Follow: true}}, webstate.State{}); err != nil {
		return err
	}
	if err := a.countAttempt(); err != nil {
		return err
	}
	err := runScript(box, a.recipe.Script, a.credentials.values, a.credentials.masked, a.recipe.timeout())
	if isLoggedOut(err) {
		if canReachSite {
			box.browser.ShowIfEmpty(ctx, sitePage) // for the screenshot
		}
		return failure(core.CauseScriptFailed, "%v", err)
	}
	if err != nil {
		return err
	}
	// If the owner has named no page, the check is derived from where the script has left the browser.
	tabs, err := box.browser.TabURLs(ctx)
	if err != nil {
		return err
	}
	if len(tabs) == 1 {
		a.draft.LandedURL = a.credentials.masked.Text(tabs[0])
	}
	a.draft.LandedURL = cmp.Or(a.draft.LandedURL, onlyAllowedPage(a.network))
	return nil
}

// requireSiteUp fails if a page of the site cannot be loaded.
func (a *attempt) requireSiteUp(box *loginSandbox, address string) error {
	page, err := box.browser.OpenPage(box.Context, hiddenPage)
	if err != nil {
		return err
	}
	defer page.Close()
	err = page.Load(box.Context, address)
	// A redirect to a host that the script may not reach says nothing of the site.
	if page.URL() != "" && !egress.NetworkAllows(a.network, page.URL()) {
		return nil
	}
	return err
}

// runScript runs a script with secrets as variables.
// If the script fails, the error is a browser.LoggedOutError with the end of its output.
func runScript(
	box *loginSandbox, script *Script, secrets map[string]string, masked mask.Set, timeout time.Duration,
) error {
	for name, text := range script.Files {
		_, err := box.Agent.WriteFile(box.Context, guestPath(name), strings.NewReader(text), int64(len(text)), 0o755)
		if err != nil {
			return err
		}
	}
	start := wire.Start{Cmd: script.Cmd, Env: merged(script.Env, secrets), Timeout: timeout}
	result, err := box.Agent.Run(box.Context, agentclient.NewCommandID(), start, nil)
	if err != nil || result.Code == 0 {
		return err
	}
	message := fmt.Sprint("the script ended with exit code ", result.Code)
	if result.TimedOut {
		message = fmt.Sprint("the script did not end within ", timeout)
	}
	// Output that the agent has cut may end in a part of a secret, which no mask would match.
	if result.Truncated {
		return browser.LoggedOutError(message)
	}
	// For the same reason, the output is masked before it is cut here.
	var output tail.Buffer
	_, _ = output.Write([]byte(masked.Text(string(result.Stdout) + "\n" + string(result.Stderr)))) // it cannot fail
	if last := output.Last(scriptOutputLines); last != "" {
		message += ": " + last
	}
	return browser.LoggedOutError(message)
}

// guestPath resolves the name of a script's file against the guest's workspace.
func guestPath(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(wire.Workspace, name)
}
