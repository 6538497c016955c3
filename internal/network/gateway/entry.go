package gateway

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// splitEntry splits a comma-separated entry into its pieces.
func splitEntry(entry string) ([]string, error) {
	var pieces []string
	previous := ""
	for raw := range strings.SplitSeq(entry, ",") {
		piece := strings.TrimSpace(raw)
		if piece == "" {
			continue
		}
		if strings.HasPrefix(raw, piece) && mayContinueURL(previous, piece) {
			return nil, errors.New("a comma here could be part of the URL; give the host alone")
		}
		pieces = append(pieces, piece)
		previous = piece
	}
	if len(pieces) == 0 {
		return nil, errors.New("it is empty; give a host such as shop.example")
	}
	return pieces, nil
}

// mayContinueURL reports whether the text after a comma could be part of the URL before it.
// It keeps https://a.example/?next=x,b.example from allowing b.example.
func mayContinueURL(previous, next string) bool {
	if strings.ContainsAny(previous, "?#") {
		return true
	}
	if isRange(previous) || strings.Contains(next, "://") {
		return false
	}
	if _, rest, ok := strings.Cut(previous, "://"); ok {
		previous = rest
	}
	_, path, _ := strings.Cut(previous, "/")
	return path != ""
}

func parseAllowRule(entry string) (rule, error) {
	r, err := parseRule(entry)
	if err == nil && r.wildcard && isPublicSuffix(r.name) {
		return rule{}, fmt.Errorf("anyone can register a name under %s; name the site, as in *.shop.%[1]s", r.name)
	}
	return r, err
}

func parseRule(entry string) (rule, error) {
	if strings.ContainsFunc(entry, unicode.IsSpace) {
		return rule{}, errors.New("it has a space in it; separate hosts with commas")
	}
	parse := parseHostRule
	if isRange(entry) {
		parse = parseRangeRule
	}
	entry, anyPort := strings.CutSuffix(entry, ":*")
	r, err := parse(entry)
	if err != nil {
		return rule{}, err
	}
	hasPath := !r.prefix.IsValid() && strings.ContainsAny(strings.Replace(entry, "://", "", 1), "/?#")
	if anyPort && (r.port != 0 || hasPath) {
		return rule{}, errors.New("for every port, write the host alone before :*, as in shop.example:*")
	}
	r.anyPort = anyPort
	r.text = r.String()
	return r, nil
}

// String returns the entry in its canonical spelling.
func (r rule) String() string {
	host := r.name
	switch {
	case r.wildcard:
		host = "*." + r.name
	case r.prefix.IsSingleIP() && r.port != 0:
		return netip.AddrPortFrom(r.prefix.Addr(), r.port).String()
	case r.prefix.IsSingleIP():
		host = r.prefix.Addr().String()
	case r.prefix.IsValid():
		host = r.prefix.String()
	}
	if r.anyPort {
		return host + ":*"
	}
	if r.port == 0 {
		return host
	}
	return fmt.Sprintf("%s:%d", host, r.port)
}

func isRange(entry string) bool {
	before, after, _ := strings.Cut(entry, "/")
	_, err := netip.ParseAddr(before)
	return err == nil && after != ""
}

func parseRangeRule(entry string) (r rule, err error) {
	if colon := strings.LastIndexByte(entry, ':'); colon > strings.IndexByte(entry, '/') {
		r.port, err = parsePort(entry[colon+1:])
		if err != nil {
			return rule{}, err
		}
		entry = entry[:colon]
	}
	prefix, err := netip.ParsePrefix(entry)
	if err != nil {
		return rule{}, errors.New("it is not an address range such as 203.0.113.0/24")
	}
	if prefix != prefix.Masked() {
		return rule{}, fmt.Errorf("write %s for the range, or %s for the one address", prefix.Masked(), prefix.Addr())
	}
	r.prefix = unmapPrefix(prefix)
	return r, nil
}

func parseHostRule(entry string) (r rule, err error) {
	host, err := authorityOf(entry)
	if err != nil {
		return rule{}, err
	}
	_, notBareAddress := netip.ParseAddr(host)
	if colon := strings.LastIndexByte(host, ':'); notBareAddress != nil && colon > strings.LastIndexByte(host, ']') {
		r.port, err = parsePort(host[colon+1:])
		if err != nil {
			return rule{}, err
		}
		host = host[:colon]
	}
	literal := host
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		literal = host[1 : len(host)-1]
	}
	if addr, err := netip.ParseAddr(literal); err == nil && addr.Zone() == "" {
		r.prefix = unmapPrefix(netip.PrefixFrom(addr, addr.BitLen()))
		return r, nil
	}
	if host == "*" {
		return rule{}, errors.New("for the public internet, use open (--open); for nothing, an empty list (--offline)")
	}
	host, r.wildcard = strings.CutPrefix(host, "*.")
	if strings.Contains(host, "*") {
		return rule{}, errors.New("a wildcard must be the whole first label, as in *.cdn.example")
	}
	r.name, err = canonicalName(host)
	return r, err
}

// authorityOf drops a URL's scheme and path.
func authorityOf(entry string) (string, error) {
	if scheme, rest, ok := strings.Cut(entry, "://"); ok && !strings.ContainsAny(scheme, "/?#") {
		if !slices.Contains([]string{"http", "https", "ws", "wss"}, strings.ToLower(scheme)) {
			return "", errors.New("only web URLs are understood; write host:port")
		}
		entry = rest
	}
	if end := strings.IndexAny(entry, "/?#"); end >= 0 {
		entry = entry[:end]
	}
	if strings.Contains(entry, "@") {
		return "", errors.New("it has a user name in it; give the host alone")
	}
	return entry, nil
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("the port must be a number from 1 to 65535")
	}
	return uint16(port), nil
}

// NamedHosts returns the hosts of a valid allow list, without their ports. A host may start with "*.".
// Address ranges are left out.
func NamedHosts(allow []string) []string {
	var hosts []string
	for _, r := range hostRules(allow) {
		r.port, r.anyPort = 0, false
		hosts = append(hosts, r.String())
	}
	return hosts
}

// NamedOrigins returns the hosts of a valid allow list as URLs with ports. Every port but 80 is taken for HTTPS.
func NamedOrigins(allow []string) []string {
	var origins []string
	for _, r := range hostRules(allow) {
		scheme := "https://"
		if r.port == 80 {
			scheme = "http://"
		}
		if slices.Contains(webPorts, r.port) {
			r.port = 0
		}
		r.anyPort = false
		origins = append(origins, scheme+r.String())
	}
	return origins
}

func hostRules(allow []string) []rule {
	rules, _ := parseList("allow", allow, parseAllowRule) // a list that is not valid names nothing
	return slices.DeleteFunc(rules, func(r rule) bool { return r.prefix.IsValid() && !r.prefix.IsSingleIP() })
}
