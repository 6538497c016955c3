// Package userchrome reads the login to some sites out of a Chrome that the user is running.
//
// It changes nothing in the browser, sends the sites no request, and returns nothing of any other site.
package userchrome

import (
	"context"
	"fmt"
	"slices"
	"time"

	"cubby/internal/browser/cookies"
	"cubby/internal/guest/login"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/webstate"
)

// readLimit bounds the reading, once the browser has accepted the connection.
const readLimit = 5 * time.Minute

// Request says which browser to read, and what to take from it.
type Request struct {
	Address Address
	Sites   cookies.Sites
	// URLs are known pages of the sites. They supply the schemes and ports that Sites lacks.
	URLs []string
	// OnApproval is called if the browser is about to ask the user to allow the connection.
	OnApproval func()
}

// Result is what a browser holds for some sites.
type Result struct {
	State webstate.State
	// Unread has an error for each tab or origin whose storage could not be read.
	Unread []error
}

// Read returns the cookies that the browser would send to the sites, and the storage of the sites' origins.
func Read(ctx context.Context, req Request) (Result, error) {
	browser, disconnect, err := connect(ctx, req.Address, req.OnApproval)
	if err != nil {
		return Result{}, err
	}
	defer disconnect()
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()

	taken, err := login.ReadCookies(ctx, browser, devtools.Params{})
	if err != nil {
		return Result{}, fmt.Errorf("read Chrome's cookies: %w", err)
	}
	taken = slices.DeleteFunc(taken, func(cookie webstate.Cookie) bool { return !req.Sites.Receive(cookie) })

	result, err := readStorage(ctx, browser, req.Sites, slices.Concat(req.URLs, likelyURLs(req.Sites, taken)))
	if err != nil {
		return Result{}, fmt.Errorf("read Chrome's storage: %w", err)
	}
	result.State.Cookies = taken
	return result, nil
}
