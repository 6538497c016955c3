package task

import (
	"context"
	"net"
	"slices"
	"strconv"
	"strings"

	"cubby/client"
	"cubby/internal/cli/launch"
	"cubby/internal/cli/readable"
	"cubby/internal/cli/stdio"
	"cubby/internal/core"
	"cubby/internal/network/egress"
)

// reportEgress names the hosts that the gateway blocked, which often explain a script's failure.
// It drops its errors, because the copy that follows reports a lost sandbox or server.
func reportEgress(ctx context.Context, l launch.Launcher, sandbox client.Sandbox) {
	if l.Quiet {
		return
	}
	verdicts, _ := l.Client.ListEgress(ctx, sandbox.ID)
	var inherited client.Network
	if sandbox.Profile != "" {
		if profile, _ := l.Client.GetProfile(ctx, sandbox.Profile); profile.Network != nil {
			inherited = *profile.Network
		}
	}
	if blocked := DescribeBlocked(verdicts); blocked != "" {
		l.Note("blocked %s; the whole log: cubby sandbox egress %s", blocked, sandbox.ID)
		noteRemedy(l.Streams, sandbox, inherited, verdicts)
	}
	if !sandbox.Network.ReportOnly && !inherited.ReportOnly {
		return
	}
	network, err := l.Client.SuggestNetwork(ctx, sandbox.ID)
	if err != nil {
		return
	}
	l.Note("to allow just what this run reached, if you trust each host: %s", NetworkFlags(network))
	if inherited.ReportOnly {
		l.Note("the profile %s only reports; if you give it that list, add the hosts of its login and its check",
			sandbox.Profile)
	}
}

// noteRemedy says how to let the task's next run reach the hosts that were missing from an allow list.
func noteRemedy(streams *stdio.Streams, sandbox client.Sandbox, inherited client.Network, verdicts []client.Egress) {
	var log []core.Egress
	for _, v := range verdicts {
		log = append(log, core.Egress{Host: v.Host, Port: v.Port, Allowed: v.Allowed, Reason: v.Reason})
	}
	advisor := egress.Policies{
		Sandbox:     core.Network(sandbox.Network),
		ProfileName: sandbox.Profile,
		Profile:     core.Network(inherited),
	}.Advisor()
	if command := advisor.Remedy(log); command != "" {
		streams.Note("if the task needs that, and you trust it: %s", command)
	}
	if flag := advisor.OwnFlag(log); flag != "" {
		streams.Note("if the task needs that, and you trust it, run it again with: %s", flag)
	}
}

// DescribeBlocked lists the blocked hosts on one line, grouped by reason. It is empty if no host was blocked.
func DescribeBlocked(verdicts []client.Egress) string {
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
		groups = append(groups, readable.List(placesByReason[reason], ", ")+": "+reason)
	}
	return readable.List(groups, "; ")
}

// NetworkFlags returns the flags that give a network policy, quoted for a shell.
func NetworkFlags(network client.Network) string {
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
