package decode

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

// These bound the work of parsing one request, and the depth of the parser's recursion.
const (
	maxGraphQLDocuments  = 64
	maxGraphQLOperations = 64
	maxGraphQLTokens     = 20_000
)

// GraphQL is what a request holds of GraphQL.
type GraphQL struct {
	// Exact is set if the request is GraphQL and nothing else, and all its documents have been parsed.
	// The lists are complete only then.
	Exact bool
	// AtUsualURL is set if the URL can only be a GraphQL endpoint's. Elsewhere a site may ignore the body, and act.
	AtUsualURL bool
	// MayMutate is set if a document has a mutation or a subscription, or looks as if it had.
	MayMutate bool
	// Mutations has the top-level fields of the mutations and subscriptions, once for each use.
	// They are what the site runs. An operation's own name is only a label that the guest chose.
	Mutations []string
	// Names has the operations' names, and the top-level fields of all of them.
	Names []string
	// passed counts, for each variable, the Mutations that have it as their argument of the same name.
	passed map[string]int
}

// IsPassedByName reports whether every mutation has a variable as its argument of the same name, as in pay(to: $to).
func (g GraphQL) IsPassedByName(variable string) bool { return g.passed[variable] == len(g.Mutations) }

// IsQuery reports whether the request is GraphQL that only reads, provided that its URL is a GraphQL endpoint's.
func (g GraphQL) IsQuery() bool { return g.Exact && !g.MayMutate }

var (
	usualPath = regexp.MustCompile(
		`^(/(api|admin|public|internal|v\d+|\d{4}-\d\d))*/(graphql|gql)(\.json|\.php)?(/(v\d+|query))?/?$`)
	// usualParams are where clients repeat the operation's name, for their logs.
	usualParams = []string{"op", "opname", "operation", "operationname"}
	// likeMutation matches a text that a more lenient parser might run as a mutation. It also matches
	// an escaped letter, which could hide the word in JSON.
	likeMutation = regexp.MustCompile(`(?is)(mutation|subscription)\b.*\{|\\u00[4-7]`)
	// oddLineEnd matches the characters at which some parsers end a comment, and others do not.
	oddLineEnd = regexp.MustCompile(`[\x00-\x08\x0b\x0c\x0e-\x1f\x{85}\x{2028}\x{2029}]|\r([^\n]|$)`)
	queryName  = NameOf("query")
)

func findGraphQL(r *Request) GraphQL {
	documents, exact := documentsOf(r)
	g := GraphQL{Exact: exact, AtUsualURL: hasUsualURL(r)}
	if len(documents) > maxGraphQLDocuments {
		return GraphQL{AtUsualURL: g.AtUsualURL, MayMutate: slices.ContainsFunc(documents, likeMutation.MatchString)}
	}
	for _, document := range documents {
		g.addDocument(document)
	}
	return g
}

func hasUsualURL(r *Request) bool {
	isOther := func(param Field) bool { return !slices.Contains(usualParams, param.Name.Key) }
	hasOtherParams := r.Params.Irregular || slices.ContainsFunc(r.Params.Fields, isOther)
	return !r.Rerouted && !hasOtherParams && usualPath.MatchString(r.Path)
}

// documentsOf returns each text that a site could run as GraphQL. They are exact if the request has nothing else.
func documentsOf(r *Request) (documents []string, exact bool) {
	for _, param := range queryName.Among(r.Params.Fields, r.Params.Others) {
		documents = append(documents, param.Value)
	}
	isPlain := len(r.Overrides) == 0 && !r.Upgrade && !r.Params.Irregular
	if r.Body.Kind == NoBody {
		return documents, isPlain && len(documents) == 1 && r.Method == http.MethodGet
	}
	isPlain = isPlain && len(documents) == 0 && r.Method == http.MethodPost
	if r.Body.Kind == Opaque && r.Body.mediaType == "application/graphql" {
		return append(documents, r.Body.Text), isPlain && len(r.Body.Others) == 0
	}
	envelopes := countEnvelopes(r.Body.JSON)
	for _, field := range r.Body.Fields {
		// In an envelope, any other field is a variable. Elsewhere it may be what an upload or a batch runs.
		if isDocumentField(field.Name) || (envelopes == 0 && mayHoldMutation(field)) {
			documents = append(documents, field.Value)
		}
	}
	for _, field := range r.Body.Others {
		if mayHoldMutation(field) {
			documents = append(documents, field.Value)
		}
	}
	hasOnlyEnvelopes := len(documents) > 0 && envelopes == len(documents)
	return documents, isPlain && r.Body.Kind == Decoded && hasOnlyEnvelopes
}

// isDocumentField reports whether a name is "query", or as in a batch, "0.query". A variable can have that name too.
func isDocumentField(name Name) bool {
	return strings.TrimLeft(name.Key, "0123456789") == queryName.Key
}

// mayHoldMutation reports whether a field has a mutation where some server looks for one. Uploads have their request
// in "operations", as JSON.
func mayHoldMutation(field Field) bool {
	isLookedAt := strings.Contains(field.Name.Key, "query") || field.Name.Key == "operations"
	return isLookedAt && likeMutation.MatchString(field.Value)
}

// countEnvelopes returns how many GraphQL requests a JSON value is, or 0 if it has anything else.
func countEnvelopes(value any) int {
	batch, isBatch := value.([]any)
	if !isBatch {
		batch = []any{value}
	}
	if slices.ContainsFunc(batch, func(item any) bool { return !isEnvelope(item) }) {
		return 0
	}
	return len(batch)
}

func isEnvelope(value any) bool {
	object, _ := value.(map[string]any)
	for key := range object {
		if !slices.Contains([]string{"query", "variables", "operationName", "extensions"}, key) {
			return false
		}
	}
	document, hasQuery := object["query"].(string)
	extensions, isObject := object["extensions"].(map[string]any)
	for key, extension := range extensions {
		// Any other extension may name a stored document, which the site would run in place of the one that was sent.
		if key != "clientLibrary" && (key != "persistedQuery" || !isHashOf(document, extension)) {
			return false
		}
	}
	return hasQuery && (isObject || object["extensions"] == nil)
}

// isHashOf reports whether an extension of Apollo's automatic persisted queries names a document.
func isHashOf(document string, extension any) bool {
	fields, _ := extension.(map[string]any)
	hash := sha256.Sum256([]byte(document))
	return fields["sha256Hash"] == hex.EncodeToString(hash[:])
}

func (g *GraphQL) addDocument(text string) {
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: text}, maxGraphQLTokens)
	if err != nil || len(document.Operations) == 0 || len(document.Operations) > maxGraphQLOperations ||
		oddLineEnd.MatchString(text) {
		g.Exact = false
		g.MayMutate = g.MayMutate || likeMutation.MatchString(text)
		return
	}
	// Two fragments of one name both count, since sites take the first or the last.
	fragments := map[string]ast.SelectionSet{}
	for _, fragment := range document.Fragments {
		fragments[fragment.Name] = append(fragments[fragment.Name], fragment.SelectionSet...)
	}
	// Every operation counts, whichever the request selects: sites differ on an operationName that is odd.
	for _, operation := range document.Operations {
		fields := appendTopFields(nil, operation.SelectionSet, maps.Clone(fragments))
		g.Names = append(g.Names, operation.Name)
		g.MayMutate = g.MayMutate || operation.Operation != ast.Query
		for _, field := range fields {
			g.Names = append(g.Names, field.Name)
			if operation.Operation != ast.Query {
				g.addMutation(field)
			}
		}
		if len(g.Names) > MaxFields {
			g.Exact, g.MayMutate = false, true
			return
		}
	}
}

func (g *GraphQL) addMutation(field *ast.Field) {
	g.Mutations = append(g.Mutations, field.Name)
	if g.passed == nil {
		g.passed = map[string]int{}
	}
	isPassed := map[string]bool{}
	for _, argument := range field.Arguments {
		_, isRepeated := isPassed[argument.Name]
		isPassed[argument.Name] = !isRepeated && argument.Value.Kind == ast.Variable && argument.Value.Raw == argument.Name
	}
	for name, passed := range isPassed {
		if passed {
			g.passed[name]++
		}
	}
}

// appendTopFields adds the fields that a selection has at its top level, through aliases and fragments.
// It takes each fragment out of unused as it goes, so that a cycle of fragments ends.
func appendTopFields(
	fields []*ast.Field, selections ast.SelectionSet, unused map[string]ast.SelectionSet,
) []*ast.Field {
	for _, selection := range selections {
		switch selection := selection.(type) {
		case *ast.Field:
			if selection.Name != "__typename" {
				fields = append(fields, selection)
			}
		case *ast.InlineFragment:
			fields = appendTopFields(fields, selection.SelectionSet, unused)
		case *ast.FragmentSpread:
			fragment := unused[selection.Name]
			delete(unused, selection.Name)
			fields = appendTopFields(fields, fragment, unused)
		}
	}
	return fields
}
