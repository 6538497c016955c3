package specfile

import (
	"strings"

	"cubby/internal/sys/yamlfile"
)

// readWord returns a field's single value, without the space around it.
func readWord(f yamlfile.Field, example string) (string, error) {
	if f.Value.Kind() != yamlfile.Scalar {
		return "", f.Mismatch("a single value", f.Key+": "+example)
	}
	text := strings.TrimSpace(f.Value.Text())
	if text == "" {
		return "", yamlfile.ErrorAt(f.Line,
			"%s: the value is empty; remove the key, or write it like %[1]s: %s", f.Key, example)
	}
	return text, nil
}

// readWords returns a list of names, or names that are separated by spaces or commas. The result is never nil.
func readWords(f yamlfile.Field, example string) ([]string, error) {
	words := []string{}
	for _, item := range f.Value.Items() {
		if item.Kind() == yamlfile.List || item.Kind() == yamlfile.Map {
			nested := yamlfile.Field{Key: f.Key, Line: item.Line(), Value: item}
			return nil, nested.Mismatch("a list of names", example)
		}
		for _, word := range strings.Fields(strings.ReplaceAll(item.Text(), ",", " ")) {
			if strings.HasPrefix(word, "-") {
				return nil, yamlfile.ErrorAt(item.Line(),
					"%s: %q is not a name; in a list, line up the dashes and put a space after each", f.Key, word)
			}
			words = append(words, word)
		}
	}
	return words, nil
}
