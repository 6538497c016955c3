package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/codeprompt"
	"cubby/internal/cli/interrupt"
	"cubby/internal/cli/launch"
)

const forkHelp = `

A fork inherits its parent's network policy, proxy, secrets, variables, labels and
TTL, and is not persistent, unless flags say otherwise. --allow and --open replace
the hosts that it may reach. --deny and --max-kb-per-second only restrict it further.
The parent's write rules always bind a fork, and the flags for writes add its own.

If only some of the forks start, their ids are printed and the exit code is 1.`

// forked is the outcome of any of the fork calls.
type forked struct {
	reply    any
	children []client.Sandbox
	failures []client.ForkError
}

func forkedTree(tree client.ForkTree, err error) (forked, error) {
	return forked{tree, tree.Children, tree.Errors}, err
}

// forker forks a sandbox or a snapshot. The request's Count is zero if --count was not given.
type forker func(ctx context.Context, c *client.Client, source string, req client.ForkTreeRequest) (forked, error)

func newSandboxForkCommand(app *app) *cobra.Command {
	return newForkCommand(app, "fork ID", "Copy a sandbox as it is now, and print each fork's id",
		func(ctx context.Context, c *client.Client, sandboxID string, req client.ForkTreeRequest) (forked, error) {
			stopWatching := newLauncher(app.Streams, c).WatchForCodes(ctx, codeprompt.ProfileOfSandbox(sandboxID))
			defer stopWatching()
			if req.Count > 0 {
				return forkedTree(c.ForkTree(ctx, sandboxID, req))
			}
			fork, err := c.Fork(ctx, sandboxID, req.ForkRequest)
			return forked{reply: fork, children: []client.Sandbox{fork.Sandbox}}, err
		})
}

func newSnapshotForkCommand(app *app) *cobra.Command {
	return newForkCommand(app, "fork SNAPSHOT", "Start sandboxes from a snapshot, and print each fork's id",
		func(ctx context.Context, c *client.Client, snapshot string, req client.ForkTreeRequest) (forked, error) {
			stopWatching := newLauncher(app.Streams, c).WatchForCodes(ctx, codeprompt.AnyWaitingProfile)
			defer stopWatching()
			req.Count = max(req.Count, 1)
			return forkedTree(c.ForkSnapshot(ctx, snapshot, req))
		})
}

func newForkCommand(app *app, use, short string, fork forker) *cobra.Command {
	var (
		network        networkFlags
		writes         writeFlags
		route          routeFlags
		lifecycle      lifecycleFlags
		env, metadata  []string
		asJSON, record bool
		host           string
		req            client.ForkTreeRequest
	)
	cmd := app.command(use, short, takes(1, 1), func(ctx context.Context, c *client.Client, args []string) error {
		forkCtx, cancel := interrupt.WithGrace(ctx, launch.CreateGrace)
		defer cancel()
		outcome, err := fork(forkCtx, c, args[0], req)
		if err != nil {
			return err
		}
		if err := newLauncher(app.Streams, c).FinishCreate(ctx, outcome.children...); err != nil {
			return err
		}
		if err := printCreated(ctx, app.Streams, c, asJSON, outcome.reply, outcome.children...); err != nil {
			return err
		}
		if len(outcome.failures) == 0 {
			return nil
		}
		for _, failure := range outcome.failures {
			app.Warn("fork %d did not start: %s", failure.Index, failure.Message)
		}
		return clierr.ExitFailure
	})
	cmd.Long = short + "." + forkHelp
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		req.ForkRequest = client.ForkRequest{
			Record:                record,
			Host:                  host,
			TTLSeconds:            int(lifecycle.ttl),
			MaxLifetimeSeconds:    int(lifecycle.maxLifetime),
			Persistent:            lifecycle.persistent,
			Reason:                lifecycle.reason,
			HibernateAfterSeconds: int(lifecycle.hibernateAfter),
			AutosaveSeconds:       int(lifecycle.autosave),
		}
		req.Env, err = parseEnv(env)
		if err != nil {
			return err
		}
		req.Metadata, err = parseMetadata(metadata)
		if err != nil {
			return err
		}
		req.Writes, err = writes.rules()
		if err != nil {
			return err
		}
		req.Proxy, req.Secrets = route.request(app)
		req.Network, err = network.change()
		return err
	}
	network.addTo(cmd, "the parent's policy")
	writes.addTo(cmd)
	route.addTo(cmd)
	addRecordFlag(cmd, &record)
	addHostFlag(cmd, &host)
	lifecycle.addTo(cmd, "the parent's")
	addEnvFlag(cmd, &env)
	addMetadataFlag(cmd, &metadata)
	addJSONFlag(cmd, &asJSON)
	cmd.Flags().Var((*positive)(&req.Count), "count", "create `N` sibling forks of the same instant")
	cmd.Flags().BoolVarP(&app.Quiet, "quiet", "q", false, "print no progress")
	return cmd
}

func newPromoteCommand(app *app) *cobra.Command {
	var keepSiblings, asJSON bool
	cmd := app.command("promote ID", "Keep one fork, and destroy its siblings", takes(1, 1),
		func(ctx context.Context, c *client.Client, args []string) error {
			promotion, err := c.Promote(ctx, args[0], client.PromoteRequest{CleanupSiblings: new(!keepSiblings)})
			if err != nil {
				return err
			}
			if asJSON {
				if err := app.PrintJSON(promotion); err != nil {
					return err
				}
			}
			for _, sibling := range promotion.Deleted {
				app.Note("destroyed the sibling %s", sibling)
			}
			for _, sibling := range slices.Sorted(maps.Keys(promotion.Failures)) {
				app.Warn("could not destroy the sibling %s: %s", sibling, promotion.Failures[sibling])
				err = clierr.ExitFailure
			}
			return err
		})
	addJSONFlag(cmd, &asJSON)
	cmd.Flags().BoolVar(&keepSiblings, "keep-siblings", false, "leave the siblings running")
	return cmd
}
