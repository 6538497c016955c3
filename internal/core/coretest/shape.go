package coretest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// Shape describes the JSON form of T, with one sorted line for each value: its path, its kind and its tag's options.
// The test fails for each field that has no JSON tag, since a rename of that field would change the form.
func Shape[T any](t *testing.T, name string) string {
	t.Helper()
	lines := shapeLines(t, reflect.TypeFor[T](), name, "")
	slices.Sort(lines)
	return strings.Join(lines, "\n") + "\n"
}

func shapeLines(t *testing.T, of reflect.Type, path, options string) []string {
	line := func(kind any) []string { return []string{strings.TrimSpace(fmt.Sprint(path, " ", kind, " ", options))} }
	switch kind := of.Kind(); {
	case kind == reflect.Pointer:
		return append(line("nullable"), shapeLines(t, of.Elem(), path, "")...)
	case of.Implements(reflect.TypeFor[json.Marshaler]()):
		return line(of.Name())
	case kind == reflect.Slice, kind == reflect.Map:
		return append(line(kind), shapeLines(t, of.Elem(), path+"[]", "")...)
	case kind == reflect.Struct:
		return append(line("object"), fieldLines(t, of, path)...)
	default:
		return line(kind)
	}
}

func fieldLines(t *testing.T, of reflect.Type, path string) (lines []string) {
	for field := range of.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "":
			lines = append(lines, fieldLines(t, field.Type, path)...)
		case field.IsExported() && name != "-":
			if name == "" {
				t.Errorf("%s.%s has no JSON tag", of.Name(), field.Name)
			}
			lines = append(lines, shapeLines(t, field.Type, path+"."+cmp.Or(name, field.Name), options)...)
		}
	}
	return lines
}
