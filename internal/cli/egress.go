package cli

import (
	"context"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/network/egress"
)

var egressColumns = []column[client.Egress]{
	{"time", func(e client.Egress) any { return e.Time }},
	{"host", func(e client.Egress) any { return e.Host }},
	{"port", func(e client.Egress) any {
		if e.Port == 0 {
			return "lookup"
		}
		return e.Port
	}},
	{"allowed", func(e client.Egress) any { return e.Allowed }},
	{"in", func(e client.Egress) any { return formatBytes(e.BytesIn) }},
	{"out", func(e client.Egress) any { return formatBytes(e.BytesOut) }},
	{"reason", func(e client.Egress) any { return e.Reason }},
}

func newEgressCommand(app *app) *cobra.Command {
	var suggest, asJSON bool
	cmd := app.command("egress ID", "List what a sandbox tried to reach, up to a day after its end", takes(1, 1),
		func(ctx context.Context, c *client.Client, args []string) error {
			verdicts, err := c.ListEgress(ctx, args[0])
			if err != nil {
				return err
			}
			if !suggest {
				defer app.noteEachRemedy(verdicts)
				return printList(app, asJSON, egressColumns, verdicts)
			}
			network, err := c.SuggestNetwork(ctx, args[0])
			if err != nil {
				return err
			}
			if blocked := describeBlocked(verdicts); blocked != "" {
				app.note("left out, as blocked: %s", blocked)
				app.note("to see all that a task needs, run it with --report-only")
			}
			app.note("as flags: %s", flagsFor(network))
			return app.printJSON(network, "  ")
		})
	addJSONFlag(cmd, &asJSON)
	cmd.Flags().BoolVar(&suggest, "suggest", false, "print the policy that allows just what it has connected to")
	return cmd
}

// noteEachRemedy gives the commands that allow the newest few of a log's blocked hosts.
func (a *app) noteEachRemedy(verdicts []client.Egress) {
	const most = 5
	var noted []string
	for _, verdict := range slices.Backward(verdicts) {
		if verdict.Remedy != "" && len(noted) < most && !slices.Contains(noted, verdict.Remedy) {
			noted = append(noted, verdict.Remedy)
			a.note("to allow %s, if you trust it: %s", verdict.Host, verdict.Remedy)
		}
	}
}

// flagsFor quotes whatever a shell could read as more than a word.
func flagsFor(network client.Network) string {
	word := func(hosts []string) string {
		joined := strings.Join(hosts, ",")
		if strings.Trim(joined, "abcdefghijklmnopqrstuvwxyz0123456789-_.,:/") == "" {
			return joined
		}
		return "'" + strings.ReplaceAll(joined, "'", `'\''`) + "'"
	}
	flags := "--offline"
	if len(network.Allow) > 0 {
		flags = "--allow " + word(network.Allow)
	}
	if len(network.Deny) > 0 {
		flags += " --deny " + word(network.Deny)
	}
	if network.MaxKBPerSecond > 0 {
		flags += " --max-kb-per-second " + strconv.Itoa(network.MaxKBPerSecond)
	}
	return flags
}

// reportEgress names the hosts that the gateway refused, which often explain a script's failure.
// Its errors are dropped: a lost sandbox or server is reported by the copy that follows.
func (a *app) reportEgress(ctx context.Context, c *client.Client, sandbox client.Sandbox) {
	if a.quiet {
		return
	}
	verdicts, _ := c.ListEgress(ctx, sandbox.ID)
	var inherited client.Network
	if sandbox.Profile != "" {
		profile, _ := c.GetProfile(ctx, sandbox.Profile)
		inherited = orZero(profile.Network)
	}
	if blocked := describeBlocked(verdicts); blocked != "" {
		a.note("blocked %s; the whole log: cubby sandbox egress %s", blocked, sandbox.ID)
		a.noteRemedy(sandbox, inherited, verdicts)
	}
	if !sandbox.Network.ReportOnly && !inherited.ReportOnly {
		return
	}
	if network, err := c.SuggestNetwork(ctx, sandbox.ID); err == nil {
		a.note("to allow just what this run reached, if you trust each host: %s", flagsFor(network))
		if inherited.ReportOnly {
			a.note("the profile %s only reports; if you give it that list, add the hosts of its login and its check", sandbox.Profile)
		}
	}
}

// noteRemedy says how a task's next run gets through to the hosts that an allow list lacked.
func (a *app) noteRemedy(box client.Sandbox, ofProfile client.Network, verdicts []client.Egress) {
	var log []core.Egress
	for _, verdict := range verdicts {
		log = append(log, core.Egress{Host: verdict.Host, Port: verdict.Port, Allowed: verdict.Allowed, Reason: verdict.Reason})
	}
	advisor := egress.Policies{Sandbox: core.Network(box.Network), ProfileName: box.Profile, Profile: core.Network(ofProfile)}.Advisor()
	if command := advisor.Remedy(log); command != "" {
		a.note("if the task needs that, and you trust it: %s", command)
	}
	if flag := advisor.OwnFlag(log); flag != "" {
		a.note("if the task needs that, and you trust it, run it again with: %s", flag)
	}
}

// describeBlocked lists the hosts that were refused in one line, grouped by reason. It is empty if none was.
func describeBlocked(verdicts []client.Egress) string {
	var reasons []string
	placesByReason := map[string][]string{}
	for _, verdict := range verdicts {
		place := verdict.Host
		if !slices.Contains([]int{0, 80, 443}, verdict.Port) {
			place = net.JoinHostPort(place, strconv.Itoa(verdict.Port))
		}
		places := placesByReason[verdict.Reason]
		if verdict.Allowed || slices.Contains(places, place) {
			continue
		}
		if len(places) == 0 {
			reasons = append(reasons, verdict.Reason)
		}
		placesByReason[verdict.Reason] = append(places, place)
	}
	var groups []string
	for _, reason := range reasons {
		groups = append(groups, shortList(placesByReason[reason], ", ")+": "+reason)
	}
	return shortList(groups, "; ")
}
