package gateway

import (
	"net/netip"
	"slices"
	"strings"

	"cubby/internal/core"
)

// maxRules bounds each list, because matching walks it.
const maxRules = 4096

// webPorts are what an allow entry without a port opens.
var webPorts = []uint16{plainWebPort, 443}

const plainWebPort = 80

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
	anyPort  bool
}

func (r rule) matchesHost(to target) bool {
	switch {
	case r.prefix.IsValid():
		return r.prefix.Contains(to.addr) || r.prefix.Contains(embeddedAddress(to.addr))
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

func (r rule) allowsPort(port uint16) bool {
	return r.anyPort || slices.Contains(r.allowedPorts(), port)
}

// lists are the allow and deny lists of one layer: a sandbox, a profile or a tenant. The zero value denies everything.
type lists struct {
	owner                      string
	publicInternet, reportOnly bool
	allow, deny                []rule
	bytesPerSecond             int
}

func parseList(list string, entries []string, parse func(string) (rule, error)) ([]rule, error) {
	invalid := func(entry string, err error) error {
		return core.Errorf(core.CodeInvalid, "%s entry %.300q: %v", list, entry, err)
	}
	var rules []rule
	for _, entry := range entries {
		pieces, err := splitEntry(entry)
		if err != nil {
			return nil, invalid(entry, err)
		}
		if len(rules)+len(pieces) > maxRules {
			return nil, core.Errorf(core.CodeInvalid,
				"the %s list has more than %d entries; use wildcards or address ranges", list, maxRules)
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
func (l lists) judge(to target) verdict {
	if v := l.judgeByDenyList(to); !v.allowed {
		return v
	}
	if l.publicInternet {
		return allow("no allow list")
	}
	reason := "not in the allow list"
	for _, r := range l.allow {
		if !r.matchesHost(to) {
			continue
		}
		if r.allowsPort(to.port) {
			return allow("allow entry " + r.text)
		}
		reason = "the allow list has this host, but not this port"
	}
	return l.refuse(reason)
}

// refuse returns the verdict on what the allow list does not cover.
func (l lists) refuse(reason string) verdict {
	if l.reportOnly {
		return verdict{allowed: true, reported: true, reason: "report only: " + reason}
	}
	return deny(reason)
}

func (l lists) judgeByDenyList(to target) verdict {
	for _, r := range l.deny {
		if (r.port == 0 || r.port == to.port) && r.matchesHost(to) {
			return deny("deny entry " + r.text)
		}
	}
	return allow("not in the deny list")
}
