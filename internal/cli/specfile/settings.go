package specfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// LoadSettings reads a flat map of settings, and hands each value, as typed, to
// set. A list hands over each item, and an empty one "". Keys may have underscores for dashes.
func LoadSettings(path string, names []string, set func(name, value string) error) error {
	data, err := readBounded(path)
	if err != nil {
		return fmt.Errorf("read the config file: %w", err)
	}
	root, err := parse(data)
	if errors.Is(err, errEmpty) {
		return nil
	}
	if err == nil {
		err = readSettings(root, names, set)
	}
	if err != nil {
		return inFile(path, err)
	}
	return nil
}

func readSettings(root *value, names []string, set func(name, value string) error) error {
	if root.kind != kindMap {
		return problemAt(root.line, `settings are a map of keys, but this is %s; write lines like "driver: auto", with a space after the colon`, root.kind)
	}
	lines := map[string]int{}
	for _, current := range root.fields {
		name := strings.ReplaceAll(current.key, "_", "-")
		if !slices.Contains(names, name) {
			return problemAt(current.line, "unknown key %q; %s", current.key, suggest(name, names))
		}
		if earlier, repeated := lines[name]; repeated {
			return problemAt(current.line, "%s: line %d sets it already", current.key, earlier)
		}
		lines[name] = current.line
		items := current.value.asItems()
		if len(items) == 0 {
			items = []*value{{kind: kindText, line: current.line}}
		}
		for _, item := range items {
			if item.kind == kindNull {
				continue
			}
			if item.kind != kindText {
				return field{current.key, item.line, item}.mismatch("a single value, or a list of them", current.key+": VALUE")
			}
			if err := set(name, strings.TrimSpace(item.text)); err != nil {
				return problemAt(item.line, "%s: %v", current.key, err)
			}
		}
	}
	return nil
}
