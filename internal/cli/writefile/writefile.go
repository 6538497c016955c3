// Package writefile reads write rules from a YAML or JSON file.
//
// It is strict, because a key or a value that was skipped could allow more than its author meant.
package writefile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/sys/yamlfile"
)

// wrapperKey is the field that holds the rules in the API's requests.
const wrapperKey = "writes"

var (
	writesKeys = []string{"default", "allow", "ask", "deny", "ask_seconds"}
	defaults   = []string{client.AllowWrites, client.AskWrites, client.DenyWrites}

	errNoRules = errors.New(`the file has no rules; start with a line such as "default: deny"`)
)

// Load reads the rules in the file at path. The server checks their methods and URLs.
func Load(path string) (client.Writes, error) {
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return client.Writes{}, fmt.Errorf("read the write rules: %w", err)
	}
	writes, err := parse(data)
	if err != nil {
		return client.Writes{}, yamlfile.InFile(path, err)
	}
	return writes, nil
}

func parse(data []byte) (writes client.Writes, err error) {
	root, err := yamlfile.Parse(data)
	if errors.Is(err, yamlfile.ErrEmpty) {
		return writes, errNoRules
	}
	if err != nil {
		return writes, err
	}
	if fields := root.Fields(); len(fields) == 1 && fields[0].Key == wrapperKey {
		root = fields[0].Value
	}
	if root.Kind() != yamlfile.Map {
		return writes, yamlfile.ErrorAt(root.Line(), `write rules are a map of keys, but this is %s; `+
			`write lines like "default: deny", and put a list of rules under "allow:", "ask:" or "deny:"`, root.Kind())
	}
	for _, field := range root.Fields() {
		if err := readKey(field, &writes); err != nil {
			return writes, err
		}
	}
	if writes.Default == "" && writes.Allow == nil && len(writes.Ask)+len(writes.Deny) == 0 {
		return writes, errNoRules
	}
	return writes, nil
}

func readKey(field yamlfile.Field, into *client.Writes) (err error) {
	switch field.Key {
	case "default":
		into.Default, err = readDefault(field)
	case "allow":
		into.Allow, err = readRules(field)
	case "ask":
		into.Ask, err = readRules(field)
	case "deny":
		into.Deny, err = readRules(field)
	case "ask_seconds":
		into.AskSeconds, err = readCount(field, int(core.MaxAskTime.Seconds()))
	case wrapperKey:
		err = yamlfile.ErrorAt(field.Line,
			"%q must be the file's only key; indent the rules under it, and remove anything else", wrapperKey)
	default:
		err = unknownKey(field, writesKeys)
	}
	return err
}

func unknownKey(field yamlfile.Field, known []string) error {
	return yamlfile.ErrorAt(field.Line, "unknown key %q; %s", field.Key, yamlfile.Suggest(field.Key, known))
}

func readDefault(field yamlfile.Field) (string, error) {
	typed, err := readText(field, client.DenyWrites)
	if err != nil {
		return "", err
	}
	verdict := strings.ToLower(typed)
	if !slices.Contains(defaults, verdict) {
		return "", yamlfile.ErrorAt(field.Line, "default: %q is not allow, ask or deny", typed)
	}
	return verdict, nil
}

// readText returns a single value that is not empty.
func readText(field yamlfile.Field, example string) (string, error) {
	text := strings.TrimSpace(field.Value.Text())
	if field.Value.Kind() != yamlfile.Scalar {
		return "", field.Mismatch("a single value", field.Key+": "+example)
	}
	if text == "" {
		return "", yamlfile.ErrorAt(field.Line, "%s: the value is empty; write it like %[1]s: %s", field.Key, example)
	}
	return text, nil
}

// readCount refuses zero, which the API would take to mean no limit, or its default.
func readCount(field yamlfile.Field, most int) (int, error) {
	text, err := readText(field, "3")
	if err != nil {
		return 0, err
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 || count > most {
		return 0, yamlfile.ErrorAt(field.Line, "%s: %q is not a whole number from 1 to %d", field.Key, text, most)
	}
	return count, nil
}
