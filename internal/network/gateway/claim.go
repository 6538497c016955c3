package gateway

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
)

// A claim is the host that a guest names inside a connection: its TLS server name or its HTTP Host.
// It matters because one server often hosts many sites, and picks the site by this name. The zero claim names no host.
type claim struct {
	// field is where the guest named the host, in words for the log.
	field string
	host  target
	// unreadable, if set, is why the host cannot be determined.
	unreadable string
}

func unreadable(why string) claim { return claim{unreadable: why} }

// claimIn parses a TLS server name or an HTTP Host. Any port in the text is ignored in favour of the dialled port.
// A claim of the dialled host itself is returned as the zero claim.
func claimIn(field, text string, to target) claim {
	if host, port, err := net.SplitHostPort(text); err == nil && consistsOf(port, "0123456789") {
		text = host
	} else if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	claimed := claim{field: field, host: target{port: to.port}}
	if addr, err := netip.ParseAddr(text); err == nil && addr.Zone() == "" {
		claimed.host.addr = addr.Unmap()
	} else {
		claimed.host.name = asciiLower(strings.TrimSuffix(text, "."))
		if !isHostName(claimed.host.name) {
			return unreadable("its " + field + " is not a host name")
		}
	}
	if claimed.host == to {
		return claim{}
	}
	return claimed
}

// asciiLower lowers only ASCII letters. strings.ToLower would turn some others into ASCII, such as the Kelvin sign.
func asciiLower(text string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}

// about returns the host that a verdict on the claim is logged under.
func (c claim) about(to target) target {
	if c.field == "" {
		return to
	}
	return c.host
}

// judgeClaim requires a connection to be for the host that was dialled.
// With no allow list, the claimed host only has to be absent from the deny list.
func (l lists) judgeClaim(to target, claimed claim) verdict {
	where := fmt.Sprintf("named as the %s of a connection to %s", claimed.field, to.host())
	if claimed.field != "" {
		if v := l.judgeByDenyList(claimed.host); !v.allowed {
			return deny(v.reason + ", " + where)
		}
	}
	switch {
	case claimed == claim{} || l.publicInternet:
		return allow("it is for the host that was dialled")
	case claimed.unreadable != "":
		return l.refuse(claimed.unreadable)
	case to.name != "":
		return l.refuse(where)
	}
	v := l.judge(claimed.host)
	v.reason += ", " + where
	return v
}
