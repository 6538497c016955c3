package gateway

import "errors"

// A verdict is a decision and its reason, in words fit for the sandbox's owner.
// The zero verdict denies.
type verdict struct {
	allowed bool
	// reported is set if only report-only mode allows it.
	reported bool
	reason   string
}

func (v verdict) leniency() int {
	switch {
	case !v.allowed:
		return 0
	case v.reported:
		return 1
	}
	return 2
}

// and returns the stricter verdict. Of equal verdicts, it returns v.
func (v verdict) and(other verdict) verdict {
	if other.leniency() < v.leniency() {
		return other
	}
	return v
}

// of prefixes the reason with its subject, for a verdict that is not about the host in its log entry.
func (v verdict) of(subject string) verdict {
	v.reason = subject + ": " + v.reason
	return v
}

func allow(reason string) verdict { return verdict{allowed: true, reason: reason} }

func deny(reason string) verdict { return verdict{reason: reason} }

// A refusal is a denial in the form of an error.
type refusal string

func (r refusal) Error() string { return string(r) }

// after returns the verdict to log for an allowed attempt that ended in err.
func (v verdict) after(err error) verdict {
	if refused, ok := errors.AsType[refusal](err); ok {
		return deny(string(refused))
	}
	if err != nil {
		v.reason += ", but it failed: " + err.Error()
	}
	return v
}
