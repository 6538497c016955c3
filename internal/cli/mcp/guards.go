package mcp

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cubby/client"
	"cubby/internal/guest/proto/wire"
)

// This file shuts the ways in which a model with no shell could read the browser's cookies all the same.

// checkUpload keeps it from giving their file to a page.
func (s *session) checkUpload(ctx context.Context, paths []string) error {
	if s.CheckShell != nil {
		return s.checkShell(ctx)
	}
	downloads, err := s.Client.ListDownloads(ctx, s.sandbox.ID)
	if err != nil {
		return err
	}
	for _, file := range paths {
		given := slices.ContainsFunc(s.Inputs, func(input string) bool { return strings.HasPrefix(file+"/", input+"/") })
		if !given && !slices.ContainsFunc(downloads, func(d client.Download) bool { return d.Path == file }) {
			return refuse("Only a download, by the path that downloads gives, or a file that the operator has provided can be uploaded. For another, ask the operator.")
		}
	}
	return nil
}

// onDevToolsPort matches a URL as the browser spells it. It takes any host, since loopback has many names.
var onDevToolsPort = regexp.MustCompile(`^http://[^/]*:` + strconv.Itoa(wire.BrowserPort) + `/`)

// awayFromDevTools keeps it from the browser's own inspector. A link, a redirect or a timer
// can lead there as well as open can, so it is the tabs that are checked, on both sides of the work.
func (s *session) awayFromDevTools(ctx context.Context, work func(context.Context) (*reply, error)) (*reply, error) {
	if err := s.closeDevTools(ctx); err != nil {
		return nil, err
	}
	answer, outcome := work(ctx)
	if err := s.closeDevTools(ctx); err != nil {
		return nil, err
	}
	return answer, outcome
}

func (s *session) closeDevTools(ctx context.Context) error {
	tabs, outcome := s.Client.ListTabs(ctx, s.sandbox.ID)
	for _, tab := range tabs {
		if !onDevToolsPort.MatchString(tab.URL) {
			continue
		}
		if err := s.Client.CloseTab(ctx, s.sandbox.ID, tab.ID); err != nil {
			return err
		}
		outcome = refuse("A tab was on the port of the browser's DevTools, which is off limits, and has been closed. Carry on with open.")
	}
	return outcome
}
