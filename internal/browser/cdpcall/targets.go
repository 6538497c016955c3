package cdpcall

import (
	"context"

	"github.com/chromedp/cdproto/cdp"
	cdppage "github.com/chromedp/cdproto/page"
	cdptarget "github.com/chromedp/cdproto/target"

	"cubby/internal/guest/proto/devtools"
)

// The values of Target.Type that Cubby follows.
const (
	TypePage   = "page"
	TypeIframe = "iframe"
)

// EventDownloadWillBegin is deprecated, so cdproto lacks it. Its successor is sent only to a client that has set the
// browser's download behaviour, which is the agent's job.
const EventDownloadWillBegin = "Page.downloadWillBegin"

// Target is the part of Target.TargetInfo that Cubby reads.
type Target struct{ TargetID, Type, Subtype, URL, Title, OpenerID string }

// IsTab reports whether the target is an ordinary page, and not a prerendered page or a worker, with a plausible id.
func (t Target) IsTab() bool {
	return t.Type == TypePage && t.Subtype == "" && len(t.TargetID) <= devtools.MaxIDLength
}

// Targets lists the browser's targets.
func Targets(ctx context.Context, root Session) ([]Target, error) {
	type list struct{ TargetInfos []Target }
	result, err := Call(ctx, root, Returning[list](cdptarget.GetTargets), cdptarget.GetTargetsParams{})
	return result.TargetInfos, err
}

// TargetByID describes one target. It fails if the target has closed.
func TargetByID(ctx context.Context, root Session, id string) (Target, error) {
	type info struct{ TargetInfo Target }
	params := cdptarget.GetTargetInfoParams{TargetID: cdptarget.ID(id)}
	result, err := Call(ctx, root, Returning[info](cdptarget.GetTargetInfo), params)
	return result.TargetInfo, err
}

// CloseTarget asks the browser to close a target, and does not wait.
func CloseTarget(root Session, id string) {
	Send(root, cdptarget.CloseTarget, cdptarget.CloseTargetParams{TargetID: cdptarget.ID(id)})
}

// AttachToFrames returns the parameters that attach a session to each out-of-process frame, without pausing it.
func AttachToFrames() cdptarget.SetAutoAttachParams {
	return cdptarget.SetAutoAttachParams{
		AutoAttach: true,
		Flatten:    new(true),
		Filter:     cdptarget.Filter{{Type: TypeIframe}},
	}
}

// StartedHidden reports whether a page's history begins at devtools.HiddenURL, which marks Cubby's own pages.
// It reports false for a page that is between two documents, since such a page has no history.
func StartedHidden(ctx context.Context, page Session) bool {
	type history struct{ Entries []struct{ URL string } }
	result, err := Call(ctx, page, Returning[history](cdppage.GetNavigationHistory), cdp.Empty{})
	return err == nil && len(result.Entries) > 0 && result.Entries[0].URL == devtools.HiddenURL
}

// FrameTree is the part of Page.FrameTree that Cubby reads.
type FrameTree struct {
	Frame       struct{ ID, ParentID, LoaderID, URL, URLFragment string }
	ChildFrames []FrameTree
}

// Frames returns the tree of the frames that are in a session's process.
func Frames(ctx context.Context, session Session) (FrameTree, error) {
	type tree struct{ FrameTree FrameTree }
	result, err := Call(ctx, session, Returning[tree](cdppage.GetFrameTree), cdp.Empty{})
	return result.FrameTree, err
}
