package cli

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

// localServerFlags are the settings of a local server that run, batch and mcp can start.
type localServerFlags struct {
	driver, dns           string
	allowPrivate, trustCA []string
}

func (f *localServerFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.driver, "driver", "", "local server: use the driver `NAME`")
	flags.StringVar(&f.dns, "dns", "", "local server: use the DNS resolver at `IP:PORT`")
	flags.StringArrayVar(&f.allowPrivate, "allow-private", nil,
		"local server: let sandboxes reach the private network `CIDR` (repeatable)")
	flags.StringArrayVar(&f.trustCA, "trust-ca", nil, "local server: trust the root certificate in `FILE` (repeatable)")
}

// settings returns the flags that were given, by the names that `cubby serve` has for them.
func (f *localServerFlags) settings() (map[string]string, error) {
	var roots []string
	for _, file := range f.trustCA {
		if _, err := os.Stat(file); err != nil {
			return nil, fmt.Errorf("--trust-ca: %w", err)
		}
		root, err := filepath.Abs(file)
		if err != nil {
			return nil, fmt.Errorf("--trust-ca: %w", err)
		}
		roots = append(roots, root)
	}
	settings := map[string]string{
		"driver":        f.driver,
		"dns":           f.dns,
		"allow-private": strings.Join(f.allowPrivate, ","),
		"trust-ca":      strings.Join(roots, ","),
	}
	maps.DeleteFunc(settings, func(_, value string) bool { return value == "" })
	return settings, nil
}
