package rules

import (
	"regexp"
	"slices"
	"strings"

	"cubby/internal/network/writes/decode"
)

// queriesOnly, as a rule's only GraphQL name, says that its URL is a GraphQL endpoint, and allows no mutation.
const queriesOnly = "query"

var (
	graphQLName = regexp.MustCompile(`^[A-Za-z_]\w{0,127}$`)
	// variableField matches the name of a field that is a variable, or in one. It captures the item of a batch, if any,
	// and the variable.
	variableField = regexp.MustCompile(`^(\d+\.)?variables\.([^.]+)`)
)

func (r *rule) namesOperation(name string) bool {
	return slices.ContainsFunc(r.GraphQL, func(named string) bool { return strings.EqualFold(named, name) })
}

func (r *rule) coversGraphQL(found decode.GraphQL) bool {
	if found.MayMutate && slices.ContainsFunc(r.fields, func(field fieldPattern) bool { return !r.binds(field, found) }) {
		return false
	}
	if len(r.GraphQL) == 0 {
		// Fields can name a stored document, or an operation's label. A mutation beside them is what the site would run.
		_, namesDocument := r.Fields["query"]
		return len(r.fields) == 0 || !found.MayMutate || (found.Exact && namesDocument)
	}
	// With no URL of its own, the rule is only for the URLs that are plainly GraphQL's.
	isEndpoint := r.URL != "" || found.AtUsualURL
	isUnnamed := func(mutation string) bool {
		return strings.EqualFold(mutation, queriesOnly) || !r.namesOperation(mutation)
	}
	return isEndpoint && found.Exact && !slices.ContainsFunc(found.Mutations, isUnnamed)
}

// binds reports whether a field's value limits what a mutation does. A variable need not: the document may ignore it,
// and have the value itself. So the rule must name the document, or the variable must be its namesake argument.
func (r *rule) binds(field fieldPattern, found decode.GraphQL) bool {
	parts := variableField.FindStringSubmatch(field.name.Text)
	if parts == nil {
		return true
	}
	_, namesDocument := r.Fields[parts[1]+"query"]
	return namesDocument || found.IsPassedByName(parts[2])
}

// marksEndpoint reports whether the rule says that a request's URL is a GraphQL endpoint.
// A URL with a star cannot: it also matches pages that ignore the body, and act.
func (r *rule) marksEndpoint(request *decode.Request) bool {
	return len(r.GraphQL) > 0 && r.url.path.isLiteral() && r.url.covers(request, nil)
}

func (r *rule) mayCoverGraphQL(request *decode.Request, isWrite bool) bool {
	found := request.GraphQL
	switch {
	case len(r.GraphQL) == 0:
		return true
	case found.Exact:
		return slices.ContainsFunc(found.Names, r.namesOperation)
	case !isWrite:
		return false
	}
	// The request may hold the operation in a form that the gateway does not know, such as a stored document's id.
	return r.URL != "" || found.MayMutate || found.AtUsualURL || request.IsStream() ||
		strings.Contains(decode.LoosePath(request.Path), "graphql")
}
