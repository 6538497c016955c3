package client

import (
	"encoding/json"
	"time"
)

// Network limits what a sandbox can reach. As a change to a policy, it keeps that policy's reach unless it has Open or Allow.
type Network struct {
	Open bool `json:"open,omitempty" doc:"Reach the public internet. A login does so only with this."`
	// Allow is nothing when empty, and not stated when nil.
	Allow          []string `json:"allow,omitzero" required:"false" doc:"Hosts such as shop.example, *.cdn.example or api.example:8443. Without a port: 80 and 443. Empty: nothing. Absent: as before; for a new profile or a sandbox that is given cookies, the login's own hosts; or else the public internet."`
	AllowAlso      []string `json:"allow_also,omitempty" doc:"Hosts to add to the allow list that there is, or that Cubby learns."`
	Learnt         bool     `json:"learnt,omitempty" doc:"In a reply: Cubby chose the allow list, from the hosts of the login. In a profile's PUT or PATCH, with no allow: go back to that."`
	Deny           []string `json:"deny,omitempty" doc:"Hosts refused even where allow matches."`
	ReportOnly     bool     `json:"report_only,omitempty" doc:"What allow would refuse goes through, and is marked in the egress log. Deny still holds."`
	MaxKBPerSecond int      `json:"max_kb_per_second,omitempty" minimum:"0" maximum:"100000000" doc:"KiB in each direction. Default: the server's limit."`
}

// NoProxy is the Server that drops the proxy that a fork would inherit.
const NoProxy = "none"

// Proxy is an HTTP or SOCKS5 proxy that all of a sandbox's connections go through. Its login is never returned.
type Proxy struct {
	Server   string `json:"server" doc:"Such as http://proxy.example:3128 or socks5://proxy.example:1080. It may hold the login."`
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
}

// UnmarshalJSON also takes a URL alone.
func (p *Proxy) UnmarshalJSON(data []byte) error {
	if *p = (Proxy{}); json.Unmarshal(data, &p.Server) == nil {
		return nil
	}
	type fields Proxy
	return json.Unmarshal(data, (*fields)(p))
}

// Egress is the gateway's verdict on one lookup or connection, or on something in it.
type Egress struct {
	Time     time.Time `json:"time"`
	Host     string    `json:"host"`
	Port     int       `json:"port" doc:"0 for a name lookup."`
	Allowed  bool      `json:"allowed"`
	Reason   string    `json:"reason"`
	BytesIn  int64     `json:"bytes_in"`
	BytesOut int64     `json:"bytes_out"`
	Remedy   string    `json:"remedy,omitempty" doc:"For a host that an allow list lacks: the command that allows it. A page may have chosen the host."`
}

// SecretRequest stores or rotates a secret. For one that exists, a list that is nil stays as it is.
type SecretRequest struct {
	Value     string   `json:"value" doc:"Never returned."`
	Hosts     []string `json:"hosts,omitzero" required:"false" doc:"Who may have it, written as in a network's allow. A new secret needs them."`
	Headers   []string `json:"headers,omitzero" required:"false" maxItems:"64" doc:"The only headers that may carry it. Empty: those that carry credentials, such as Authorization, Cookie and X-API-Key. Default: as before, or empty."`
	AnyHeader *bool    `json:"any_header,omitempty" doc:"Any header may carry it, even one that sites publish, such as User-Agent. Not with headers. Default: as before, or false."`
	Login     *bool    `json:"login,omitempty" doc:"A profile's login sandbox may be given the value itself. Default: as before, or false."`
}

// Secret is a secret's record, which never has its value.
type Secret struct {
	Name      string    `json:"name"`
	Hosts     []string  `json:"hosts"`
	Headers   []string  `json:"headers" doc:"The only headers that may carry it. Empty: those that carry credentials, unless any_header is set."`
	AnyHeader bool      `json:"any_header"`
	Login     bool      `json:"login"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}
