package rules

import (
	"slices"
	"strings"

	"cubby/internal/network/writes/decode"
)

// Doubts says what keeps every rule, or every rule with fields, from allowing a request, and what makes a seeming
// read a write. It never quotes the request.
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
	add(len(request.Overrides) > 0, OverrideNote(request))
	add(decode.IsReadMethod(request.Method) && request.HasFormToken(), "it has a form's token, as a link that acts does")
	add(request.Body.Doubt != "", request.Body.Doubt)
	add(request.GraphQL.MayMutate && !request.GraphQL.Exact, "it may hold a GraphQL mutation, in an unusual form")
	values, hasRepeats := valuesByKey(slices.Concat(request.Params.Fields, request.Body.Fields))
	isRival := func(other decode.Field) bool {
		value, isSent := values[other.Name.Key]
		return isSent && value != other.Value
	}
	add(hasRepeats, "it has a field more than once, or under names that a site may take for the same")
	add(slices.ContainsFunc(request.Cookies(), isRival), "a cookie has the name of one of its fields, and another value")
	add(slices.ContainsFunc(request.Body.Others, isRival), "its body has another value for a field, if read as a form")
	return doubts
}

// OverrideNote says which other methods a request asks for. It names only known methods, so it never quotes a secret.
func OverrideNote(request *decode.Request) string {
	var methods []string
	for _, override := range request.Overrides {
		if !slices.Contains(decode.Methods, override.Method) {
			return "it asks the site to use another method"
		}
		methods = append(methods, override.Method)
	}
	return "it asks the site to use the method " + strings.Join(slices.Compact(methods), " or ")
}

// valuesByKey returns fields' values by their folded names, and whether two of one name differ.
// The items of a list, whose names end in [], are left out.
func valuesByKey(fields []decode.Field) (values map[string]string, hasRepeats bool) {
	values = map[string]string{}
	for _, field := range fields {
		if strings.HasSuffix(field.Name.Text, "[]") {
			continue
		}
		earlier, isSeen := values[field.Name.Key]
		hasRepeats = hasRepeats || (isSeen && earlier != field.Value)
		values[field.Name.Key] = field.Value
	}
	return values, hasRepeats
}
