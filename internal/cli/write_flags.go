package cli

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/writefile"
	"cubby/internal/cli/writerules"
	"cubby/internal/core"
)

// writeFlags give the rules on writes of a sandbox or a profile.
type writeFlags struct {
	readOnly, ask, learn            bool
	allowRules, askRules, denyRules []string
	askTimeout                      seconds
	// files is a list only so that a second file is an error, and does not silently replace the first.
	files []string
}

// addTo adds the flags of a sandbox.
func (f *writeFlags) addTo(cmd *cobra.Command) {
	f.addRuleFlags(cmd)
	cmd.Flags().BoolVar(&f.learn, "learn-writes", false, "allow and record every write, to learn a task's rules")
}

// addRuleFlags adds the flags that a profile has too.
func (f *writeFlags) addRuleFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.readOnly, "read-only", false, "refuse every write to a site, such as a POST, that no rule allows")
	flags.BoolVar(&f.ask, "ask", false, "hold every write that no rule allows until a person approves it")
	flags.StringArrayVar(&f.allowRules, "allow-write", nil,
		"allow the writes that `RULE` names, such as 'POST https://shop.example/cart qty=1 max:3' (repeatable)")
	flags.StringArrayVar(&f.askRules, "ask-write", nil, "hold the requests that `RULE` names for a person (repeatable)")
	flags.StringArrayVar(&f.denyRules, "deny-write", nil, "refuse the requests that `RULE` names (repeatable)")
	flags.Func("ask-timeout", "refuse a held request after this `DURATION`, of at most 1h (default: 5m)", f.setAskTimeout)
	flags.StringArrayVar(&f.files, "writes", nil, "take all the write rules from a JSON or YAML `FILE`")
}

func (f *writeFlags) setAskTimeout(text string) error {
	err := f.askTimeout.Set(text)
	if err != nil || f.askTimeout == 0 || float64(f.askTimeout) > core.MaxAskTime.Seconds() {
		return errors.New("use a duration from 1s to 1h, such as 90, 90s or 5m")
	}
	return nil
}

// rules returns what the flags say, or nil if none was given.
func (f *writeFlags) rules() (*client.Writes, error) {
	writes, err := f.rulesInFlags()
	if err != nil {
		return nil, err
	}
	hasFlags := !reflect.ValueOf(writes).IsZero()
	switch {
	case len(f.files) == 0 && !hasFlags:
		return nil, nil
	case len(f.files) == 0:
		return &writes, nil
	case len(f.files) > 1 || hasFlags:
		return nil, errors.New("--writes takes all the write rules from one file; " +
			"put the others in that file, and drop their flags")
	case f.files[0] == "":
		return nil, errors.New("--writes is empty; name a file, or drop the flag")
	}
	writes, err = writefile.Load(f.files[0])
	return &writes, err
}

func (f *writeFlags) rulesInFlags() (writes client.Writes, err error) {
	switch {
	case f.readOnly && f.ask:
		return writes, errors.New("--read-only and --ask contradict each other; drop one")
	case f.learn && (f.readOnly || f.ask || len(f.allowRules) > 0):
		return writes, errors.New("--learn-writes allows every write, which contradicts " +
			"--read-only, --ask and --allow-write; drop one")
	case f.readOnly:
		writes.Default = client.DenyWrites
	case f.ask:
		writes.Default = client.AskWrites
	case f.learn:
		writes.Default = client.AllowWrites
	}
	writes.AskSeconds = int(f.askTimeout)
	writes.Allow, err = parseRules("--allow-write", f.allowRules)
	if err != nil {
		return writes, err
	}
	writes.Ask, err = parseRules("--ask-write", f.askRules)
	if err != nil {
		return writes, err
	}
	writes.Deny, err = parseRules("--deny-write", f.denyRules)
	return writes, err
}

func parseRules(flag string, texts []string) (rules []client.WriteRule, err error) {
	for _, text := range texts {
		rule, err := core.ParseWriteRule(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		rules = writerules.Add(rules, client.WriteRule(rule))
	}
	return rules, nil
}

// refuseStrayWords fails if a script has arguments before "--" while there are rules in flags. They may be the rest of
// a rule that lacks its quotes, such as qty=1, and the rule would allow more without them.
func (f *writeFlags) refuseStrayWords(cmd *cobra.Command, args []string) error {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args = args[:dash]
	}
	if len(args) > 1 && len(f.allowRules)+len(f.askRules)+len(f.denyRules) > 0 {
		return fmt.Errorf("unexpected argument %q; put each write rule in quotes, and -- before the script's arguments",
			args[1])
	}
	return nil
}
