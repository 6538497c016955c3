package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/stdio"
	"cubby/internal/cli/writerules"
	"cubby/internal/core"
)

// profileWriteFlags change a profile's rules on writes.
type profileWriteFlags struct {
	writeFlags
	remove bool
	// given is what the flags say. It is nil until parse, and if there is no flag.
	given *client.Writes
}

func (f *profileWriteFlags) addTo(cmd *cobra.Command) {
	f.addRuleFlags(cmd)
	cmd.Flags().BoolVar(&f.remove, "no-write-rules", false, "remove all the profile's write rules")
}

func (f *profileWriteFlags) parse(cmd *cobra.Command) (err error) {
	changed := cmd.Flags().Changed
	if (changed("read-only") || changed("ask")) && !f.readOnly && !f.ask {
		return errors.New("--read-only and --ask cannot be turned off; give the other one, --writes or --no-write-rules")
	}
	f.given, err = f.rules()
	if err != nil || !f.remove {
		return err
	}
	if f.given != nil {
		return errors.New("--no-write-rules contradicts the other flags for write rules; drop one")
	}
	f.given = &client.Writes{None: true}
	return nil
}

// patch returns the change that the flags make to a profile's stored rules, or nil if they make none.
func (f *profileWriteFlags) patch(stored client.Writes) (*client.Writes, error) {
	if f.given == nil || f.remove {
		return f.given, nil
	}
	if len(f.files) > 0 {
		return replacement(stored, *f.given)
	}
	extend := func(list, more []client.WriteRule) []client.WriteRule {
		if more == nil {
			return nil
		}
		return writerules.Add(list, more...)
	}
	change := *f.given
	change.Allow = extend(stored.Allow, change.Allow)
	change.Ask = extend(stored.Ask, change.Ask)
	change.Deny = extend(stored.Deny, change.Deny)
	return &change, nil
}

// put is like patch, for a request that replaces the profile. Such a request drops the rules that it leaves out.
func (f *profileWriteFlags) put(stored client.Writes) (*client.Writes, error) {
	whole, err := f.patch(stored)
	if whole == nil || f.remove || len(f.files) > 0 {
		return whole, err
	}
	whole.Allow = writerules.Add(stored.Allow, whole.Allow...)
	whole.Ask = writerules.Add(stored.Ask, whole.Ask...)
	whole.Deny = writerules.Add(stored.Deny, whole.Deny...)
	whole.AskSeconds = cmp.Or(whole.AskSeconds, stored.AskSeconds)
	return whole, nil
}

// replacement returns a file's rules with every field stated, since a change keeps the fields that it leaves out.
func replacement(stored, file client.Writes) (*client.Writes, error) {
	switch {
	case file.Default != "":
	case file.Allow != nil:
		file.Default = client.DenyWrites
	case stored.Default == client.AskWrites || stored.Default == client.DenyWrites:
		return nil, fmt.Errorf("--writes: the file has no default, so it would allow every write that it does not name; "+
			`add "default: %s" to keep the profile's, or "default: allow"`, stored.Default)
	default:
		file.Default = client.AllowWrites
	}
	file.Allow = append([]client.WriteRule{}, file.Allow...)
	file.Ask = append([]client.WriteRule{}, file.Ask...)
	file.Deny = append([]client.WriteRule{}, file.Deny...)
	if stored.AskSeconds != 0 {
		file.AskSeconds = cmp.Or(file.AskSeconds, int(core.DefaultAskTime.Seconds()))
	}
	return &file, nil
}

// warnOfGaps says where a profile's rules, as they now are, protect less than the user may think.
func (f *profileWriteFlags) warnOfGaps(streams *stdio.Streams, profile client.Profile) {
	if profile.Writes == nil {
		return
	}
	if len(f.allowRules) > 0 && profile.Writes.Default == client.AllowWrites {
		streams.Warn("warning: profile %s also allows every write that no rule names; add --read-only or --ask", profile.Name)
	}
	warnIfUnsealed(streams, profile)
}

func warnIfUnsealed(streams *stdio.Streams, profile client.Profile) {
	if profile.Cookies != sealedCookies {
		streams.Warn("warning: profile %s is not sealed, so a task can take its session and use it outside Cubby, "+
			"where no rule applies; to stop that: cubby profile set %[1]s --sealed", profile.Name)
	}
}
