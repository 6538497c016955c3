package yamlfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// LoadSettings reads a flat map whose keys are among names, and calls set with each value as it was typed.
// It calls set once for each item of a list, and with "" for an empty list. A key may have underscores for dashes.
func LoadSettings(path string, names []string, set func(name, value string) error) error {
	data, err := ReadFile(path)
	if err != nil {
		return fmt.Errorf("read the config file: %w", err)
	}
	root, err := Parse(data)
	if errors.Is(err, ErrEmpty) {
		return nil
	}
	if err != nil {
		return InFile(path, err)
	}
	if err := applySettings(root, names, set); err != nil {
		return InFile(path, err)
	}
	return nil
}

func applySettings(root Value, names []string, set func(name, value string) error) error {
	if root.Kind() != Map {
		return ErrorAt(root.Line(), `settings are a map of keys, but this is %s; `+
			`write lines like "driver: auto", with a space after the colon`, root.Kind())
	}
	lineOfName := map[string]int{}
	for _, field := range root.Fields() {
		name := strings.ReplaceAll(field.Key, "_", "-")
		if !slices.Contains(names, name) {
			return ErrorAt(field.Line, "unknown key %q; %s", field.Key, Suggest(name, names))
		}
		if earlier, repeated := lineOfName[name]; repeated {
			return ErrorAt(field.Line, "%s: line %d sets it already", field.Key, earlier)
		}
		lineOfName[name] = field.Line
		if err := applySetting(field, func(value string) error { return set(name, value) }); err != nil {
			return err
		}
	}
	return nil
}

func applySetting(field Field, set func(value string) error) error {
	setAt := func(line int, value string) error {
		if err := set(value); err != nil {
			return ErrorAt(line, "%s: %v", field.Key, err)
		}
		return nil
	}
	items := field.Value.Items()
	if len(items) == 0 {
		return setAt(field.Line, "")
	}
	for _, item := range items {
		if item.Kind() == Null {
			continue
		}
		if item.Kind() != Scalar {
			nested := Field{Key: field.Key, Line: item.Line(), Value: item}
			return nested.Mismatch("a single value, or a list of them", field.Key+": VALUE")
		}
		if err := setAt(item.Line(), strings.TrimSpace(item.Text())); err != nil {
			return err
		}
	}
	return nil
}
