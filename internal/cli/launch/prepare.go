package launch

import (
	"cmp"
	"context"
	"fmt"

	"cubby/client"
	"cubby/internal/cli/printable"
	"cubby/internal/core"
)

// DefaultTemplate is the template of a sandbox or a profile that names none.
const DefaultTemplate = "browser"

// Prepare builds the template that a request needs, with its log in view. Otherwise the server would keep the request
// waiting in silence for minutes. Prepare returns the request's profile, if it has one.
func (l Launcher) Prepare(ctx context.Context, req client.CreateRequest) (client.Profile, error) {
	if req.Profile == "" {
		if req.FromSnapshot != "" {
			return client.Profile{}, nil
		}
		return client.Profile{}, l.EnsureTemplate(ctx, req.Template, req.RequireIsolation)
	}
	profile, err := l.PrepareProfile(ctx, req.Profile, req.RequireIsolation)
	if err != nil {
		return profile, err
	}
	if WillLogIn(profile) {
		l.NoteLogin(req.Profile)
	}
	return profile, nil
}

// PrepareProfile builds a profile's template if it is not ready, and returns the profile.
func (l Launcher) PrepareProfile(ctx context.Context, name, requiredIsolation string) (client.Profile, error) {
	profile, err := l.Client.GetProfile(ctx, name)
	if err != nil {
		return profile, err
	}
	return profile, l.EnsureTemplate(ctx, cmp.Or(profile.Template, DefaultTemplate), requiredIsolation)
}

// EnsureTemplate builds a template if it is not ready.
func (l Launcher) EnsureTemplate(ctx context.Context, name, requiredIsolation string) error {
	template, err := l.Client.GetTemplate(ctx, name)
	if client.ErrorCode(err) == client.CodeForbidden {
		return nil // an agent's key cannot see templates, so the server builds this one during the create
	}
	if err != nil || template.Status == "ready" {
		return err
	}
	if err := CheckIsolation(ctx, l.Client, requiredIsolation); err != nil {
		return err
	}
	return l.PrepareTemplate(ctx, name)
}

// CheckIsolation fails if the server's isolation is weaker than required.
// That spares the user a build of several minutes that would end in a refusal.
func CheckIsolation(ctx context.Context, c *client.Client, required string) error {
	if required == "" {
		return nil
	}
	host, err := c.GetHost(ctx)
	if client.ErrorCode(err) == client.CodeNotReady {
		return nil // the host cannot be probed before its first image is built
	}
	if err != nil {
		return err
	}
	actual := core.Isolation(host.Isolation)
	isKnown := actual.AtLeast(core.Emulated) // the server judges a level that this version does not know
	if isKnown && !actual.AtLeast(core.Isolation(required)) {
		return fmt.Errorf("%s isolation is required, but the server has only %s; `cubby doctor` there says why",
			required, host.Isolation)
	}
	return nil
}

// PrepareTemplate starts or joins a template's build, and follows it to its end.
func (l Launcher) PrepareTemplate(ctx context.Context, template string) error {
	build, err := l.Client.PrepareTemplate(ctx, template)
	if err != nil || build.Status == "done" {
		return err
	}
	l.Note("preparing the template %s; the first time takes minutes", template)
	return l.FollowBuild(ctx, build)
}

// FollowBuild copies a build's log to standard error until the build ends.
func (l Launcher) FollowBuild(ctx context.Context, build client.Build) error {
	_, err := l.Client.FollowBuild(ctx, build.ID, func(logged client.BuildLine) error {
		if l.Quiet {
			return nil
		}
		_, err := fmt.Fprintln(l.Stderr, "  "+printable.Line(logged.Line))
		return err
	})
	if ctx.Err() != nil {
		l.Note("the build goes on; to watch it: cubby template logs --follow %s", build.ID)
	}
	return err
}
