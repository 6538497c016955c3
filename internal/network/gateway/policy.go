package gateway

import (
	"net/netip"
	"slices"
	"strings"

	"cubby/internal/core"
	"cubby/internal/network/gateway/jar"
	"cubby/internal/network/gateway/web"
)

// Policy says where a sandbox may connect, and how. The zero Policy denies everything.
// No Policy opens a private address: that takes Config.AllowPrivate as well.
type Policy struct {
	own lists
	// outer are the lists of the profile and the tenant, outermost first. All layers must allow a connection.
	outer []lists
	proxy Proxy
	// proxyOwner names the outer layer that chose the proxy, if any did.
	proxyOwner string
	secrets    []Secret
	jar        *jar.Jar
	basic      *web.BasicLogin
	// writes is nil for a sandbox that has no write rules.
	writes web.WriteGate
}

// ParsePolicy reads a policy, whose syntax is in docs/guides/network.md. With no allow list, only the deny list limits
// the policy. Errors have the code core.CodeInvalid and name the entry.
func ParsePolicy(network core.Network) (Policy, error) {
	if network.Open && network.Allow != nil {
		return Policy{}, core.Errorf(core.CodeInvalid, "network has both open and allow; drop one")
	}
	allowRules, err := parseList("network allow", network.Allow, parseAllowRule)
	if err != nil {
		return Policy{}, err
	}
	// AllowAlso is only validated here. An edit merges it into Allow.
	if _, err := parseList("network allow_also", network.AllowAlso, parseAllowRule); err != nil {
		return Policy{}, err
	}
	denyRules, err := parseList("network deny", network.Deny, parseRule)
	if err != nil {
		return Policy{}, err
	}
	return Policy{own: lists{
		publicInternet: network.Allow == nil,
		reportOnly:     network.ReportOnly,
		allow:          allowRules,
		deny:           denyRules,
		bytesPerSecond: network.MaxKBPerSecond << 10,
	}}, nil
}

// Within returns the policy that allows only what both p and outer allow. Reasons attribute outer's rules to owner.
func (p Policy) Within(owner string, outer Policy) Policy {
	outer.own.owner = owner
	p.outer = slices.Concat(outer.outer, []lists{outer.own}, p.outer)
	return p
}

// Through returns p with its connections made by a proxy.
func (p Policy) Through(proxy Proxy) Policy {
	p.proxy = proxy
	return p
}

// ProxyOf records that the outer layer named owner chose p's proxy, so that the layer's lists
// do not judge the proxy's own address. A later Through keeps this.
func (p Policy) ProxyOf(owner string) Policy {
	p.proxyOwner = owner
	return p
}

// With returns p with secrets. They allow no host by themselves.
func (p Policy) With(secrets ...Secret) Policy {
	p.secrets = secrets
	return p
}

// WithJar returns p with a jar of sealed cookies, or for nil, with none. The jar allows no host by itself.
func (p Policy) WithJar(j *jar.Jar) Policy {
	p.jar = j
	return p
}

// Allows reports whether the lists let a connection to a name or an address through, even if only in report-only mode.
func (p Policy) Allows(host string, port uint16) bool {
	if addr, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return p.judge(target{addr: plainAddress(addr), port: port}).allowed
	}
	name, err := canonicalName(host)
	return err == nil && p.judge(target{name: name, port: port}).allowed
}

// AllowsEntry reports whether the lists let through the host of an allow list's entry, on each of its ports.
// For a wildcard, a range or every port, they do so only if they have no allow list, and do not deny the host itself.
func (p Policy) AllowsEntry(entry string) bool {
	r, err := parseAllowRule(entry)
	if err != nil {
		return false
	}
	isBroad := r.wildcard || r.anyPort || (r.prefix.IsValid() && !r.prefix.IsSingleIP())
	if isBroad && !p.own.publicInternet {
		return false
	}
	return !slices.ContainsFunc(r.allowedPorts(), func(port uint16) bool {
		return !p.judge(target{name: r.name, addr: r.prefix.Addr(), port: port}).allowed
	})
}

// allowsAnyName reports whether no allow list is enforced.
func (p Policy) allowsAnyName() bool {
	isEnforced := func(l lists) bool { return !l.publicInternet && !l.reportOnly }
	return !isEnforced(p.own) && !slices.ContainsFunc(p.outer, isEnforced)
}

// strictest returns the strictest verdict of all layers. Of equal verdicts, it returns the innermost layer's.
func (p Policy) strictest(judge func(lists) verdict) verdict {
	strictest := judge(p.own)
	for _, outer := range slices.Backward(p.outer) {
		if v := judge(outer); v.leniency() < strictest.leniency() {
			v.reason = "the " + outer.owner + "'s policy: " + v.reason
			strictest = v
		}
	}
	return strictest
}

func (p Policy) judge(to target) verdict {
	return p.strictest(func(l lists) verdict { return l.judge(to) })
}

// judgeByDenyList is asked about the addresses that an allowed name resolves to.
func (p Policy) judgeByDenyList(to target) verdict {
	return p.strictest(func(l lists) verdict { return l.judgeByDenyList(to) })
}

func (p Policy) judgeClaim(to target, claimed claim) verdict {
	return p.strictest(func(l lists) verdict { return l.judgeClaim(to, claimed) })
}

// judgeLookup allows a name if some port on it is allowed. A query can carry
// data to whoever serves the name, so no other name may reach a resolver.
func (p Policy) judgeLookup(name string) verdict {
	// Port 0 stands for every port that no entry names.
	best := p.judge(target{name: name})
	for _, l := range append([]lists{p.own}, p.outer...) {
		for _, r := range l.allow {
			if !r.matchesHost(target{name: name}) {
				continue
			}
			for _, port := range r.allowedPorts() {
				if v := p.judge(target{name: name, port: port}); v.leniency() >= best.leniency() {
					best = v
				}
				if best.allowed && !best.reported {
					return best
				}
			}
		}
	}
	return best
}

// outerOnly returns the policy that judges the proxy's own address: the profile's and the tenant's lists.
// Without it, a sandbox's proxy could lead anywhere. The layer that chose the proxy is left out.
func (p Policy) outerOnly() Policy {
	choseProxy := func(l lists) bool { return p.proxyOwner != "" && l.owner == p.proxyOwner }
	others := slices.DeleteFunc(slices.Clone(p.outer), choseProxy)
	return Policy{own: lists{publicInternet: true}, outer: others}
}

// CheckProxy refuses a proxy that no connection could use.
func (p Policy) CheckProxy() error {
	if v := p.outerOnly().judge(p.proxy.at); p.proxy.isSet() && !v.allowed {
		return core.Errorf(core.CodeForbidden,
			"the proxy %s is out of reach, by %s; an admin can allow it", p.proxy.Server(), v.reason)
	}
	return nil
}

// rate returns the lowest limit of the server and all layers, in bytes a second, or 0 for no limit.
func (p Policy) rate(serverLimit int) int {
	lowest := serverLimit
	lower := func(l lists) {
		if l.bytesPerSecond > 0 && (lowest == 0 || l.bytesPerSecond < lowest) {
			lowest = l.bytesPerSecond
		}
	}
	lower(p.own)
	for _, l := range p.outer {
		lower(l)
	}
	return lowest
}
