package cli

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/sandbox"
)

// maxSeconds is the longest time that the API accepts anywhere: a year.
const maxSeconds = 365 * 24 * 60 * 60

// seconds is a flag that takes 90, 90s or 5m. It rounds up, since zero means a default.
type seconds int

func (s *seconds) Type() string { return "DURATION" }

func (s *seconds) String() string {
	if *s == 0 {
		return "0"
	}
	return formatSeconds(int(*s))
}

func (s *seconds) Set(text string) error {
	duration, err := time.ParseDuration(text)
	if _, bare := strconv.ParseFloat(text, 64); bare == nil {
		duration, err = time.ParseDuration(text + "s")
	}
	if err != nil || duration < 0 || duration > maxSeconds*time.Second {
		return errors.New("use seconds or a duration of up to a year, such as 90, 90s or 5m")
	}
	*s = seconds(math.Ceil(duration.Seconds()))
	return nil
}

// hostList is a repeatable flag. It refuses an empty value, because an unset
// shell variable in --allow "$HOST" must not open the whole internet.
type hostList []string

func (h *hostList) Type() string   { return "HOST" }
func (h *hostList) String() string { return strings.Join(*h, ",") }

func (h *hostList) Set(text string) error {
	for host := range strings.SplitSeq(text, ",") {
		if host = strings.TrimSpace(host); host == "" {
			return errors.New("name a host, such as shop.example, *.cdn.example or api.example:8443")
		}
		*h = append(*h, host)
	}
	return nil
}

func addEnvFlag(cmd *cobra.Command, into *[]string) {
	cmd.Flags().StringArrayVarP(into, "env", "e", nil, "set a variable, `NAME[=VALUE]`; a bare NAME takes its value from yours (repeatable)")
}

func parseEnv(pairs []string) (map[string]string, error) {
	env := map[string]string{}
	for _, pair := range pairs {
		name, value, given := strings.Cut(pair, "=")
		if name == "" {
			return nil, errors.New("--env needs NAME or NAME=VALUE")
		}
		if !given {
			if value, given = os.LookupEnv(name); !given {
				return nil, fmt.Errorf("--env %s: it is not set here; export it, or write %s=VALUE", name, name)
			}
		}
		env[name] = value
	}
	return env, nil
}

// sandboxFlags describe a sandbox, for every command that makes one.
type sandboxFlags struct {
	template, isolation string
	allow, deny         hostList
	offline             bool
	env                 []string
}

func (f *sandboxFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.template, "template", "browser", "the template's `NAME`")
	flags.Var(&f.allow, "allow", "reach only this host (repeatable; default: the public internet)")
	flags.Var(&f.deny, "deny", "never reach this host (repeatable)")
	flags.BoolVar(&f.offline, "offline", false, "reach nothing")
	flags.StringVar(&f.isolation, "require-isolation", "", "refuse anything weaker than `LEVEL`: kvm or gvisor")
	addEnvFlag(cmd, &f.env)
}

func (f *sandboxFlags) request() (client.CreateRequest, error) {
	req := client.CreateRequest{Template: f.template, RequireIsolation: f.isolation}
	switch {
	case f.isolation != "" && !sandbox.Isolation(f.isolation).AtLeast(sandbox.GVisor):
		return req, errors.New("--require-isolation takes kvm or gvisor")
	case f.offline && len(f.allow) > 0:
		return req, errors.New("--offline and --allow contradict each other; drop one")
	case f.offline:
		req.Network = &client.Network{Allow: []string{}}
	case len(f.allow)+len(f.deny) > 0:
		req.Network = &client.Network{Allow: f.allow, Deny: f.deny}
	}
	var err error
	req.Env, err = parseEnv(f.env)
	return req, err
}

// ifChanged returns &value if the user gave the flag, and otherwise nil.
func ifChanged[T any](cmd *cobra.Command, flag string, value T) *T {
	if cmd.Flags().Changed(flag) {
		return &value
	}
	return nil
}

// override replaces *into with value if the user gave the flag.
func override[T any](cmd *cobra.Command, flag string, into *T, value T) {
	if cmd.Flags().Changed(flag) {
		*into = value
	}
}
