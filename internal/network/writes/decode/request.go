// Package decode reads a request as sites might, for the write rules.
//
// Sites disagree on repeated fields, encodings and content types. So a Request has the one strict reading, which an
// allow rule needs, and also what other readings could find, which is enough for a deny rule.
// It ignores all that a guest says about a request, such as Sec-Fetch-Site.
package decode

import (
	"cmp"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// The method and the scheme of a connection that the gateway cannot read.
const (
	StreamMethod = "TCP"
	StreamScheme = "tcp"
)

// Request is a request as its site will get it.
type Request struct {
	Method string
	// Scheme is http, https or StreamScheme. Host and Port are those that were dialled.
	Scheme, Host string
	Port         int
	// Path and Query are as they were sent.
	Path, Query string
	// PathReadings works its result out once, and only if a rule needs it.
	PathReadings func() PathReadings
	// Upgrade is set if the request asks to switch protocols, as a WebSocket does.
	Upgrade bool
	// Rerouted is set if a header or a TLS name may make the site serve another host or path.
	Rerouted bool

	Params Form
	Body   Body
	// Overrides are the other methods that the request asks for.
	Overrides []Override
	GraphQL   GraphQL
	// Cookies returns the cookies, which some sites merge into a form's fields. It parses them only if a rule needs them.
	Cookies func() []Field
}

// reroutingHeaders are the folded names of the headers from which some servers take the host or the path.
var reroutingHeaders = []string{
	"forwarded", "xforwardedhost", "xforwardedserver", "xforwardedprefix", "xforwardeduri", "xforwardedpath", "xhost",
	"xoriginalhost", "xhttphostoverride", "xoriginalurl", "xoriginaluri", "xrewriteurl", "xscriptname", "scriptname",
	"pathinfo",
}

// HTTP decodes a request that is addressed to its site, with its path in URL.Opaque. The body is given apart.
func HTTP(out *http.Request, body []byte) *Request {
	port, _ := strconv.Atoi(out.URL.Port()) // the gateway wrote it
	r := &Request{
		Method:  out.Method,
		Scheme:  out.URL.Scheme,
		Host:    out.URL.Hostname(),
		Port:    port,
		Path:    cmp.Or(out.URL.Opaque, "/"),
		Query:   out.URL.RawQuery,
		Upgrade: len(out.Header["Upgrade"]) > 0,
		Params:  parseForm(out.URL.RawQuery, MaxParams),
		Body:    parseBody(out.Header, body),
	}
	r.PathReadings = sync.OnceValue(func() PathReadings { return readingsOf(r.Path) })
	cookies := strings.Join(out.Header["Cookie"], ";")
	r.Cookies = sync.OnceValue(func() []Field { return parseCookies(cookies) })
	if _, named, err := net.SplitHostPort(out.Host); err == nil && named != out.URL.Port() {
		r.Rerouted = true
	}
	for name, values := range out.Header {
		key := fold(name)
		r.Rerouted = r.Rerouted || slices.Contains(reroutingHeaders, key)
		r.addHeaderOverrides(key, values)
	}
	r.addFieldOverrides()
	r.GraphQL = findGraphQL(r)
	return r
}

// Stream describes a connection that the gateway cannot read. It is misnamed if it may be for another host.
func Stream(host string, port int, misnamed bool) *Request {
	return &Request{Method: StreamMethod, Scheme: StreamScheme, Host: host, Port: port, Rerouted: misnamed}
}

// FieldsBytes estimates the memory that the request's fields take, which can be far more than its body.
func (r *Request) FieldsBytes() int {
	const overhead = 256
	size := overhead * (len(r.GraphQL.Names) + 2*r.Body.containers)
	for _, fields := range r.allFields() {
		for _, field := range fields {
			size += overhead + len(field.Name.Text) + len(field.Name.Key)
		}
	}
	return size
}

// allFields returns the fields of every reading of the query and the body.
func (r *Request) allFields() [][]Field {
	return [][]Field{r.Params.Fields, r.Params.Others, r.Body.Fields, r.Body.Others}
}

// IsStream reports whether the request stands for a connection that the gateway cannot read.
func (r *Request) IsStream() bool { return r.Scheme == StreamScheme }

// IsReadMethod reports whether a method, spelt exactly so, only reads.
func IsReadMethod(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}

// IsPlainRead reports whether the request is a read by its method, and shows no sign of being anything else.
func (r *Request) IsPlainRead() bool {
	hidesNothing := len(r.Overrides) == 0 && !r.Params.TooLarge && !r.GraphQL.MayMutate && !r.HasFormToken()
	return IsReadMethod(r.Method) && r.Body.Kind == NoBody && !r.Upgrade && hidesNothing
}

// Origin returns the request's scheme, host and port, without a port that is the scheme's default.
func (r *Request) Origin() string {
	scheme := r.Scheme
	if r.Upgrade {
		scheme = strings.Replace(scheme, "http", "ws", 1)
	}
	authority := net.JoinHostPort(r.Host, strconv.Itoa(r.Port))
	if r.HasDefaultPort() {
		authority = authority[:strings.LastIndexByte(authority, ':')]
	}
	return scheme + "://" + authority
}

// HasDefaultPort reports whether the request's port is the one that its scheme implies.
func (r *Request) HasDefaultPort() bool {
	return (r.Scheme == "http" && r.Port == 80) || (r.Scheme == "https" && r.Port == 443)
}

// Only returns the field that has a name, if every reading of the request finds that field and no rival.
// The field must be in the body, unless the request has none.
func (r *Request) Only(name Name) (Field, bool) {
	source := r.Body.Fields
	if r.Body.Kind == NoBody {
		source = r.Params.Fields
	}
	found := name.Among(source)
	if r.Params.Irregular || r.MayBeCutShort() || len(found) != 1 || found[0].Name != name || found[0].Kind == File {
		return Field{}, false
	}
	return found[0], r.Agrees(found[0])
}

// MayBeCutShort reports whether a site could drop some of the request's fields. PHP and Express read only a thousand.
func (r *Request) MayBeCutShort() bool {
	const mostRead = 1000
	pairs := strings.Count(r.Query, "&")
	switch r.Body.mediaType {
	case formType:
		pairs += strings.Count(r.Body.Text, "&") // empty pairs count too
	case multipartType:
		pairs += len(r.Body.Fields)
	}
	return pairs >= mostRead-2
}

// Agrees reports whether no reading of the request finds another value under a field's name, or under a name like it.
func (r *Request) Agrees(field Field) bool {
	differs := func(other Field) bool { return other.Name != field.Name || other.Value != field.Value }
	return !slices.ContainsFunc(r.Possible(field.Name), differs)
}

// Possible returns every field that some site could take for the one with a name.
func (r *Request) Possible(name Name) []Field {
	return name.Among(append(r.allFields(), r.Cookies())...)
}

// parseCookies needs no limit of its own: the gateway bounds a request's headers.
func parseCookies(line string) (cookies []Field) {
	for pair := range strings.SplitSeq(line, ";") {
		if strings.Contains(pair, "=") {
			cookies = append(cookies, looseField(strings.TrimSpace(pair)))
		}
	}
	return cookies
}
