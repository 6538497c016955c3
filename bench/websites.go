package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os/exec"
	"strings"

	"cubby/client"
	"cubby/e2e/fixture/apps"
	"cubby/examples/demoshop"
)

// website is a running site, and what the benchmarks do on it.
type website struct {
	name, origin string
	login        client.Login
	// page is the URL of a page with a long list.
	page string
	// account is an element of that page that contains accountName only when the user is logged in.
	account, accountName string
	// toggle is an element of that page. Each click on it changes the text of toggled, and loads nothing.
	toggle, toggled string
	// task is what a model does on the site, after it has opened the page.
	task []step
}

// timeVisit times a navigation to the site's page. The query is new each time, so that it is not a reload.
func (w website) timeVisit(ctx context.Context, browser actor) (float64, error) {
	separator := "?"
	if strings.Contains(w.page, "?") {
		separator = "&"
	}
	url := w.page + separator + "visit=" + rand.Text()
	got, err := browser.do(ctx, request{Action: "navigate", URL: url})
	if err != nil {
		return 0, err
	}
	if got.Text != url {
		return 0, fmt.Errorf("a navigation to %s ended at %s", url, got.Text)
	}
	return got.Milliseconds, nil
}

// siteStarters start the sites. A site runs until its owner's clean-up.
var siteStarters = map[string]func(server *testbed, owner apps.T) website{
	"shop":     func(server *testbed, _ apps.T) website { return server.shopArchive() },
	"dokuwiki": startDokuWiki,
	"gitea":    startGitea,
}

// installSite installs the site's application, if it needs one.
func installSite(ctx context.Context, name string) error {
	if name == "shop" {
		return nil
	}
	_, _, err := timeCommand(exec.CommandContext(ctx, "scripts/apps.sh", name))
	return err
}

// shopOrders is the demo shop with its short list of orders as the page.
func (t *testbed) shopOrders() website {
	url := t.shop.URL()
	return website{
		name: "shop", origin: url, page: url + "/orders",
		login:   client.Login{URL: url + "/login", User: demoshop.User, Password: demoshop.Password},
		account: "#account", accountName: "Demo account",
	}
}

// shopArchive is the demo shop with its list of 150 orders as the page.
func (t *testbed) shopArchive() website {
	shop := t.shopOrders()
	shop.page = shop.origin + "/archive"
	shop.toggle = "#help button"
	shop.toggled = "#help"
	shop.task = []step{
		click("button", "Help", "kept for ten years"),
		follow("link", "INV-0075", "Orders found: 1."),
		fill("textbox", "Invoice or item", "lamp"),
		follow("button", "Search", "Orders found: 38."),
		follow("link", "INV-0141", "Orders found: 1."),
		follow("link", "All older orders", "Orders found: 150."),
		follow("link", "Reviews", "A place for everything"),
		follow("link", "Languages", "Welcome, wherever you are"),
		follow("link", "Orders", "INV-1042"),
	}
	return shop
}

func startApplication(server *testbed, owner apps.T, name string) website {
	app := apps.Named(name).Start(owner, server.shop, name)
	app.AddContent(owner)
	return website{
		name: name, origin: app.URL, page: app.AddOrders(owner),
		login: client.Login{URL: app.FormURL, User: app.User, Password: app.Password},
	}
}

func startDokuWiki(server *testbed, owner apps.T) website {
	wiki := startApplication(server, owner, "dokuwiki")
	wiki.account = "#dokuwiki__usertools"
	wiki.accountName = "Logged in as"
	wiki.toggle = "#dw__toc h3"
	wiki.toggled = "#dw__toc"
	wiki.task = []step{
		follow("link", "kettle", apps.Notes["kettle"]),
		follow("link", "Edit this page", "Edit the page and hit"),
		fill("textbox", "Edit summary", "tidy"),
		follow("button", "Preview", "This is a preview"),
		follow("button", "Cancel", apps.Notes["kettle"]),
		fill("textbox", "[F]", "teapot"),
		follow("button", "Search", "Matching pagenames"),
		follow("link", "teapot", apps.Notes["teapot"]),
		follow("link", "Sitemap", "This is a sitemap"),
	}
	return wiki
}

func startGitea(server *testbed, owner apps.T) website {
	forge := startApplication(server, owner, "gitea")
	// The repository is private.
	forge.account = "#issue-list"
	forge.accountName = "Order 17"
	forge.toggle = ".issue-checkbox-all"
	forge.toggled = ".page-content"
	forge.task = []step{
		follow("link", "kettle", apps.Notes["kettle"]),
		follow("link", "Issues", "In your repositories"),
		fill("searchbox", "Search", "teapot"),
		follow("button", "Search", "1 Open"),
		follow("link", "teapot", apps.Notes["teapot"]),
		follow("link", "Notifications", "unread"),
		follow("link", "Explore", "Organizations"),
		follow("link", "Issues", "In your repositories"),
		follow("link", "Order 12", "A stoneware mug"),
	}
	return forge
}
