package rules

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"cubby/internal/core"
	"cubby/internal/network/writes/decode"
)

const (
	anyMethod = "*"

	maxURLBytes  = 2048
	maxRuleNames = 64
)

// rule is a parsed core.WriteRule.
//
// An allow rule applies if it covers a request: every site would read the request as the rule describes it.
// A deny or ask rule applies if it may cover a request: some site could read the request so.
type rule struct {
	core.WriteRule
	// method is in upper case. It is empty for every write.
	method string
	url    urlPattern
	fields []fieldPattern
	// others binds only an allow rule. A deny or ask rule must not be escaped by adding a field.
	others otherFields
	// id names the rule's count. It leaves out Max, so that raising the max does not start the count again.
	id string
}

func parseRule(given core.WriteRule, action core.WriteAction) (*rule, error) {
	r := &rule{WriteRule: given, method: strings.ToUpper(strings.TrimSpace(given.Method))}
	if err := r.validate(action); err != nil {
		return nil, err
	}
	var err error
	r.url, err = parseURL(cmp.Or(strings.TrimSpace(given.URL), "*"))
	if err != nil {
		return nil, err
	}
	isStream := r.url.origin.scheme == decode.StreamScheme
	if isStream && (!r.namesMethod(decode.StreamMethod) || len(given.Fields)+len(given.GraphQL) > 0) {
		return nil, errors.New("the gateway cannot read a tcp connection, so it has no method, fields or graphql")
	}
	if r.method == decode.StreamMethod && !isStream {
		return nil, errors.New("the method TCP needs a URL such as tcp://db.example:5432")
	}
	for _, name := range slices.Sorted(maps.Keys(given.Fields)) {
		if name == core.OtherFields {
			r.others, err = parseOtherFields(given.Fields[name])
			if err != nil {
				return nil, err
			}
			continue
		}
		field, err := parseField(name, given.Fields[name])
		if err != nil {
			return nil, err
		}
		r.fields = append(r.fields, field)
	}
	given.Max = 0
	digest := sha256.Sum256([]byte(given.String()))
	r.id = hex.EncodeToString(digest[:16])
	return r, nil
}

func (r *rule) validate(action core.WriteAction) error {
	hasURL := strings.TrimSpace(r.URL) != "" || len(r.GraphQL) > 0
	switch {
	case !slices.Contains(decode.Methods, r.method) && !r.namesMethod(decode.StreamMethod):
		return fmt.Errorf("%.40q is not a method; write one such as POST, or * for any", r.Method)
	case !hasURL && action == core.AllowWrite:
		return errors.New("it has no url; for every URL, write *")
	case !hasURL && r.method == "" && len(r.Fields) == 0:
		return errors.New("it names nothing; give it a url")
	case len(r.URL) > maxURLBytes:
		return fmt.Errorf("its url has over %d bytes", maxURLBytes)
	case len(r.Fields) > maxRuleNames || len(r.GraphQL) > maxRuleNames:
		return fmt.Errorf("it names over %d fields or operations", maxRuleNames)
	case r.GraphQL != nil && len(r.GraphQL) == 0:
		// It would pass for a list that was left out, which allows every mutation.
		return errors.New("its graphql is empty; name an operation, or query to allow only queries")
	case r.Max < 0:
		return errors.New("its max is negative")
	case r.Max > 0 && action == core.DenyWrite:
		return errors.New("a deny rule lets nothing through, so it has no max")
	}
	for _, name := range r.GraphQL {
		if !graphQLName.MatchString(name) {
			return fmt.Errorf("%.80q is not a GraphQL name; write one such as addToCart", name)
		}
	}
	return nil
}

func (r *rule) namesMethod(method string) bool {
	return r.method == "" || r.method == anyMethod || r.method == method
}

// covers reports whether the rule, as an allow rule, applies to a request.
func (r *rule) covers(request *decode.Request) bool {
	if !r.coversMethod(request) || request.Body.Kind == decode.Unreadable || !r.coversURL(request) {
		return false
	}
	if !r.others.covers(request.Body, r.fields) || r.hasRivalPart(request.Body) {
		return false
	}
	isUnmet := func(field fieldPattern) bool { return !field.covers(request) }
	return r.coversGraphQL(request.GraphQL) && !slices.ContainsFunc(r.fields, isUnmet)
}

func (r *rule) coversURL(request *decode.Request) bool {
	named := make([]decode.Name, len(r.fields))
	for i, field := range r.fields {
		named[i] = field.name
	}
	return r.url.covers(request, named)
}

// coversMethod requires the rule to state the value of each field that overrides the method.
func (r *rule) coversMethod(request *decode.Request) bool {
	if r.method == "" || r.method == anyMethod {
		return true
	}
	// Or a rule for a POST would open a connection on which anything can be sent.
	if request.Upgrade && r.method != http.MethodGet {
		return false
	}
	return r.method == request.Method && !slices.ContainsFunc(request.Overrides, func(override decode.Override) bool {
		_, isNamed := r.Fields[override.Field]
		isPinned := isNamed || r.url.pins(override.Field)
		return override.Field == "" || !isPinned
	})
}

// mayCover reports whether the rule, as a deny or ask rule, applies to a request.
func (r *rule) mayCover(request *decode.Request, isWrite bool) bool {
	if !r.mayCoverMethod(request, isWrite) || !r.url.mayCover(request) {
		return false
	}
	isUnmet := func(field fieldPattern) bool { return !field.mayCover(request) }
	return r.mayCoverGraphQL(request, isWrite) && !slices.ContainsFunc(r.fields, isUnmet)
}

func (r *rule) mayCoverMethod(request *decode.Request, isWrite bool) bool {
	method := strings.ToUpper(request.Method)
	switch {
	case r.method == anyMethod || request.IsStream():
		return true
	case r.method == "":
		return isWrite || len(r.GraphQL) > 0
	case decode.IsReadMethod(r.method) && decode.IsReadMethod(method):
		// A site runs the code of a GET for a HEAD too, and PHP even for an OPTIONS.
		return true
	case r.method == method:
		return isWrite || len(r.GraphQL) > 0
	}
	return slices.ContainsFunc(request.Overrides, func(override decode.Override) bool { return override.MayBe(r.method) })
}
