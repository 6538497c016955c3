package browser

import (
	"context"
	"fmt"

	"cubby/internal/core"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/sys/tail"
)

// view is what one document shows. The exported fields come from form_steps.js.
type view struct {
	// User, Password and Code are the login's fields that are shown.
	User, Password, Code bool
	PasswordIsFilled     bool
	// HasInputs is set by any field for text.
	HasInputs bool
	// CodeWasSent and Prompt are those of CodeRequest.
	CodeWasSent bool
	Prompt      string
	// Captcha is set by one that is shown and not solved.
	Captcha bool
	// Step is the step that the page's words name: a key of demands, stepStay, stepUpsell, or "".
	Step string
	// IsStep is set if the page is laid out like a part of a login, and not like an application.
	IsStep bool
	// IsOfSecondFactor is set if its heading names one.
	IsOfSecondFactor bool
	// IsRelay is set if it holds a provider's answer, which it should post by itself.
	IsRelay bool
	// SignedIn is set if it offers to log out, and NamesUser if its text has the user's name.
	SignedIn, NamesUser bool
	Alert, Heading      string
	AlertIsOfCode       bool
	// Captions are those of its first few buttons. Choices are the buttons that mean something to a login.
	Captions []string
	Choices  []choice
	// Origin differs from that of the address in a sandboxed frame.
	Origin    string
	IsLoading bool

	document *document
	address  string
	// atLoginHost is set if the document or its tab is at an identity provider.
	atLoginHost bool
	// closedFrame is the URL of a frame with a login form that may not be filled in.
	closedFrame string
}

// The steps that a button passes, and that no error names.
const stepStay, stepUpsell = "stay", "upsell"

// choice is a button, and one of the things that it may mean: see kindsOf in form_steps.js.
type choice struct {
	Kind, Caption, Href string
	Index               int
}

func (v view) hasFields() bool { return v.User || v.Password || v.Code }

// stage changes when the login gets somewhere, and not when a page only reloads itself or counts down.
func (v view) stage() string {
	return fmt.Sprint(Bare(v.address), v.User, v.Password, v.Code, v.Captcha, v.Step, v.Alert != "")
}

// isSameAs reports whether a page has shown no reaction since an earlier look.
func (v view) isSameAs(earlier view) bool {
	return v.document == earlier.document && v.stage() == earlier.stage() && v.Heading == earlier.Heading &&
		fmt.Sprint(v.Captions, v.Choices) == fmt.Sprint(earlier.Captions, earlier.Choices)
}

// look returns the view of the document that the login is in: the tab's own, unless only one of its frames has a step.
func (f *filling) look(ctx context.Context) (view, error) {
	tab := f.tab()
	// A window that closes answers no more, and the tab that opened it is waiting.
	limit := callLimit
	if tab == f.popup {
		limit = f.patience.field
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	frames, err := framesOf(ctx, tab.session.Session)
	if err != nil {
		return view{}, err
	}
	top, err := f.lookIn(ctx, frames[0], false)
	if err != nil || top.hasFields() {
		return top, err
	}
	// The search costs several calls, and a form in a closed root comes before the password.
	if !f.hasSentSecret() && !top.SignedIn && top.document.findClosedRoots(ctx) {
		return f.lookIn(ctx, frames[0], false)
	}
	return f.lookInFrames(ctx, top, append(frames[1:], tab.remoteFrames(ctx)...)), nil
}

func (f *filling) lookIn(ctx context.Context, in frame, inProvidersPage bool) (view, error) {
	tab := f.tab()
	opened, err := tab.documentOf(ctx, in)
	if err != nil {
		return view{}, err
	}
	shown := view{document: opened, address: in.address, atLoginHost: inProvidersPage || f.IsLoginHost(in.address)}
	request := devtools.Params{"selectors": f.Selectors, "user": f.User, "atLoginHost": shown.atLoginHost}
	err = opened.call(ctx, "look", request, &shown)
	switch {
	case isBadSelector(err):
		thrown := tail.Clean(err.Error())
		return view{}, core.Errorf(core.CodeInvalid, "one of the login's selectors is not valid CSS: %.200s", thrown)
	case err != nil:
		delete(tab.documents, in.id)
		return view{}, err
	case shown.IsLoading && !tab.hasLoaded():
		return view{}, errMovedOn
	}
	return shown, nil
}

// lookInFrames returns the view of the first frame that shows a step of the login, or else top.
func (f *filling) lookInFrames(ctx context.Context, top view, frames []frame) view {
	for _, each := range frames {
		if originOf(each.address) == "" {
			continue
		}
		isAllowed := originOf(each.address) == originOf(top.address) || f.MayFrame(each.address)
		if !isAllowed && f.hasSentSecret() {
			continue
		}
		shown, isShown := f.lookInFrame(ctx, top, each, frames)
		// After the password, a login form in another frame is a part of the application.
		isOurs := f.last.view.document != nil && f.last.view.document.id == each.id
		isLogin := shown.hasFields() && (!f.hasSentSecret() || (shown.Code && !shown.Password))
		switch {
		case !isShown:
		case !isAllowed && (shown.Password || shown.User):
			top.closedFrame = each.address
		case isAllowed && (isLogin || ((isOurs || f.IsLoginHost(each.address)) && (shown.hasFields() || shown.Step != ""))):
			return shown
		}
	}
	return top
}

// lookInFrame also reports whether the frame could be read, and a person can see it.
func (f *filling) lookInFrame(ctx context.Context, top view, in frame, frames []frame) (view, bool) {
	ctx, cancel := context.WithTimeout(ctx, max(lookLimit, f.patience.field))
	defer cancel()
	parent := top.document
	for _, each := range frames {
		if each.id != in.parent {
			continue
		}
		opened, err := f.tab().documentOf(ctx, each)
		if err != nil {
			return view{}, false
		}
		parent = opened
	}
	if !parent.showsFrame(ctx, in.id) {
		return view{}, false
	}
	shown, err := f.lookIn(ctx, in, top.atLoginHost)
	// A sandboxed frame holds what its site does not trust.
	return shown, err == nil && shown.Origin == originOf(in.address)
}

// hasLoaded is false for a window that was attached to in the middle of its first load.
func (t *formTab) hasLoaded() bool {
	state, _ := t.page.state()
	return !state.loadedAt.IsZero()
}
