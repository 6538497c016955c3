package gateway

import (
	"net/netip"
	"slices"
	"strings"

	"cubby/internal/sandbox"
)

// maxRules bounds each list, because matching walks it.
const maxRules = 4096

// webPorts are what an allow entry without a port opens.
var webPorts = []uint16{80, 443}

// A target is where a connection is meant to go: a name or a bare address, and a port.
type target struct {
	name string
	addr netip.Addr
	port uint16
}

func (t target) host() string {
	if t.addr.IsValid() {
		return t.addr.String()
	}
	return t.name
}

// A rule is one entry of a list. It holds a name or a prefix.
type rule struct {
	text     string
	name     string
	wildcard bool
	prefix   netip.Prefix
	port     uint16 // 0 if none was given
}

func (r rule) matchesHost(to target) bool {
	switch {
	case r.prefix.IsValid():
		return r.prefix.Contains(to.addr) || r.prefix.Contains(carriedAddress(to.addr))
	case r.wildcard:
		below, ok := strings.CutSuffix(to.name, r.name)
		return ok && strings.HasSuffix(below, ".")
	default:
		return to.name == r.name
	}
}

func (r rule) allowedPorts() []uint16 {
	if r.port == 0 {
		return webPorts
	}
	return []uint16{r.port}
}

// Policy says which hosts and ports a sandbox may reach. The zero Policy denies everything.
// No Policy opens a private address: that takes Config.AllowPrivate as well.
type Policy struct {
	publicInternet bool
	allow, deny    []rule
}

// ParsePolicy reads a sandbox's lists, whose syntax is in docs/network.md.
// A nil allow list means the public internet, and an empty one nothing.
// Its errors have the code sandbox.CodeInvalid and name the entry.
func ParsePolicy(allow, deny []string) (Policy, error) {
	allowRules, err := parseList("allow", allow, parseAllowRule)
	if err != nil {
		return Policy{}, err
	}
	denyRules, err := parseList("deny", deny, parseRule)
	if err != nil {
		return Policy{}, err
	}
	return Policy{publicInternet: allow == nil, allow: allowRules, deny: denyRules}, nil
}

func parseList(list string, entries []string, parse func(string) (rule, error)) ([]rule, error) {
	invalid := func(entry string, err error) error {
		return sandbox.Errorf(sandbox.CodeInvalid, "network %s entry %.300q: %v", list, entry, err)
	}
	var rules []rule
	for _, entry := range entries {
		pieces, err := splitEntry(entry)
		if err != nil {
			return nil, invalid(entry, err)
		}
		if len(rules)+len(pieces) > maxRules {
			return nil, sandbox.Errorf(sandbox.CodeInvalid,
				"the network %s list has more than %d entries; use wildcards or address ranges", list, maxRules)
		}
		for _, piece := range pieces {
			parsed, err := parse(piece)
			if err != nil {
				return nil, invalid(piece, err)
			}
			rules = append(rules, parsed)
		}
	}
	return rules, nil
}

// judge decides on a connection. A deny entry beats an allow entry.
func (p Policy) judge(to target) verdict {
	if v := p.judgeByDenyList(to); !v.allowed {
		return v
	}
	if p.publicInternet {
		return allow("no allow list")
	}
	reason := "not in the allow list"
	for _, r := range p.allow {
		if !r.matchesHost(to) {
			continue
		}
		if slices.Contains(r.allowedPorts(), to.port) {
			return allow("allow entry " + r.text)
		}
		reason = "the allow list has this host, but not this port"
	}
	return deny(reason)
}

// judgeByDenyList is also asked about the addresses that an allowed name resolves to.
func (p Policy) judgeByDenyList(to target) verdict {
	for _, r := range p.deny {
		if (r.port == 0 || r.port == to.port) && r.matchesHost(to) {
			return deny("deny entry " + r.text)
		}
	}
	return allow("not in the deny list")
}

// judgeLookup allows a name if some port on it is allowed. A query can carry
// data to whoever serves the name, so no other name may reach a resolver.
func (p Policy) judgeLookup(name string) verdict {
	v := p.judge(target{name: name})
	if p.publicInternet {
		return v
	}
	for _, r := range p.allow {
		if !r.matchesHost(target{name: name}) {
			continue
		}
		for _, port := range r.allowedPorts() {
			if v = p.judgeByDenyList(target{name: name, port: port}); v.allowed {
				return allow("allow entry " + r.text)
			}
		}
	}
	return v
}
