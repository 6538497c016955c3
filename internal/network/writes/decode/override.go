package decode

import (
	"slices"
	"strings"
)

// Override is another method that a request asks its site to use.
type Override struct {
	// Method is in upper case.
	Method string
	// Field is the name of the parameter or the field that asks. It is empty for a header.
	Field string
}

// Methods are the methods that a rule may name: HTTP's, and WebDAV's.
var Methods = []string{
	"GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE", "TRACE", "QUERY", "PURGE", "LINK", "UNLINK", "PROPFIND",
	"PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT", "SEARCH", "MKCALENDAR", "ACL", "MERGE",
}

// overrideNames are the folded names of the headers and fields in which frameworks look for a method.
var overrideNames = []string{
	"method", "xmethod", "httpmethod", "xhttpmethod", "requestmethod", "xrequestmethod", "xforwardedmethod",
	"xoriginalmethod",
}

func namesMethod(key string) bool {
	return slices.Contains(overrideNames, key) || strings.Contains(key, "methodoverride")
}

func (r *Request) addHeaderOverrides(key string, values []string) {
	if namesMethod(key) {
		for _, value := range values {
			r.addOverride(value, "")
		}
	}
}

func (r *Request) addFieldOverrides() {
	for _, fields := range r.allFields() {
		for _, field := range fields {
			if asksForMethod(field) {
				r.addOverride(field.Value, field.Name.Text)
			}
		}
	}
}

func asksForMethod(field Field) bool {
	if !strings.Contains(field.Name.Key, "method") {
		return false
	}
	name := field.Name.Text
	// Many sites have a plain "method" that means something else, such as the function in JSON-RPC.
	if strings.EqualFold(name, "method") {
		return slices.Contains([]string{"POST", "PUT", "PATCH", "DELETE"}, strings.ToUpper(strings.TrimSpace(field.Value)))
	}
	if namesMethod(field.Name.Key) {
		return true
	}
	// As in _method[0] or _method.0.
	return strings.HasPrefix(name, "_") && field.Name.isInside(NameOf("method"))
}

// addOverride ignores a request for the method that it has anyway.
func (r *Request) addOverride(value, field string) {
	const maxOverrides = 16
	override := Override{Method: strings.ToUpper(strings.TrimSpace(value)), Field: field}
	if override.Method == r.Method || slices.Contains(r.Overrides, override) {
		return
	}
	if len(r.Overrides) < maxOverrides {
		r.Overrides = append(r.Overrides, override)
		return
	}
	// An empty override stands for any method, and no rule can name it as a field.
	r.Overrides[0] = Override{}
}

// MayBe reports whether a site could take the override for a method. Sites differ on what they make of an odd value.
func (o Override) MayBe(method string) bool {
	return o.Method == method || !slices.Contains(Methods, o.Method)
}
