package rules

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"cubby/internal/core"
	"cubby/internal/network/writes/decode"
)

// These keep a suggested rule readable, and bound the work of making one.
const (
	maxSuggestedParams = 64
	maxListedBytes     = 2048
)

var (
	// kindName matches the folded name of a top-level field that often chooses an action, and is often just data.
	kindName = regexp.MustCompile(`^(event|mode|type)$`)
	// volatileName matches the folded name of a parameter that often differs from one request to the next.
	volatileName = regexp.MustCompile(`^(|t|ts|time|timestamp|r|rand|random|cb|unlock|requestid|reqid|state|code)$`)
	// randomValue matches a value that is no word. Some sites have their route in r or t.
	randomValue = regexp.MustCompile(`^[\w.=-]*\d[\w.=-]*$`)
	// searchName matches the folded name of a parameter that has the words to search for.
	searchName = regexp.MustCompile(`^(q|s|query|search|searchterm|term|keywords?)$`)
	// scriptPath matches a path that is served by one script, which may do many things.
	scriptPath = regexp.MustCompile(`\.(php|cgi|pl|aspx?|jsp)(/|$)`)
)

// Suggest returns a rule that allows a request and others of its kind, such as a search for other words.
// It reports false if no rule could allow the request without allowing far more.
func Suggest(request *decode.Request) (core.WriteRule, bool) {
	suggestion := ruleFor(request, withAnyUUID(request.Path), variesByVisit)
	chooses := func(field decode.Field) bool { return choosesAction(request, field) }
	// A rule cannot name the fields of such a body, so it would allow every action.
	hasHiddenChoice := request.Body.Kind == decode.Opaque && slices.ContainsFunc(request.Body.Others, isTopSelector)
	if hasHiddenChoice || !pinFields(&suggestion, request, chooses) {
		return core.WriteRule{}, false
	}
	// A rule with only the URL of a GraphQL endpoint would allow every mutation.
	found := request.GraphQL
	if !found.Exact && (found.MayMutate || (found.AtUsualURL && suggestion.Fields == nil && !request.Upgrade)) {
		return core.WriteRule{}, false
	}
	if isFormAtSharedURL(request) {
		listOtherFields(&suggestion, request) // a very large form's fields stay free
	}
	return ifItCovers(suggestion, request)
}

// Narrowest returns a rule that allows a request again, and no other. Only its secrets, its files and the time may
// differ. It reports false if no rule could do that.
func Narrowest(request *decode.Request) (core.WriteRule, bool) {
	suggestion := ruleFor(request, request.Path, func(decode.Field) bool { return false })
	isFixed := func(field decode.Field) bool {
		return field.Kind != decode.File && !field.IsSecret() && !isCurrentTime(field.Value)
	}
	if request.Body.Kind == decode.Opaque {
		return core.WriteRule{}, false
	}
	if !pinFields(&suggestion, request, isFixed) || (!request.IsStream() && !listOtherFields(&suggestion, request)) {
		return core.WriteRule{}, false
	}
	return ifItCovers(suggestion, request)
}

// variesByVisit reports whether another run of a task would have another value for a parameter: the UUID of a session
// or a job, the words of a search, or the page that it came from.
func variesByVisit(param decode.Field) bool {
	// Some sites have their route in q or s.
	isSearch := searchName.MatchString(param.Name.Key) && !strings.Contains(param.Value, "/")
	return isSearch || uuid.MatchString(param.Value) || strings.HasSuffix(param.Name.Key, "referer")
}

// ruleFor returns a rule with a request's method, URL and mutations. Varies picks the parameters that get a star.
func ruleFor(request *decode.Request, path string, varies func(decode.Field) bool) core.WriteRule {
	suggestion := core.WriteRule{Method: request.Method, URL: request.Origin() + strings.ReplaceAll(path, "*", "%2A")}
	if query := suggestQuery(request, varies); query != "" {
		suggestion.URL += "?" + query
	}
	if found := request.GraphQL; found.Exact {
		suggestion.GraphQL = slices.Compact(slices.Sorted(slices.Values(found.Mutations)))
		if len(found.Mutations) == 0 {
			suggestion.GraphQL = []string{queriesOnly}
		}
	}
	return suggestion
}

func ifItCovers(suggestion core.WriteRule, request *decode.Request) (core.WriteRule, bool) {
	if len(request.Params.Fields) > maxSuggestedParams {
		return core.WriteRule{}, false
	}
	parsed, err := parseRule(suggestion, core.AllowWrite)
	if err != nil || !parsed.covers(request) {
		return core.WriteRule{}, false
	}
	return suggestion, true
}

// pinFields names in a rule the values of the fields that pins picks. It reports false if it cannot name them all.
func pinFields(suggestion *core.WriteRule, request *decode.Request, pins func(decode.Field) bool) bool {
	for _, field := range request.Body.Fields {
		if !pins(field) {
			continue
		}
		_, isRepeated := suggestion.Fields[field.Name.Text]
		if isRepeated || len(suggestion.Fields) == maxRuleNames || !fitsInRule(field) {
			return false
		}
		setField(suggestion, field.Name.Text, field.Value)
	}
	return true
}

// fitsInRule reports whether a rule can have a field's value. It is stored as JSON, and not always encrypted.
func fitsInRule(field decode.Field) bool {
	if len(field.Name.Text)+len(field.Value) > maxValueBytes || field.Name.Text == core.OtherFields {
		return false
	}
	return utf8.ValidString(field.Name.Text) && utf8.ValidString(field.Value) && field.Shown() == field.Value
}

func setField(suggestion *core.WriteRule, name string, value any) {
	if suggestion.Fields == nil {
		suggestion.Fields = map[string]any{}
	}
	suggestion.Fields[name] = value
}

// choosesAction reports whether a field of a request's body says what the site is to do.
func choosesAction(request *decode.Request, field decode.Field) bool {
	if request.GraphQL.Exact {
		return false // the mutations say it
	}
	overrides := func(override decode.Override) bool { return override.Field == field.Name.Text }
	namesDocument := request.GraphQL.AtUsualURL && strings.TrimLeft(field.Name.Key, "0123456789") == "id"
	return isSelector(field) || namesDocument || slices.ContainsFunc(request.Overrides, overrides)
}

// isSelector matches action and do[preview], and also 0.method and params.method, as remote procedure calls have it.
func isSelector(field decode.Field) bool {
	parts := partStart.Split(field.Name.Text, 4)
	if index.MatchString(parts[0]) && len(parts) > 1 {
		parts = parts[1:]
	}
	first, last := decode.NameOf(parts[0]).Key, field.Name.Last()
	switch {
	case len(parts) == 1:
		return selectorName.MatchString(first) || kindName.MatchString(first)
	case len(parts) == 2 && strings.HasSuffix(parts[1], "]"):
		return selectorName.MatchString(first)
	}
	return (first == "params" && len(parts) == 2 && selectorName.MatchString(last)) || last == "sha256hash"
}

func isTopSelector(field decode.Field) bool {
	return isSelector(field) && !kindName.MatchString(field.Name.Last())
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

// listOtherFields makes a rule allow no fields but the request's. It reports false if they are too many to list.
func listOtherFields(suggestion *core.WriteRule, request *decode.Request) bool {
	shapes := map[string]bool{}
	for _, field := range request.Body.Fields {
		if _, isPinned := suggestion.Fields[field.Name.Text]; !isPinned {
			shapes[nameShape(field.Name.Text)] = true
		}
	}
	names := slices.Sorted(maps.Keys(shapes))
	joined := strings.Join(names, " ")
	if len(names) > maxValues || len(joined) > maxListedBytes || !utf8.ValidString(joined) {
		return false
	}
	// A rule's fields have the types that JSON is decoded into.
	listed := make([]any, len(names))
	for i, name := range names {
		listed[i] = name
	}
	setField(suggestion, core.OtherFields, listed)
	return true
}

// suggestQuery has a star for each secret and timestamp, and for each parameter that varies picks.
func suggestQuery(request *decode.Request, varies func(decode.Field) bool) string {
	var params []string
	hasOthers := false
	for _, param := range request.Params.Fields {
		name := url.QueryEscape(param.Name.Text)
		isVolatile := volatileName.MatchString(param.Name.Key) && randomValue.MatchString(param.Value)
		switch {
		case isCurrentTime(param.Name.Text):
			hasOthers = true
		case param.ShownInURL() != param.Value, isVolatile, isCurrentTime(param.Value), varies(param):
			params = append(params, name+"=*")
		default:
			params = append(params, name+"="+url.QueryEscape(param.Value))
		}
	}
	if hasOthers {
		params = append(params, "*")
	}
	return strings.Join(params, "&")
}

// isCurrentTime reports whether a text is the time in seconds or milliseconds since 1970, with which pages defeat
// caches. Any other number of that length may be an account's.
func isCurrentTime(text string) bool {
	if len(text) != 10 && len(text) != 13 {
		return false
	}
	number, err := strconv.ParseInt(text, 10, 64)
	isNear := func(at time.Time) bool { return time.Since(at).Abs() < time.Hour }
	return err == nil && (isNear(time.Unix(number, 0)) || isNear(time.UnixMilli(number)))
}
