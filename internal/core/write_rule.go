package core

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// WriteRule names some requests. docs/guides/writes.md says how each part is matched.
type WriteRule struct {
	Method string `json:"method,omitempty"`
	URL    string `json:"url,omitempty"`
	// Fields has, for each name, a JSON scalar or a list of them.
	Fields  map[string]any `json:"fields,omitempty"`
	GraphQL []string       `json:"graphql,omitempty"`
	Max     int            `json:"max,omitempty"`
}

// OtherFields is the key, among a rule's fields, that lists the only other names that a request's body may have.
const OtherFields = "*"

const (
	graphQLPrefix = "graphql:"
	maxPrefix     = "max:"
	othersPrefix  = "others:"
)

// String returns the rule on one line, as ParseWriteRule reads it: POST https://shop.example/cart qty=1 max:2.
// A rule that has fields of other types than string is written as JSON.
func (r WriteRule) String() string {
	var words []string
	if r.Method != "" {
		words = append(words, r.Method)
	}
	if r.URL != "" {
		words = append(words, r.URL)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Fields)) {
		word, fits := fieldWord(name, r.Fields[name])
		if !fits {
			text, _ := json.Marshal(r) // the values came from JSON
			return string(text)
		}
		words = append(words, word)
	}
	if len(r.GraphQL) > 0 {
		words = append(words, graphQLPrefix+strings.Join(r.GraphQL, ","))
	}
	if r.Max > 0 {
		words = append(words, maxPrefix+strconv.Itoa(r.Max))
	}
	return strings.Join(words, " ")
}

// fieldWord returns one of a rule's fields as a word of its text, if that can be done without JSON.
func fieldWord(name string, value any) (word string, fits bool) {
	if text, isString := value.(string); isString {
		return url.QueryEscape(name) + "=" + url.PathEscape(text), true
	}
	list, isList := value.([]any)
	names := make([]string, len(list))
	for i, item := range list {
		other, _ := item.(string)
		if other == "" {
			return "", false
		}
		names[i] = url.PathEscape(other)
	}
	return othersPrefix + strings.Join(names, ","), isList && name == OtherFields
}

// Label names the rule by its method and its URL. It leaves out the values of its fields, which may be private.
func (r WriteRule) Label() string {
	return strings.TrimSpace(WriteRule{Method: r.Method, URL: r.URL, GraphQL: r.GraphQL}.String())
}

// Quoted returns the rule as one word of a shell's command.
func (r WriteRule) Quoted() string { return "'" + strings.ReplaceAll(r.String(), "'", `'\''`) + "'" }

// ParseWriteRule reads a rule as a person types it: a method, a URL, and then any of NAME=VALUE, others:NAMES,
// graphql:NAMES and max:COUNT. Any part may be left out. A rule in JSON works too.
// The method and the URL are not checked here.
func ParseWriteRule(text string) (WriteRule, error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "{") {
		return parseJSONRule(text)
	}
	var rule WriteRule
	words := strings.Fields(text)
	if len(words) == 0 {
		return rule, badRuleText(text, "it is empty")
	}
	startsWithAnyMethod := words[0] == "*" && len(words) > 1 && !isRuleOption(words[1])
	if startsWithAnyMethod || !strings.ContainsAny(words[0], "./:*=") {
		rule.Method, words = words[0], words[1:]
	}
	if len(words) > 0 && !isRuleOption(words[0]) {
		rule.URL, words = words[0], words[1:]
	}
	for _, word := range words {
		if problem := rule.addOption(word); problem != "" {
			return WriteRule{}, badRuleText(text, problem)
		}
	}
	return rule, nil
}

func isRuleOption(word string) bool {
	name, _, isField := strings.Cut(word, "=")
	isField = isField && !strings.ContainsAny(name, "/?")
	startsWord := func(prefix string) bool { return strings.HasPrefix(word, prefix) }
	return isField || slices.ContainsFunc([]string{graphQLPrefix, maxPrefix, othersPrefix}, startsWord)
}

// addOption adds one of the words that follow the URL, or says what is wrong with it.
func (r *WriteRule) addOption(word string) (problem string) {
	if names, found := strings.CutPrefix(word, graphQLPrefix); found {
		r.GraphQL = append(r.GraphQL, strings.Split(names, ",")...)
		return ""
	}
	if count, found := strings.CutPrefix(word, maxPrefix); found {
		number, err := strconv.Atoi(count)
		if err != nil || number < 1 || r.Max != 0 {
			return "max: takes one number, from 1"
		}
		r.Max = number
		return ""
	}
	if names, found := strings.CutPrefix(word, othersPrefix); found {
		list := []any{}
		for escaped := range strings.FieldsFuncSeq(names, func(c rune) bool { return c == ',' }) {
			name, err := url.PathUnescape(escaped)
			if err != nil {
				return badEscape
			}
			list = append(list, name)
		}
		return r.addField(OtherFields, list)
	}
	escapedName, escapedValue, found := strings.Cut(word, "=")
	if !found {
		return "each word after the URL must be NAME=VALUE, others:NAMES, graphql:NAMES or max:COUNT; " +
			"write a space as %20"
	}
	name, nameErr := url.QueryUnescape(escapedName)
	value, valueErr := url.PathUnescape(escapedValue)
	if nameErr != nil || valueErr != nil {
		return badEscape
	}
	return r.addField(name, value)
}

const badEscape = "a % in a field starts no escape; write it as %25"

func (r *WriteRule) addField(name string, value any) (problem string) {
	if _, repeated := r.Fields[name]; repeated {
		return "it names a field twice"
	}
	if r.Fields == nil {
		r.Fields = map[string]any{}
	}
	r.Fields[name] = value
	return ""
}

func parseJSONRule(text string) (WriteRule, error) {
	// A pointer tells a max of 0, which must not pass for no limit, from one that was left out.
	var given struct {
		WriteRule
		Max *int `json:"max"`
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&given); err != nil {
		return WriteRule{}, badRuleText(text, err.Error())
	}
	if decoder.InputOffset() < int64(len(text)) {
		return WriteRule{}, badRuleText(text, "text follows its JSON")
	}
	if given.Max != nil {
		if *given.Max < 1 {
			return WriteRule{}, badRuleText(text, "max must be at least 1")
		}
		given.WriteRule.Max = *given.Max
	}
	return given.WriteRule, nil
}

func badRuleText(text, problem string) error {
	return Errorf(CodeInvalid,
		"write rule %.200q: %s; write one such as 'POST https://shop.example/cart qty=1 max:2'", text, problem)
}
