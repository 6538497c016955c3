package specfile

import "strings"

// kind is the shape of a value, worded for error messages.
type kind string

const (
	kindNull kind = "empty"
	kindText kind = "a single value"
	kindList kind = "a list"
	kindMap  kind = "a map"
)

// value is a YAML node with its aliases resolved. Numbers and booleans are text, as typed.
type value struct {
	kind   kind
	line   int
	text   string
	items  []*value
	fields []field
}

// field is one key of a map.
type field struct {
	key   string
	line  int
	value *value
}

// asItems lets one value stand for a list of one.
func (v *value) asItems() []*value {
	if v.kind == kindList {
		return v.items
	}
	return []*value{v}
}

// mismatch reports that the field has the wrong shape.
func (f field) mismatch(want, example string) error {
	return problemAt(f.line, "%s: expected %s, but this is %s; write it like %s", f.key, want, f.value.kind, example)
}

// word returns the field's single value, without the space around it.
func (f field) word(example string) (string, error) {
	if f.value.kind != kindText {
		return "", f.mismatch("a single value", f.key+": "+example)
	}
	text := strings.TrimSpace(f.value.text)
	if text == "" {
		return "", problemAt(f.line, "%s: the value is empty; remove the key, or write it like %s: %s", f.key, f.key, example)
	}
	return text, nil
}

// words reads a list of names, or names separated by spaces or commas. The result is never nil.
func (f field) words(example string) ([]string, error) {
	words := []string{}
	for _, item := range f.value.asItems() {
		if item.kind == kindList || item.kind == kindMap {
			return nil, field{f.key, item.line, item}.mismatch("a list of names", example)
		}
		for _, word := range strings.Fields(strings.ReplaceAll(item.text, ",", " ")) {
			if strings.HasPrefix(word, "-") {
				return nil, problemAt(item.line, `%s: %q is not a name; in a list, line up the dashes and put a space after each`, f.key, word)
			}
			words = append(words, word)
		}
	}
	return words, nil
}
