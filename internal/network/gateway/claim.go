package gateway

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
)

// A claim is what a guest says, inside a connection, about whom that is for. One server often
// hosts many sites, and goes by this. The zero claim says nothing.
type claim struct {
	// field is where it was said, and host what.
	field string
	host  target
	// unreadable says why it cannot be told.
	unreadable string
}

func unreadable(why string) claim { return claim{unreadable: why} }

// claimIn reads a TLS server name or an HTTP Host. Its port does not count: the dialled one does.
func claimIn(field, text string, to target) claim {
	if host, port, err := net.SplitHostPort(text); err == nil && consistsOf(port, "0123456789") {
		text = host
	} else if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	said := claim{field: field, host: target{port: to.port}}
	if addr, err := netip.ParseAddr(text); err == nil && addr.Zone() == "" {
		said.host.addr = addr.Unmap()
	} else if said.host.name = asciiLower(strings.TrimSuffix(text, ".")); !isHostName(said.host.name) {
		return unreadable("its " + field + " is not a host name")
	}
	if said.host == to {
		return claim{}
	}
	return said
}

// asciiLower leaves alone what strings.ToLower would turn into ASCII, such as the Kelvin sign.
func asciiLower(text string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}

// about returns the host that a verdict on the claim is filed under.
func (c claim) about(to target) target {
	if c.field == "" {
		return to
	}
	return c.host
}

// judgeClaim holds a connection to the host that was dialled. With no allow list, a claim need only not be denied.
func (l lists) judgeClaim(to target, said claim) verdict {
	where := fmt.Sprintf("named as the %s of a connection to %s", said.field, to.host())
	if said.field != "" {
		if v := l.judgeByDenyList(said.host); !v.allowed {
			return deny(v.reason + ", " + where)
		}
	}
	switch {
	case said == claim{} || l.publicInternet:
		return allow("it is for the host that was dialled")
	case said.unreadable != "":
		return l.refuse(said.unreadable)
	case to.name != "":
		return l.refuse(where)
	}
	v := l.judge(said.host)
	v.reason += ", " + where
	return v
}
