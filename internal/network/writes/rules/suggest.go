package rules

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"cubby/internal/core"
	"cubby/internal/network/writes/decode"
)

// These keep a suggested rule readable.
const (
	maxPinnedFields = 32
	maxPinnedBytes  = 256
	maxListedBytes  = 2048
)

var (
	// selectorName matches the folded name of a field that chooses what a site does with the rest of a request.
	selectorName = regexp.MustCompile(`^(\d+)?(action|do|call|op|operation|cmd|command|task|method|function|fn|event|` +
		`mode|type|verb|intent|route|module|controller|docid|queryid|documentid|extensionspersistedquerysha256hash)$`)
	// volatileName matches the folded name of a parameter that differs from one request to the next.
	volatileName = regexp.MustCompile(`^(|t|ts|time|timestamp|r|rand|random|cb|unlock|requestid|reqid|state|code)$`)
	// timestamp matches the seconds or milliseconds since 1970, with which pages defeat caches.
	timestamp = regexp.MustCompile(`^[12]\d{9}(\d{3})?$`)
	// scriptPath matches a path that is served by one script, which may do many things.
	scriptPath = regexp.MustCompile(`\.(php|cgi|pl|aspx?|jsp)(/|$)`)
	// pathEscaper escapes the characters of a path that a rule's URL would not take as they are.
	pathEscaper = strings.NewReplacer("*", "%2A")
)

// Suggest returns a rule that allows a request and others of its kind, such as a search for other words.
// It reports false if no rule could allow the request.
func Suggest(request *decode.Request) (core.WriteRule, bool) {
	// An application that makes a session or a job for each visit gives it a new UUID each time.
	address := suggestURL(request, withAnyUUID(request.Path), uuid.MatchString)
	return suggest(request, address, isSelector)
}

// Narrowest returns a rule that allows a request again, with the same values in its fields, secrets apart.
// It reports false if no rule could allow the request.
func Narrowest(request *decode.Request) (core.WriteRule, bool) {
	address := suggestURL(request, request.Path, func(string) bool { return false })
	return suggest(request, address, func(field decode.Field) bool { return !timestamp.MatchString(field.Value) })
}

func suggest(request *decode.Request, address string, pins func(decode.Field) bool) (core.WriteRule, bool) {
	suggestion := core.WriteRule{Method: request.Method, URL: address}
	if found := request.GraphQL; found.Exact {
		suggestion.GraphQL = slices.Compact(slices.Sorted(slices.Values(found.Mutations)))
		if len(found.Mutations) == 0 {
			suggestion.GraphQL = []string{queriesOnly}
		}
	}
	if !pinFields(&suggestion, request, pins) {
		return core.WriteRule{}, false
	}
	if isFormAtSharedURL(request) {
		listOtherFields(&suggestion, request)
	}
	parsed, err := parseRule(suggestion, core.AllowWrite)
	if err != nil || !parsed.covers(request) {
		return core.WriteRule{}, false
	}
	return suggestion, true
}

// pinFields names in a rule the values of the fields that pins picks. It reports false if the rule would allow far more
// than the request, because the field that says what the request does cannot be named.
func pinFields(suggestion *core.WriteRule, request *decode.Request, pins func(decode.Field) bool) bool {
	isGraphQL := request.GraphQL.Exact
	if request.GraphQL.MayMutate && !isGraphQL {
		return false
	}
	pinned := map[string]any{}
	for _, field := range request.Body.Fields {
		overrides := func(override decode.Override) bool { return override.Field == field.Name.Text }
		namesDocument := request.GraphQL.AtUsualURL && field.Name.Text == "id"
		isNeeded := isSelector(field) || namesDocument || slices.ContainsFunc(request.Overrides, overrides)
		isWanted := pins(field) && len(pinned) < maxPinnedFields && (!isGraphQL || isVariable(field.Name))
		if !isNeeded && !isWanted {
			continue
		}
		if len(pinned) < maxRuleNames && canPin(request, field) {
			pinned[field.Name.Text] = field.Value
		} else if isNeeded {
			return false
		}
	}
	if len(pinned) > 0 {
		suggestion.Fields = pinned
	}
	// A rule with only the URL of a GraphQL endpoint would allow every mutation.
	return isGraphQL || len(pinned) > 0 || !request.GraphQL.AtUsualURL || request.Upgrade
}

// isFormAtSharedURL reports whether a request is a form whose path does not say by itself what the site will do.
// JSON is left out, because its keys are often data.
func isFormAtSharedURL(request *decode.Request) bool {
	body := request.Body
	if body.Kind != decode.Decoded || body.JSON != nil {
		return false
	}
	return request.Query != "" || scriptPath.MatchString(request.Path) || slices.ContainsFunc(body.Fields, isSelector)
}

// listOtherFields makes a rule allow no fields but the request's. It leaves a very large form's fields free.
func listOtherFields(suggestion *core.WriteRule, request *decode.Request) {
	shapes := map[string]bool{}
	for _, field := range request.Body.Fields {
		if _, isPinned := suggestion.Fields[field.Name.Text]; !isPinned {
			shapes[nameShape(field.Name.Text)] = true
		}
	}
	names := slices.Sorted(maps.Keys(shapes))
	if len(names) > maxValues || len(strings.Join(names, "")) > maxListedBytes {
		return
	}
	// A rule's fields have the types that JSON is decoded into.
	listed := make([]any, len(names))
	for i, name := range names {
		listed[i] = name
	}
	if suggestion.Fields == nil {
		suggestion.Fields = map[string]any{}
	}
	suggestion.Fields[otherFieldsKey] = listed
}

func isSelector(field decode.Field) bool { return selectorName.MatchString(field.Name.Key) }

func isVariable(name decode.Name) bool { return strings.Contains(name.Text, "variables.") }

func canPin(request *decode.Request, field decode.Field) bool {
	if field.Name.Text == "" || len(field.Name.Text)+len(field.Value) > maxPinnedBytes || field.IsSecret() {
		return false
	}
	if field.Name.Text == otherFieldsKey {
		return false
	}
	// A rule is stored as JSON, which holds only valid text.
	if strings.ToValidUTF8(field.Name.Text+"="+field.Value, "") != field.Name.Text+"="+field.Value {
		return false
	}
	_, isOnly := request.Only(field.Name)
	return isOnly
}

// suggestURL has a star for each secret and timestamp in the query, and for each value that varies picks.
func suggestURL(request *decode.Request, path string, varies func(value string) bool) string {
	address := request.Origin() + pathEscaper.Replace(path)
	var params []string
	hasOthers := false
	for _, param := range request.Params.Fields {
		name := url.QueryEscape(param.Name.Text)
		switch {
		case timestamp.MatchString(param.Name.Text):
			hasOthers = true
		case param.IsSecret(), volatileName.MatchString(param.Name.Key), timestamp.MatchString(param.Value),
			varies(param.Value):
			params = append(params, name+"=*")
		default:
			params = append(params, name+"="+url.QueryEscape(param.Value))
		}
	}
	if hasOthers {
		params = append(params, "*")
	}
	if len(params) == 0 {
		return address
	}
	return address + "?" + strings.Join(params, "&")
}

// Doubts says what keeps every rule, or every rule with fields, from allowing a request. It never quotes the request.
func Doubts(request *decode.Request) (doubts []string) {
	if request.IsStream() {
		if request.Rerouted {
			return []string{"it does not prove that it is for the host that was dialled"}
		}
		return nil
	}
	add := func(applies bool, doubt string) {
		if applies {
			doubts = append(doubts, doubt)
		}
	}
	_, isPlainPath := decode.PlainPath(request.Path)
	add(request.Rerouted, "a header may make the site serve another URL")
	add(!isPlainPath, "its path can be read in more than one way")
	add(request.Params.Irregular, "its query can be read in more than one way")
	add(len(request.Overrides) > 0, "it asks the site to use another method")
	add(request.Body.Doubt != "", request.Body.Doubt)
	add(request.GraphQL.MayMutate && !request.GraphQL.Exact, "it may hold a GraphQL mutation, in an unusual form")
	add(hasRivalFields(request), "it has a field more than once, or under names that a site may take for the same")
	return doubts
}

// hasRivalFields reports whether two fields of the query and the body have the same folded name, and differ.
// The items of a list, whose names end in [], are no rivals.
func hasRivalFields(request *decode.Request) bool {
	values := map[string]string{}
	for _, field := range slices.Concat(request.Params.Fields, request.Body.Fields) {
		if strings.HasSuffix(field.Name.Text, "[]") {
			continue
		}
		if earlier, seen := values[field.Name.Key]; seen && earlier != field.Value {
			return true
		}
		values[field.Name.Key] = field.Value
	}
	return false
}
