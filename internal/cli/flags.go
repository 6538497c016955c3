package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cubby/internal/cli/readable"
	"cubby/internal/cli/task"
)

// seconds is a duration flag that accepts 90, 90s or 5m. It rounds up, since zero would mean the default.
type seconds int

func (s *seconds) Type() string { return "DURATION" }

func (s *seconds) String() string {
	if *s == 0 {
		return "0"
	}
	return readable.Seconds(int(*s))
}

func (s *seconds) Set(text string) error {
	duration, err := time.ParseDuration(text)
	if _, bare := strconv.ParseFloat(text, 64); bare == nil {
		duration, err = time.ParseDuration(text + "s")
	}
	if err != nil || duration < 0 || duration > task.MaxSeconds*time.Second {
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

// nameList is like hostList, for names: an unset shell variable in --secret "$NAME" must not mean "no secret".
type nameList []string

func (n *nameList) Type() string   { return "NAME" }
func (n *nameList) String() string { return strings.Join(*n, ",") }

func (n *nameList) Set(text string) error {
	if (*hostList)(n).Set(text) != nil {
		return errors.New("it is empty; give a name, or drop the flag")
	}
	return nil
}

// nonEmpty is a string flag that refuses an empty value, because leaving the flag out means something else.
// For example, an unset shell variable in reset --snapshot "$ID" must not reset a sandbox to its very start.
type nonEmpty string

func (n *nonEmpty) Type() string   { return "NAME" }
func (n *nonEmpty) String() string { return string(*n) }

func (n *nonEmpty) Set(text string) error {
	if text == "" {
		return errors.New("it is empty; give a value, or drop the flag")
	}
	*n = nonEmpty(text)
	return nil
}

// positive is a number flag that refuses zero, which the API would take to mean its default.
type positive int

func (p *positive) Type() string   { return "N" }
func (p *positive) String() string { return strconv.Itoa(int(*p)) }

func (p *positive) Set(text string) error {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < 1 {
		return errors.New("use a whole number, 1 or more")
	}
	*p = positive(n)
	return nil
}

func addReasonFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().StringVar(into, "reason", "", "`TEXT` that says why this is kept beyond one task")
}

func addEnvFlag(cmd *cobra.Command, into *[]string) {
	cmd.Flags().StringArrayVarP(into, "env", "e", nil,
		"set the variable `NAME[=VALUE]`; a bare NAME takes its value from your environment (repeatable)")
}

func parseEnv(pairs []string) (map[string]string, error) {
	env := map[string]string{}
	for _, pair := range pairs {
		name, value, given := strings.Cut(pair, "=")
		if name == "" {
			return nil, errors.New("--env needs NAME or NAME=VALUE")
		}
		if !given {
			value, given = os.LookupEnv(name)
			if !given {
				return nil, fmt.Errorf("--env %s: it is not set here; export it, or write %s=VALUE", name, name)
			}
		}
		env[name] = value
	}
	return env, nil
}

func addMetadataFlag(cmd *cobra.Command, into *[]string) {
	cmd.Flags().StringArrayVar(into, "metadata", nil, "label the sandbox with `KEY=VALUE` (repeatable)")
}

func parseMetadata(pairs []string) (map[string]string, error) {
	metadata := map[string]string{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return nil, fmt.Errorf("--metadata %q is not KEY=VALUE", pair)
		}
		metadata[key] = value
	}
	return metadata, nil
}

// countGiven counts the values that are not empty.
func countGiven(values ...string) (n int) {
	for _, value := range values {
		if value != "" {
			n++
		}
	}
	return n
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

// orZero returns *p, or the zero value if p is nil.
func orZero[T any](p *T) T { return *cmp.Or(p, new(T)) }
