package liveview

import (
	"context"
	"time"

	"cubby/internal/browser"
	"cubby/internal/browser/drive"
	"cubby/internal/browser/watch"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/supervisor"
)

// machine is a viewer's connection to one of a sandbox's machines.
type machine struct {
	*supervisor.Session
	watcher *watch.Watcher
	// closeIdleClient is set while keepDialogsOpen has a connection open. The viewer's lock guards it.
	closeIdleClient context.CancelFunc
}

// keepDialogsOpen opens or closes an idle DevTools connection. The guest dismisses a page's dialog unless a client is
// connected, so this connection lets the person answer the dialog.
func (m *machine) keepDialogsOpen(wanted bool) {
	switch {
	case wanted && m.closeIdleClient == nil:
		ctx, cancel := context.WithCancel(m.Context)
		m.closeIdleClient = cancel
		// The connection ends with ctx. An error is harmless: a sandbox need not have a resident browser.
		go func() { _, _ = browser.Connect(ctx, m.Agent) }()
	case !wanted && m.closeIdleClient != nil:
		m.closeIdleClient()
		m.closeIdleClient = nil
	}
}

// openTab opens a tab and shows it. The tab loads the address that the person typed, unless that is empty.
func (m *machine) openTab(typed string) (err error) {
	var address string
	if typed != "" {
		address, err = drive.WebAddress(typed)
		if err != nil {
			return err
		}
	}
	b, err := browser.ConnectToWatch(m.Context, m.Agent, wire.BrowserPort)
	if err != nil {
		return err
	}
	defer b.Close()
	ctx, cancel := context.WithTimeout(m.Context, time.Minute)
	defer cancel()
	page, err := b.Root().OpenPage(ctx, "", false)
	if err != nil {
		return browser.Explain(ctx, err)
	}
	m.watcher.Choose(page.TargetID)
	if address != "" {
		input := pageInput{Page: page, ctx: ctx, watcher: m.watcher}
		input.send("Page.navigate", devtools.Params{"url": address}, nil)
	}
	return nil
}
