package browser

import (
	"context"
	"fmt"

	"cubby/internal/core"
	"cubby/internal/sys/tail"
)

// view is what one document shows. The exported fields come from form_steps.js.
type view struct {
	// User, Password and Code are the login's fields that are shown.
	User, Password, Code bool
	PasswordIsFilled     bool
	// HasInputs is set by any field for text.
	HasInputs bool
	// CodeWasSent and Prompt become the Sent and Prompt of a CodeRequest.
	CodeWasSent bool
	Prompt      string
	// Captcha is set if a CAPTCHA is shown and not solved.
	Captcha bool
	// Step is the step that the page's text names: a key of stepProblems, stepStay, stepUpsell, or "".
	Step string
	// IsStep is set if the page is laid out like a part of a login, and not like an application.
	IsStep bool
	// IsOfSecondFactor is set if the heading names a second factor.
	IsOfSecondFactor bool
	// IsRelay is set if the page holds a provider's response, which the page should post by itself.
	IsRelay bool
	// SignedIn is set if the page offers to log out. NamesUser is set if its text has the user's name.
	SignedIn, NamesUser bool
	Alert, Heading      string
	AlertIsOfCode       bool
	// Captions are the captions of the first few buttons. Choices are the buttons that mean something to a login.
	Captions []string
	Choices  []choice
	// Origin is the document's own origin. In a sandboxed frame it differs from the origin of the address.
	Origin    string
	IsLoading bool

	document *document
	address  string
	// atLoginHost is set if the document or its tab is at an identity provider.
	atLoginHost bool
	// forbiddenFrame is the URL of a frame that has a login form, and that Form.MayFrame does not allow.
	forbiddenFrame string
}

// The steps that a button passes, and that no error names.
const stepStay, stepUpsell = "stay", "upsell"

// choice is a button, and one of the things that it may mean: see kindsOf in form_steps.js.
type choice struct {
	Kind, Caption, Href string
	Index               int
}

func (v view) hasFields() bool { return v.User || v.Password || v.Code }

// stage summarises a view. It changes when the login advances, and not when a page only reloads or counts down.
func (v view) stage() string {
	return fmt.Sprint(Bare(v.address), v.User, v.Password, v.Code, v.Captcha, v.Step, v.Alert != "")
}

// isSameAs reports whether the page has shown no reaction since an earlier view.
func (v view) isSameAs(earlier view) bool {
	return v.document == earlier.document && v.stage() == earlier.stage() && v.Heading == earlier.Heading &&
		fmt.Sprint(v.Captions, v.Choices) == fmt.Sprint(earlier.Captions, earlier.Choices)
}

// inspect returns the view of the document that the login is in.
// That is the tab's top document, unless only a child frame shows a step of the login.
func (f *formFiller) inspect(ctx context.Context) (view, error) {
	tab := f.tab()
	// A pop-up that is closing no longer answers, and its opener is waiting.
	limit := callLimit
	if tab == f.popup {
		limit = f.timeouts.field
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	frames, err := framesOf(ctx, tab.session.Session)
	if err != nil {
		return view{}, err
	}
	top, err := f.inspectFrame(ctx, frames[0], false)
	if err != nil || top.hasFields() {
		return top, err
	}
	// The search costs several calls, and a form in a closed root comes before the password.
	if !f.hasSentSecret() && !top.SignedIn && top.document.findClosedRoots(ctx) {
		return f.inspectFrame(ctx, frames[0], false)
	}
	return f.inspectChildFrames(ctx, top, append(frames[1:], tab.remoteFrames(ctx)...)), nil
}

func (f *formFiller) inspectFrame(ctx context.Context, in frame, inProvidersPage bool) (view, error) {
	tab := f.tab()
	opened, err := tab.documentOf(ctx, in)
	if err != nil {
		return view{}, err
	}
	v := view{document: opened, address: in.address, atLoginHost: inProvidersPage || f.IsLoginHost(in.address)}
	request := struct {
		Selectors   Selectors `json:"selectors"`
		User        string    `json:"user"`
		AtLoginHost bool      `json:"atLoginHost"`
	}{f.Selectors, f.User, v.atLoginHost}
	err = opened.call(ctx, "look", request, &v)
	switch {
	case IsBadSelector(err):
		thrown := tail.Clean(err.Error())
		return view{}, core.Errorf(core.CodeInvalid, "one of the login's selectors is not valid CSS: %.200s", thrown)
	case err != nil:
		delete(tab.documents, in.id)
		return view{}, err
	case v.IsLoading && !tab.hasLoaded():
		return view{}, errNavigated
	}
	return v, nil
}

// inspectChildFrames returns the view of the first frame that shows a step of the login, or else top.
func (f *formFiller) inspectChildFrames(ctx context.Context, top view, frames []frame) view {
	for _, each := range frames {
		if originOf(each.address) == "" {
			continue
		}
		isAllowed := originOf(each.address) == originOf(top.address) || f.MayFrame(each.address)
		if !isAllowed && f.hasSentSecret() {
			continue
		}
		v, isShown := f.inspectChildFrame(ctx, top, each, frames)
		if !isShown {
			continue
		}
		if !isAllowed {
			if v.Password || v.User {
				top.forbiddenFrame = each.address
			}
			continue
		}
		// After the password, a login form in a new frame is part of the application.
		isNextForm := v.hasFields() && (!f.hasSentSecret() || (v.Code && !v.Password))
		wasLastUsed := f.last.view.document != nil && f.last.view.document.id == each.id
		isLoginFrame := wasLastUsed || f.IsLoginHost(each.address)
		if isNextForm || (isLoginFrame && (v.hasFields() || v.Step != "")) {
			return v
		}
	}
	return top
}

// inspectChildFrame returns a child frame's view, and whether the frame is visible, readable and trusted.
func (f *formFiller) inspectChildFrame(ctx context.Context, top view, in frame, frames []frame) (view, bool) {
	ctx, cancel := context.WithTimeout(ctx, max(inspectLimit, f.timeouts.field))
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
	v, err := f.inspectFrame(ctx, in, top.atLoginHost)
	// A sandboxed frame has an origin of its own, and holds content that its site does not trust.
	return v, err == nil && v.Origin == originOf(in.address)
}

// hasLoaded reports whether the tab's load has finished.
// It reports false for a pop-up that was attached to in the middle of its first load.
func (t *formTab) hasLoaded() bool {
	state, _ := t.page.state()
	return !state.loadedAt.IsZero()
}
