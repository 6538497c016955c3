package yamlfile

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v4"
)

const (
	nullTag   = "!!null"
	mergeTag  = "!!merge"
	stringTag = "!!str"
)

// Kind is the shape of a value, worded for error messages.
type Kind string

// The kinds of value. Numbers and booleans are scalars, like any other text.
const (
	Null   Kind = "empty"
	Scalar Kind = "a single value"
	List   Kind = "a list"
	Map    Kind = "a map"
)

// Value is a view of a YAML node that follows aliases.
type Value struct{ node *yaml.Node }

func valueOf(node *yaml.Node) Value { return Value{cmp.Or(node.Alias, node)} }

// Line returns the line on which the value starts.
func (v Value) Line() int { return v.node.Line }

// Text returns a scalar or a null as it was typed. It is empty for a list or a map.
func (v Value) Text() string { return v.node.Value }

// IsString reports whether YAML reads the value as text, and not as a number, a boolean or a null.
func (v Value) IsString() bool { return v.node.Tag == stringTag }

// Kind returns the value's shape.
func (v Value) Kind() Kind {
	switch {
	case v.node.Kind == yaml.SequenceNode:
		return List
	case v.node.Kind == yaml.MappingNode:
		return Map
	case v.node.Tag == nullTag:
		return Null
	}
	return Scalar
}

// Items returns a list's items. Any other value counts as a list of one item.
func (v Value) Items() []Value {
	if v.Kind() != List {
		return []Value{v}
	}
	var items []Value
	for _, node := range v.node.Content {
		items = append(items, valueOf(node))
	}
	return items
}

// Fields returns a map's own fields in order, followed by the fields that it inherits through "<<".
func (v Value) Fields() []Field {
	if v.Kind() != Map {
		return nil
	}
	var fields, inherited []Field
	for pair := range slices.Chunk(v.node.Content, 2) {
		key, value := valueOf(pair[0]), valueOf(pair[1])
		if key.node.Tag != mergeTag {
			fields = append(fields, Field{Key: key.Text(), Line: key.Line(), Value: value})
			continue
		}
		for _, source := range value.Items() {
			inherited = append(inherited, source.Fields()...)
		}
	}
	for _, field := range inherited {
		if !slices.ContainsFunc(fields, func(other Field) bool { return other.Key == field.Key }) {
			fields = append(fields, field)
		}
	}
	return fields
}

// Field is one key of a map, with its value.
type Field struct {
	Key   string
	Line  int
	Value Value
}

// Mismatch returns the error for a field whose value has the wrong shape.
func (f Field) Mismatch(want, example string) error {
	return ErrorAt(f.Line, "%s: expected %s, but this is %s; write it like %s", f.Key, want, f.Value.Kind(), example)
}
