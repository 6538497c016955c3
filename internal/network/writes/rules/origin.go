package rules

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"cubby/internal/network/gateway"
	"cubby/internal/network/writes/decode"
)

const anyPort = -1

// originPattern is the scheme, host and port in a rule's URL. Its zero value matches no request.
type originPattern struct {
	// scheme is empty for either of http and https.
	scheme string
	// onlyUpgrades is set for ws and wss.
	onlyUpgrades bool
	host         glob
	// port is 0 for the scheme's default.
	port int
}

var anyOrigin = originPattern{host: glob{"", ""}, port: anyPort}

// parseOrigin takes a scheme that may be empty, and a host that may have a port.
func parseOrigin(scheme, authority string) (o originPattern, err error) {
	switch scheme = strings.ToLower(scheme); scheme {
	case "", "*", "http*":
	case "http", "https", decode.StreamScheme:
		o.scheme = scheme
	case "ws", "wss":
		o.scheme, o.onlyUpgrades = strings.Replace(scheme, "ws", "http", 1), true
	default:
		return o, errors.New("its scheme must be http, https, ws, wss or tcp")
	}
	host := authority
	if colon := strings.LastIndexByte(authority, ':'); colon > strings.LastIndexByte(authority, ']') {
		host = authority[:colon]
		o.port, err = parsePort(authority[colon+1:])
		if err != nil {
			return o, err
		}
	} else if host == "*" {
		o.port = anyPort
	}
	if o.scheme == decode.StreamScheme && o.port == 0 {
		return o, errors.New("a tcp URL needs a port, as in tcp://db.example:5432")
	}
	o.host, err = parseHost(host)
	return o, err
}

func parsePort(text string) (int, error) {
	if text == "*" {
		return anyPort, nil
	}
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("its port must be *, or a number from 1 to 65535")
	}
	return int(port), nil
}

func parseHost(host string) (glob, error) {
	if host == "*" {
		return anyOrigin.host, nil
	}
	name, isWildcard := strings.CutPrefix(host, "*.")
	if strings.Contains(name, "*") {
		return nil, errors.New("in a host, * must be the whole first label, as in *.shop.example; " +
			"for every path, write shop.example/*")
	}
	canonical, err := gateway.CanonicalHost(name)
	if err != nil || strings.Contains(name, "@") {
		return nil, errors.New("it has no valid host; write a URL such as https://shop.example/cart")
	}
	if isWildcard {
		return glob{"", "." + canonical}, nil
	}
	return glob{canonical}, nil
}

// covers reports whether a request certainly goes to the origin.
func (o originPattern) covers(r *decode.Request) bool {
	schemes := []string{o.scheme}
	if o.scheme == "" {
		schemes = []string{"http", "https"}
	}
	hasPort := o.port == anyPort || o.port == r.Port || (o.port == 0 && r.HasDefaultPort())
	hasScheme := slices.Contains(schemes, r.Scheme) && (r.Upgrade || !o.onlyUpgrades)
	return hasScheme && hasPort && !r.Rerouted && o.host.matches(r.Host)
}

// mayCover reports whether a request could reach the origin's site. One site often answers on several schemes and
// ports, so only the host counts, unless the rule is about another protocol than HTTP.
func (o originPattern) mayCover(r *decode.Request) bool {
	isStreamToPort := r.IsStream() && (o.port == anyPort || o.port == r.Port)
	if o.scheme == decode.StreamScheme && !isStreamToPort {
		return false
	}
	if o.onlyUpgrades && !r.Upgrade && !r.IsStream() {
		return false
	}
	return r.Rerouted || o.host.matches(r.Host)
}
