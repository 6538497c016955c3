package template

import (
	"context"
	_ "embed"
	"errors"
	"path"
	"strings"

	"cubby/internal/core"
)

// extensionsDir holds unpacked extensions, a folder each, for the full browser to load.
const extensionsDir = "/opt/cubby/extensions"

//go:embed guestfiles/warm_up.py
var warmUpScript []byte

// disabledFeatures are the features of Chromium that the resident browser goes without.
var disabledFeatures = []string{
	// A spare renderer in the snapshot would give every copy the same Math.random.
	"SpareRendererForSitePerProcess",
	// These contact Google.
	"Translate", "OptimizationHints", "MediaRouter", "NetworkTimeServiceQuerying",
	// These make a new frame and compositor for each page of the same site, which is two fifths of a navigation's
	// system calls. They do not decide which sites share a process.
	"RenderDocument", "ProactivelySwapBrowsingInstance", "BackForwardCache",
}

// BrowserCommand returns a resident browser's command line. The browser opens no page.
func BrowserCommand(browser core.Browser) []string {
	flags := []string{
		"--no-first-run", "--no-default-browser-check", "--password-store=basic",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-breakpad",
		"--disable-background-timer-throttling", "--disable-renderer-backgrounding",
		// The gateway carries no UDP, and a guest has no GPU.
		"--disable-quic", "--disable-gpu", "--enable-unsafe-swiftshader",
		// Without this, the headless shell runs every site of a tab in one process.
		"--site-per-process",
		"--window-size=1280,720", "--hide-scrollbars", "--mute-audio",
		"--disable-features=" + strings.Join(disabledFeatures, ","),
	}
	switch browser {
	case core.HeadlessShell:
		return append([]string{"/opt/cubby/bin/chromium-headless-shell"}, flags...)
	case core.FullChromium:
		return append([]string{"/opt/cubby/bin/chromium", "--headless", "--no-startup-window"}, flags...)
	default:
		return nil
	}
}

// browserArguments is BrowserCommand with the image's extensions added.
func (vm buildVM) browserArguments(ctx context.Context, browser core.Browser) ([]string, error) {
	argv := BrowserCommand(browser)
	if _, err := vm.Agent.Stat(ctx, argv[0]); core.CodeOf(err) == core.CodeFileNotFound {
		return nil, errors.New("this image has no Chromium of Cubby's; start from base: browser, or set browser: none")
	}
	entries, err := vm.Agent.List(ctx, extensionsDir)
	if err != nil && core.CodeOf(err) != core.CodeFileNotFound {
		return nil, err
	}
	var extensions []string
	for _, entry := range entries {
		if entry.Mode.IsDir() {
			extensions = append(extensions, path.Join(extensionsDir, string(entry.Name)))
		}
	}
	if len(extensions) == 0 {
		return argv, nil
	}
	if browser != core.FullChromium {
		return nil, errors.New("the headless shell cannot load the extensions in " + extensionsDir + "; set browser: full")
	}
	return append(argv, "--load-extension="+strings.Join(extensions, ",")), nil
}

// warmUp does once what a first task would do. All that it reads is then in the
// snapshot's memory, which copies share.
func (vm buildVM) warmUp(ctx context.Context, t core.Template) error {
	// One of these commands goes through the shell, and the other does not.
	for _, cmd := range []string{"/bin/sh -c :", "true"} {
		if err := vm.run(ctx, "a first command", cmd, nil, nil); err != nil {
			return err
		}
	}
	if t.Browser == core.NoBrowser {
		return nil
	}
	vm.job.log("Warming Chromium and Playwright")
	err := vm.run(ctx, "the warm-up", "/usr/bin/python3 -", nil, warmUpScript)
	if err != nil && t.Tenant != "" && ctx.Err() == nil {
		vm.job.log("The template is usable, but its first page will be slower: " + err.Error())
		return nil
	}
	return err
}
