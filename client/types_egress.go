package client

import (
	"encoding/json"
	"time"
)

// Network limits what a sandbox can reach. As a change to a policy, it keeps that policy's allowed hosts unless it sets
// Open or Allow.
type Network struct {
	Open bool `json:"open,omitempty" doc:"Allow the public internet. A login can reach the public internet only if this is set."`
	// An empty Allow allows nothing. A nil Allow leaves the list unspecified.
	Allow          []string `json:"allow,omitzero" required:"false" doc:"The allowed hosts, such as shop.example, *.cdn.example or api.example:8443. A host without a port allows ports 80 and 443. An empty list allows nothing. If the list is absent, an existing policy keeps its list; a new profile, or a sandbox that is given cookies, may reach the login's own hosts; and any other sandbox may reach the public internet."`
	AllowAlso      []string `json:"allow_also,omitempty" doc:"Hosts to add to the existing allow list, or to the list that Cubby learns."`
	Learnt         bool     `json:"learnt,omitempty" doc:"In a response: Cubby chose the allow list from the hosts of the login. In a profile's PUT or PATCH with no allow: return to the list that Cubby chooses."`
	Deny           []string `json:"deny,omitempty" doc:"Hosts that are refused even if allow matches them."`
	ReportOnly     bool     `json:"report_only,omitempty" doc:"Let through what allow would refuse, and mark it in the egress log. Deny still applies."`
	MaxKBPerSecond int      `json:"max_kb_per_second,omitempty" minimum:"0" maximum:"100000000" doc:"The rate limit in KiB a second, in each direction. Default: the server's limit."`
}

// NoProxy is the Server of a Proxy that removes a sandbox's proxy, or the proxy that a fork would inherit.
const NoProxy = "none"

// Proxy is an HTTP or SOCKS5 proxy for all of a sandbox's connections. Its credentials are never returned.
type Proxy struct {
	Server   string `json:"server" doc:"A URL such as http://proxy.example:3128 or socks5://proxy.example:1080. It may contain the credentials."`
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
}

// UnmarshalJSON accepts either an object or a URL as a string.
func (p *Proxy) UnmarshalJSON(data []byte) error {
	*p = Proxy{}
	if json.Unmarshal(data, &p.Server) == nil {
		return nil
	}
	type fields Proxy
	return json.Unmarshal(data, (*fields)(p))
}

// Egress is the gateway's verdict on one DNS lookup or connection, or on something sent over a connection.
type Egress struct {
	Time     time.Time `json:"time"`
	Host     string    `json:"host"`
	Port     int       `json:"port" doc:"0 for a name lookup."`
	Allowed  bool      `json:"allowed"`
	Reason   string    `json:"reason"`
	BytesIn  int64     `json:"bytes_in"`
	BytesOut int64     `json:"bytes_out"`
	Remedy   string    `json:"remedy,omitempty" doc:"For a host that is missing from an allow list: the command that allows it. A page may have chosen the host."`
}

// SecretRequest stores or rotates a secret. For an existing secret, a nil list keeps its current value.
type SecretRequest struct {
	Value     string   `json:"value" doc:"Never returned."`
	Hosts     []string `json:"hosts,omitzero" required:"false" doc:"The hosts that may receive the secret, written as in a network's allow. Required for a new secret."`
	Headers   []string `json:"headers,omitzero" required:"false" maxItems:"64" doc:"The only headers that may carry the secret. An empty list means the headers that carry credentials, such as Authorization, Cookie and X-API-Key. Default: unchanged, or empty for a new secret."`
	AnyHeader *bool    `json:"any_header,omitempty" doc:"Any header may carry the secret, even a header that sites publish, such as User-Agent. It cannot be combined with headers. Default: unchanged, or false for a new secret."`
	Login     *bool    `json:"login,omitempty" doc:"A profile's login sandbox may be given the real value. Default: unchanged, or false for a new secret."`
}

// Secret is a secret's record, which never has its value.
type Secret struct {
	Name      string    `json:"name"`
	Hosts     []string  `json:"hosts"`
	Headers   []string  `json:"headers" doc:"The only headers that may carry the secret. An empty list means the headers that carry credentials, unless any_header is set."`
	AnyHeader bool      `json:"any_header"`
	Login     bool      `json:"login"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}
