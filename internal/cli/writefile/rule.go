package writefile

import (
	"math"
	"strconv"
	"strings"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/sys/yamlfile"
)

// maxUses is the API's limit on a rule's max.
const maxUses = 1_000_000

var ruleKeys = []string{"method", "url", "fields", "graphql", "max"}

// readRules returns a list that is not nil, since an empty allow list differs from none.
func readRules(list yamlfile.Field) ([]client.WriteRule, error) {
	rules := []client.WriteRule{}
	for _, item := range list.Value.Items() {
		rule, err := readRule(yamlfile.Field{Key: list.Key, Line: item.Line(), Value: item})
		if err != nil {
			return nil, err
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// readRule reads a map, or one line as on the command line.
func readRule(item yamlfile.Field) (rule client.WriteRule, err error) {
	if item.Value.Kind() == yamlfile.Scalar {
		parsed, err := core.ParseWriteRule(item.Value.Text())
		if err != nil {
			return rule, yamlfile.ErrorAt(item.Line, "%s: %v", item.Key, err)
		}
		return client.WriteRule(parsed), nil
	}
	if len(item.Value.Fields()) == 0 {
		return rule, yamlfile.ErrorAt(item.Line,
			`%s: expected a rule, such as "- POST https://shop.example/cart"; for no rules, write %[1]s: []`, item.Key)
	}
	for _, field := range item.Value.Fields() {
		if err := readRuleKey(field, &rule); err != nil {
			return rule, err
		}
	}
	return rule, nil
}

func readRuleKey(field yamlfile.Field, into *client.WriteRule) (err error) {
	switch field.Key {
	case "method":
		into.Method, err = readText(field, "POST")
	case "url":
		into.URL, err = readText(field, "https://shop.example/cart")
	case "fields":
		into.Fields, err = readFields(field)
	case "graphql":
		into.GraphQL, err = readEach(field, func(name yamlfile.Field) (string, error) { return readText(name, "addToCart") })
	case "max":
		into.Max, err = readCount(field, maxUses)
	default:
		err = unknownKey(field, ruleKeys)
	}
	return err
}

// readEach reads a list that is not empty, or a single value as a list of one.
func readEach[T any](list yamlfile.Field, read func(yamlfile.Field) (T, error)) ([]T, error) {
	var values []T
	for _, item := range list.Value.Items() {
		value, err := read(yamlfile.Field{Key: list.Key, Line: item.Line(), Value: item})
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	if len(values) == 0 {
		return nil, yamlfile.ErrorAt(list.Line, "%s: the list is empty; give it a value, or remove the key", list.Key)
	}
	return values, nil
}

func readFields(fields yamlfile.Field) (map[string]any, error) {
	if fields.Value.Kind() != yamlfile.Map {
		return nil, fields.Mismatch("a map of fields", "fields: {qty: 1}")
	}
	wanted := map[string]any{}
	for _, field := range fields.Value.Fields() {
		values, err := readEach(field, readFieldValue)
		if err != nil {
			return nil, err
		}
		wanted[field.Key] = values[0]
		if field.Value.Kind() == yamlfile.List {
			wanted[field.Key] = values
		}
	}
	return wanted, nil
}

// readFieldValue keeps a value's JSON type, which decides what it matches.
func readFieldValue(field yamlfile.Field) (any, error) {
	text := field.Value.Text()
	switch {
	case field.Value.IsString():
		return text, nil
	case text == "":
		return nil, field.Mismatch("a value", `qty: 1, note: "" or, for a field inside another, order.qty: 1`)
	case field.Value.Kind() == yamlfile.Null:
		return nil, nil
	case text == "true" || text == "false":
		return text == "true", nil
	case strings.EqualFold(text, "true") || strings.EqualFold(text, "false"):
		return nil, yamlfile.ErrorAt(field.Line,
			"%s: %s could be a boolean or text; write it in lower case, or in quotes", field.Key, text)
	}
	// A number that would not reach the server as it was typed, such as 007, 1.10 or a long id, stays text.
	number, err := strconv.ParseFloat(text, 64)
	isExact := err == nil && strconv.FormatFloat(number, 'f', -1, 64) == text
	if isExact && !math.IsNaN(number) && !math.IsInf(number, 0) {
		return number, nil
	}
	return text, nil
}
