package connect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cubby/client"
	"cubby/internal/sys/local"
)

// firstServerFlag names a flag that only makes sense for a local server, if any was given.
func (o Options) firstServerFlag() string {
	if o.DataDir != "" {
		return "data-dir"
	}
	if len(o.Settings) == 0 {
		return ""
	}
	return slices.Min(slices.Collect(maps.Keys(o.Settings)))
}

// checkSettings refuses a server that would silently ignore what the user asked for.
func checkSettings(ctx context.Context, c *client.Client, wanted map[string]string, server local.Server) error {
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		want, have := wanted[name], server.Settings[name]
		if slices.Equal(asSet(want), asSet(have)) || (name == "driver" && usesDriver(ctx, c, want, have)) {
			continue
		}
		remedy := "restart it with that flag"
		if server.OnDemand {
			remedy = "let its tasks finish and delete its sandboxes"
		}
		return fmt.Errorf("--%s %s would be ignored: the server at %s (process %d) is already running with %s; "+
			"%s, or choose another --data-dir", name, want, server.URL, server.PID, cmp.Or(have, "the default"), remedy)
	}
	return nil
}

func asSet(list string) []string {
	items := strings.Split(list, ",")
	slices.Sort(items)
	return slices.Compact(items)
}

// usesDriver reports whether the server runs the wanted driver, even if it chose that driver automatically.
func usesDriver(ctx context.Context, c *client.Client, want, have string) bool {
	if want == "auto" {
		return have == ""
	}
	host, err := c.GetHost(ctx)
	return err == nil && host.Driver == want
}
