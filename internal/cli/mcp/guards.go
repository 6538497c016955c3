package mcp

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cubby/client"
)

// The guards in this file stop a model that has no shell from reading the browser's cookies in other ways.

// checkUpload stops the model from uploading the browser's cookie file to a page.
func (s *session) checkUpload(ctx context.Context, paths []string) error {
	if s.CheckShell != nil {
		return s.checkShell(ctx)
	}
	downloads, err := s.Client.ListDownloads(ctx, s.sandbox.ID)
	if err != nil {
		return err
	}
	for _, file := range paths {
		given := slices.ContainsFunc(s.Inputs, func(input string) bool {
			return strings.HasPrefix(file+"/", input+"/")
		})
		if !given && !slices.ContainsFunc(downloads, func(d client.Download) bool { return d.Path == file }) {
			return refuse("Only a download, by the path that downloads gives, or a file that the operator has " +
				"provided can be uploaded. For another, ask the operator.")
		}
	}
	return nil
}

// devToolsPort is the browser's DevTools port in the guest. A test keeps it equal to the agent's.
const devToolsPort = 9222

// onDevToolsPort matches a URL as the browser writes it. It accepts any host, since loopback has many names.
var onDevToolsPort = regexp.MustCompile(`^http://[^/]*:` + strconv.Itoa(devToolsPort) + `/`)

var errOnDevTools = refuse("A tab was on the port of the browser's DevTools, which is off limits. Carry on with open.")

// guardDevTools keeps the model away from the browser's own inspector. A link, a redirect or a timer can lead there
// just as the open tool can, so the guard checks the tabs before and after the work.
func (s *session) guardDevTools(ctx context.Context, work toolCall) (*reply, error) {
	if err := s.closeDevTools(ctx); err != nil {
		return nil, err
	}
	answer, outcome := work(ctx)
	if err := s.closeDevTools(ctx); err != nil {
		return nil, err
	}
	if outcome == nil && slices.ContainsFunc(answer.pageURLs, onDevToolsPort.MatchString) {
		return nil, errOnDevTools // the tab has left the port since it was read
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
		outcome = errOnDevTools
	}
	return outcome
}
