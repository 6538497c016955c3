package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"cubby/client"
)

// A comparison measures Cubby and the local browser in turns on one site, and adds rows to the table.
type comparison struct {
	name string
	run  func(*trial, context.Context) error
}

var comparisons = []comparison{
	{"first", (*trial).compareFirstScreenshots},
	{"check", (*trial).compareWithForcedCheck},
	{"quiet", (*trial).compareAfterQuiet},
	{"cdp", (*trial).compareCDP},
	{"calls", (*trial).compareBrowserCalls},
	{"mcp", (*trial).compareMCP},
	{"run", (*trial).compareRun},
}

func comparisonNames() (names []string) {
	for _, c := range comparisons {
		names = append(names, c.name)
	}
	return names
}

// trial is what the comparisons on one site share.
type trial struct {
	server *testbed
	bare   *bareBrowser
	table  *table
	rounds int

	site website
	// fork asks for a fork of the profile that is logged in to the site.
	fork client.CreateRequest
	// local and remote are two runs of one Playwright script: for the local browser, and for sandboxes.
	local, remote *worker
}

// compareWithLocal runs those of the names that are comparisons, on each site, with the default pool.
// It ends with a table of all their rows.
func compareWithLocal(ctx context.Context, server *testbed, names, sites []string, rounds int) error {
	chosen := slices.DeleteFunc(slices.Clone(comparisons), func(c comparison) bool {
		return !slices.Contains(names, c.name)
	})
	if len(chosen) == 0 {
		return nil
	}
	bare, err := openBareBrowser(ctx, server)
	if err != nil {
		return err
	}
	var results table
	err = server.withPool(func() (err error) {
		for _, site := range sites {
			t := trial{server: server, bare: bare, table: &results, rounds: rounds}
			err = errors.Join(err, t.runOnSite(ctx, site, chosen))
		}
		return err
	})
	results.print()
	return errors.Join(err, results.missedGoals(), bare.close())
}

func (t *trial) runOnSite(ctx context.Context, name string, chosen []comparison) (err error) {
	if why := installSite(ctx, name); why != nil {
		fmt.Printf("\nSkipping %s, which cannot be installed: %v\n", name, why)
		return nil
	}
	fmt.Printf("\nCubby and a local browser, in turns, on %s (medians)\n", name)
	var owner appOwner
	siteErr := owner.run(func() {
		t.site = siteStarters[name](t.server, &owner)
		err = t.server.withProfile(ctx, t.site, func(fork client.CreateRequest) error {
			t.fork = fork
			return t.runAll(ctx, chosen)
		})
	})
	return errors.Join(err, siteErr)
}

func (t *trial) runAll(ctx context.Context, chosen []comparison) (err error) {
	// This is also the profile's first use, after which the pool holds its fork.
	err = withSandbox(ctx, t.server.Client, t.fork, func(made client.Sandbox) error {
		cookies, err := t.server.Client.ExportCookies(ctx, made.ID)
		if err != nil {
			return err
		}
		return os.WriteFile(t.savedCookies(), cookies, 0o600)
	})
	if err != nil {
		return fmt.Errorf("save the cookies of %s: %w", t.site.name, err)
	}
	for _, c := range chosen {
		if failure := t.run(ctx, c); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s on %s: %w", c.name, t.site.name, failure))
		}
	}
	return err
}

// run gives the comparison workers of its own, so that one that fails leaves nothing behind for the next.
func (t *trial) run(ctx context.Context, c comparison) (err error) {
	t.local, err = t.server.startPlaywright(ctx, t.localVariables()...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.local.close()) }()
	t.remote, err = t.server.startPlaywright(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.remote.close()) }()
	if err := t.setMaxAge(ctx, trustedSeconds); err != nil {
		return err
	}
	return c.run(t, ctx)
}

// savedCookies is the file that logs the local browser in.
func (t *trial) savedCookies() string { return filepath.Join(t.bare.dir, "cookies.json") }

// localVariables tell a script how to launch the local browser.
func (t *trial) localVariables() []string {
	return []string{"LOCAL_CHROMIUM=" + t.bare.program(), "SAVED_COOKIES=" + t.savedCookies()}
}

// setMaxAge sets how many seconds the profile's forks trust a check.
func (t *trial) setMaxAge(ctx context.Context, seconds int) error {
	patch := client.ProfilePatch{Check: &client.CheckPatch{MaxAgeSeconds: &seconds}}
	_, err := t.server.Client.UpdateProfile(ctx, t.fork.Profile, patch)
	return err
}

// add prints a row, and keeps it for the table.
func (t *trial) add(r row) {
	r.site = t.site.name
	r.print()
	t.table.rows = append(t.table.rows, r)
}
