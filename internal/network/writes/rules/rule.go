package rules

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cubby/internal/core"
	"cubby/internal/network/writes/decode"
)

const (
	anyMethod = "*"
	// queriesOnly, as a rule's only GraphQL name, says that its URL is a GraphQL endpoint, and allows no mutation.
	queriesOnly = "query"

	maxURLBytes  = 2048
	maxRuleNames = 64
)

var graphQLName = regexp.MustCompile(`^[A-Za-z_]\w{0,127}$`)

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
		if name == otherFieldsKey {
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

func (r *rule) namesOperation(name string) bool {
	return slices.ContainsFunc(r.GraphQL, func(named string) bool { return strings.EqualFold(named, name) })
}

// covers reports whether the rule, as an allow rule, applies to a request.
func (r *rule) covers(request *decode.Request) bool {
	if !r.coversMethod(request) || request.Body.Kind == decode.Unreadable || !r.coversURL(request) {
		return false
	}
	if !r.others.covers(request.Body, r.fields) {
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
	return r.method == request.Method && !slices.ContainsFunc(request.Overrides, func(override decode.Override) bool {
		_, isNamed := r.Fields[override.Field]
		return override.Field == "" || !(isNamed || r.url.pins(override.Field))
	})
}

func (r *rule) coversGraphQL(found decode.GraphQL) bool {
	if len(r.GraphQL) == 0 {
		// The fields may name a stored document. A mutation beside them could be what the site runs.
		return len(r.fields) == 0 || found.Exact || !found.MayMutate
	}
	// With no URL of its own, the rule is only for the URLs that are plainly GraphQL's.
	isEndpoint := r.URL != "" || found.AtUsualURL
	isUnnamed := func(mutation string) bool {
		return strings.EqualFold(mutation, queriesOnly) || !r.namesOperation(mutation)
	}
	return isEndpoint && found.Exact && !slices.ContainsFunc(found.Mutations, isUnnamed)
}

// marksEndpoint reports whether the rule says that a request's URL is a GraphQL endpoint.
// A URL with a star cannot: it also matches pages that ignore the body, and act.
func (r *rule) marksEndpoint(request *decode.Request) bool {
	return len(r.GraphQL) > 0 && r.url.path.isLiteral() && r.url.covers(request, nil)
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

func (r *rule) mayCoverGraphQL(request *decode.Request, isWrite bool) bool {
	found := request.GraphQL
	switch {
	case len(r.GraphQL) == 0:
		return true
	case found.Exact:
		return slices.ContainsFunc(found.Names, r.namesOperation)
	}
	// The request may hold the operation in a form that the gateway does not know, such as a stored document's id.
	mayBeGraphQL := r.URL != "" || found.MayMutate || request.IsStream() ||
		strings.Contains(decode.LoosePath(request.Path), "graphql") || found.AtUsualURL
	return isWrite && mayBeGraphQL
}
