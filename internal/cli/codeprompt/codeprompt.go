// Package codeprompt asks the user for the one-time codes that a profile's login waits for.
package codeprompt

import (
	"context"
	"fmt"
	"strings"
	"time"

	"cubby/client"
	"cubby/internal/cli/stdio"
	"cubby/internal/sys/syncx"
)

// PollInterval is how often Watch asks the server whether a login is waiting for a code.
const PollInterval = 500 * time.Millisecond

// Prompter passes codes from the user to the server.
type Prompter struct {
	*stdio.Streams
	Client *client.Client
	// ReadsPipe also accepts codes from a standard input that is not a terminal.
	ReadsPipe bool
}

// Watch polls a profile and asks for each code that its login waits for, until stop is called.
// A command calls it around any request that may log a profile in.
func (p Prompter) Watch(ctx context.Context, lookup Lookup) (stop func()) {
	return syncx.InBackground(ctx, func(ctx context.Context) {
		// A request for a code is identified by its expiry time.
		var current time.Time
		stopAsking := func() {}
		for syncx.Sleep(ctx, PollInterval) == nil {
			profile, err := lookup(ctx, p.Client)
			if err != nil {
				continue // if the server is down, the command's own request reports that
			}
			var expiry time.Time
			if profile.CodeRequest != nil {
				expiry = profile.CodeRequest.ExpiresAt
			}
			if expiry.Equal(current) {
				continue
			}
			current = expiry
			stopAsking()
			if profile.CodeRequest != nil {
				stopAsking = syncx.InBackground(ctx, func(ctx context.Context) { p.ask(ctx, profile) })
			}
		}
		stopAsking()
	})
}

// ask tells the user that a profile needs a code, and forwards the code if standard input can supply it.
// Its context ends when the request does, for example because the code was entered in the console.
func (p Prompter) ask(ctx context.Context, profile client.Profile) {
	request := fmt.Sprintf("profile %s needs %s", profile.Name, Describe(*profile.CodeRequest))
	terminal := stdio.Terminal(p.Stdin)
	if terminal == nil || stdio.IsBackgroundJob(terminal) {
		p.Warn("%s; to give it: cubby profile code %s", request, profile.Name)
		if p.ReadsPipe && terminal == nil {
			p.forwardCode(ctx, profile.Name)
		}
		return
	}
	release, err := stdio.TakeKeyboard(ctx, terminal)
	if err != nil {
		return
	}
	defer release()
	p.Warn("%s; type it here and press Enter", request)
	if p.forwardCode(ctx, profile.Name) {
		return
	}
	if ctx.Err() != nil {
		p.Warn("no longer asking for the code of profile %s", profile.Name)
		return
	}
	p.Warn("to give the code from another terminal: cubby profile code %s", profile.Name)
}

// forwardCode sends lines of standard input to the server until it accepts a code or no longer wants one.
// It returns false if the input or ctx ends while it waits for a line.
func (p Prompter) forwardCode(ctx context.Context, profile string) bool {
	for {
		line, err := p.ReadLine(ctx)
		if err != nil {
			return false
		}
		code := Clean(line)
		if code == "" {
			continue
		}
		_, err = p.Client.GiveCode(ctx, profile, code)
		switch {
		case err == nil || ctx.Err() != nil:
			return true
		case client.ErrorCode(err) == client.CodeConflict:
			p.Warn("the code was not used, because profile %s no longer waits for one", profile)
			return true
		case client.ErrorCode(err) == client.CodeForbidden:
			p.Warn("this key may not give codes; with a key that has no role, run: cubby profile code %s", profile)
			return true
		}
		p.Warn("the code was not taken, so give it again: %v", err)
	}
}

// Clean drops the spaces around a code, and the byte order mark that some programs put before their output.
func Clean(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")) }

// Describe says which page wants a code, until when, and what the page's prompt is.
func Describe(request client.CodeRequest) string {
	text := fmt.Sprintf("a one-time code by %s for %s", request.ExpiresAt.Local().Format(time.TimeOnly), request.URL)
	if request.Prompt != "" {
		text += fmt.Sprintf(", which says %q", request.Prompt)
	}
	return text
}
