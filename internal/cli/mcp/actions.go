package mcp

import (
	"context"
	"path"

	"cubby/client"
)

const (
	// maxReported limits the dialogs, and the downloads, that an action reports.
	maxReported = 5
	// actionSeconds is below the usual one-minute timeout of MCP hosts, so that the model learns why an action failed.
	actionSeconds = 45
	workspace     = "/workspace"
)

type inTab struct {
	Tab string `json:"tab,omitempty" jsonschema:"Default: the current tab."`
}

func (t inTab) request() client.InTab { return client.InTab{Tab: t.Tab, TimeoutSeconds: actionSeconds} }

type element struct {
	Ref      string `json:"ref,omitempty" jsonschema:"From a snapshot."`
	Selector string `json:"selector,omitempty" jsonschema:"CSS, in place of ref. Waits for a match."`
}

type openArgs struct {
	URL    string `json:"url" jsonschema:"An http or https URL."`
	NewTab bool   `json:"new_tab,omitempty" jsonschema:"Keep the current page, and open another tab."`
	inTab
}

func (s *session) open(ctx context.Context, args openArgs) (*reply, error) {
	request := client.NavigateRequest{URL: args.URL, NewTab: args.NewTab, InTab: args.request()}
	s.forgetSnapshot()
	page, err := s.Client.Navigate(ctx, s.sandbox.ID, request)
	return s.afterAction(ctx, page, err)
}

type clickArgs struct {
	element
	AcceptDialogs bool `json:"accept_dialogs,omitempty" jsonschema:"Answer a confirmation with OK. Default: Cancel."`
	inTab
}

func (s *session) click(ctx context.Context, args clickArgs) (*reply, error) {
	page, err := s.Client.Click(ctx, s.sandbox.ID, client.ClickRequest{
		Element: client.Element(args.element), AcceptDialogs: args.AcceptDialogs, InTab: args.request(),
	})
	return s.afterAction(ctx, page, err)
}

type typeArgs struct {
	element
	Text   string `json:"text" jsonschema:"What the field is to hold. Empty clears it."`
	Submit bool   `json:"submit,omitempty" jsonschema:"Then press Enter."`
	inTab
}

func (s *session) typeText(ctx context.Context, args typeArgs) (*reply, error) {
	page, err := s.Client.Type(ctx, s.sandbox.ID, client.TypeRequest{
		Element: client.Element(args.element), Text: args.Text, Submit: args.Submit, InTab: args.request(),
	})
	return s.afterAction(ctx, page, err)
}

type pressArgs struct {
	Key string `json:"key" jsonschema:"Such as Enter, Escape, ArrowDown, PageDown, a or Control+a."`
	inTab
}

func (s *session) press(ctx context.Context, args pressArgs) (*reply, error) {
	page, err := s.Client.Press(ctx, s.sandbox.ID, client.PressRequest{Key: args.Key, InTab: args.request()})
	return s.afterAction(ctx, page, err)
}

type uploadArgs struct {
	element
	Path string   `json:"path" jsonschema:"The file's path in the sandbox, such as one that downloads gives."`
	More []string `json:"more_paths,omitempty" jsonschema:"Further files, for an input that takes several."`
	inTab
}

func (s *session) upload(ctx context.Context, args uploadArgs) (*reply, error) {
	paths := append([]string{args.Path}, args.More...)
	for i, file := range paths {
		paths[i] = path.Clean(file)
		if !path.IsAbs(file) {
			paths[i] = path.Join(workspace, file)
		}
	}
	if err := s.checkUpload(ctx, paths); err != nil {
		return nil, err
	}
	page, err := s.Client.ChooseFiles(ctx, s.sandbox.ID, client.ChooseFilesRequest{
		Element: client.Element(args.element), Paths: paths, InTab: args.request(),
	})
	return s.afterAction(ctx, page, err)
}

// afterAction reports an action's outcome, with the start of the page's accessibility snapshot or its changes.
func (s *session) afterAction(ctx context.Context, page client.Page, err error) (*reply, error) {
	if err != nil {
		return nil, err
	}
	knownTab := s.seen.tab
	tree, before, err := s.snapshotAfter(ctx, page)
	page.LoggedOut = page.LoggedOut || tree.LoggedOut
	answer := describePage(page, knownTab)
	s.addDownloads(ctx, answer, page.Downloads)
	if err != nil {
		answer.say("That was done, but no snapshot could be taken afterwards. Call snapshot.")
		return answer, nil //nolint:nilerr // an error would invite the model to repeat the action
	}
	s.addSnapshot(answer, tree, before)
	return answer, nil
}

// describePage leaves out the id of the page's tab if that is knownTab.
func describePage(page client.Page, knownTab string) *reply {
	answer := &reply{pageURLs: []string{page.URL}}
	answer.field("URL", page.URL).field("Title", page.Title)
	if page.Tab != knownTab {
		answer.field("Tab", page.Tab)
	}
	if page.LoggedOut {
		answer.sayLoggedOut("")
	}
	if page.Status >= 400 {
		answer.say("The page came with the HTTP status %d.", page.Status)
	}
	if page.FieldValue != "" {
		answer.say("The page reformatted the text.").field("The field holds", page.FieldValue)
	}
	if len(page.Dialogs) > 0 {
		answer.say("A dialog appeared, and was closed. A confirmation gets Cancel, unless click has accept_dialogs.")
	}
	for _, dialog := range page.Dialogs[:min(len(page.Dialogs), maxReported)] {
		answer.field("Dialog", dialog)
	}
	return answer
}
