package gateway

import (
	"cmp"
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
	// outer are those of its profile and its tenant, which must agree.
	outer []lists
	proxy Proxy
	// proxyOwner names the one of outer that chose the proxy, if one did.
	proxyOwner string
	secrets    []Secret
	jar        *jar.Jar
	basic      *web.BasicLogin
}

// ParsePolicy reads a policy, whose syntax is in docs/network.md. One that states no reach sets no limit but its deny list.
// Its errors have the code sandbox.CodeInvalid and name the entry.
func ParsePolicy(network core.Network) (Policy, error) {
	if network.Open && network.Allow != nil {
		return Policy{}, core.Errorf(core.CodeInvalid, "network has both open and allow; drop one")
	}
	_, alsoErr := parseList("network allow_also", network.AllowAlso, parseAllowRule)
	allowRules, allowErr := parseList("network allow", network.Allow, parseAllowRule)
	denyRules, denyErr := parseList("network deny", network.Deny, parseRule)
	if err := cmp.Or(allowErr, alsoErr, denyErr); err != nil {
		return Policy{}, err
	}
	return Policy{own: lists{
		publicInternet: network.Allow == nil, reportOnly: network.ReportOnly, allow: allowRules, deny: denyRules, bytesPerSecond: network.MaxKBPerSecond << 10,
	}}, nil
}

// Within returns what both p and outer allow. Reasons call outer's rules those of owner.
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

// ProxyOf says that the outer layer which Within calls owner chose p's proxy, so that
// its lists do not judge the proxy's own address. It outlasts Through.
func (p Policy) ProxyOf(owner string) Policy {
	p.proxyOwner = owner
	return p
}

// With returns p with secrets. They open no host.
func (p Policy) With(secrets ...Secret) Policy {
	p.secrets = secrets
	return p
}

// WithJar returns p with a jar of sealed cookies, or for nil, with none. It opens no host.
func (p Policy) WithJar(j *jar.Jar) Policy {
	p.jar = j
	return p
}

// Allows reports whether the lists let a connection to a name or an address through, if only to report it.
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

// agree returns the harshest verdict of all who have a say, and of equal ones, the innermost.
func (p Policy) agree(judge func(lists) verdict) verdict {
	harshest := judge(p.own)
	for _, outer := range slices.Backward(p.outer) {
		if v := judge(outer); v.leniency() < harshest.leniency() {
			v.reason = "the " + outer.owner + "'s policy: " + v.reason
			harshest = v
		}
	}
	return harshest
}

func (p Policy) judge(to target) verdict {
	return p.agree(func(l lists) verdict { return l.judge(to) })
}

// judgeByDenyList is asked about the addresses that an allowed name resolves to.
func (p Policy) judgeByDenyList(to target) verdict {
	return p.agree(func(l lists) verdict { return l.judgeByDenyList(to) })
}

func (p Policy) judgeClaim(to target, said claim) verdict {
	return p.agree(func(l lists) verdict { return l.judgeClaim(to, said) })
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

// outerOnly returns the policy of a sandbox that adds nothing to its profile's and its tenant's.
// It binds the choice of a proxy, which could otherwise lead anywhere. Whoever chose the proxy has no say.
func (p Policy) outerOnly() Policy {
	others := slices.DeleteFunc(slices.Clone(p.outer), func(l lists) bool { return p.proxyOwner != "" && l.owner == p.proxyOwner })
	return Policy{own: lists{publicInternet: true}, outer: others}
}

// CheckProxy refuses a proxy that no connection could use.
func (p Policy) CheckProxy() error {
	if v := p.outerOnly().judge(p.proxy.at); p.proxy.isSet() && !v.allowed {
		return core.Errorf(core.CodeForbidden, "the proxy %s is out of reach, by %s; an admin can allow it", p.proxy.Server(), v.reason)
	}
	return nil
}

// rate returns the lowest bound on bytes a second, or 0 for none.
func (p Policy) rate(servers int) int {
	lowest := servers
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
