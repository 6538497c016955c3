package decode

import (
	"regexp"
	"slices"
	"strings"
)

// formTokenName matches the folded names under which frameworks send their token against cross-site request forgery.
var formTokenName = regexp.MustCompile(`csrf|xsrf|` +
	`^(wpnonce|ajaxnonce|sectok|sesskey|authenticitytoken|requestverificationtoken|formtoken|formkey)$`)

// HasFormToken reports whether the request's query has a token against cross-site request forgery. A site asks for one
// where a request changes something, so a GET that has one is most likely an action link, such as WordPress's "Trash".
func (r *Request) HasFormToken() bool {
	return slices.ContainsFunc(r.Params.Fields, isFormToken) || slices.ContainsFunc(r.Params.Others, isFormToken)
}

func isFormToken(param Field) bool {
	// A shorter value is a switch, as in csrf=true.
	const minTokenBytes = 8
	if len(param.Value) < minTokenBytes {
		return false
	}
	if param.Name.Key != "token" {
		return formTokenName.MatchString(param.Name.Key)
	}
	// A plain token is often a signed URL's. Laravel and Roundcube have _token, and MediaWiki's token has a backslash.
	return !strings.EqualFold(param.Name.Text, "token") || strings.Contains(param.Value, `\`)
}
