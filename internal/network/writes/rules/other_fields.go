package rules

import (
	"fmt"
	"regexp"
	"slices"

	"cubby/internal/core"
	"cubby/internal/network/writes/decode"
)

// varyingPart matches what differs between two uses of one form: a row's number, or a token that is sent as a name.
var varyingPart = regexp.MustCompile(`[0-9a-f]{16,}|\d+`)

// nameShape returns the same text for items[1] and items[27].
func nameShape(name string) string { return varyingPart.ReplaceAllString(name, "0") }

// otherFields holds the shapes of the names under core.OtherFields. It is nil if a rule leaves other fields free.
// Without it, a site that serves reads and writes at one URL could be made to write by a field that is added to a read.
type otherFields map[string]bool

func parseOtherFields(given any) (otherFields, error) {
	list, isList := given.([]any)
	if !isList {
		list = []any{given}
	}
	others := otherFields{}
	for _, item := range list {
		name, isString := item.(string)
		if !isString || len(name) > maxValueBytes || len(list) > maxValues {
			return nil, fmt.Errorf("its field %q must list up to %d names of other fields", core.OtherFields, maxValues)
		}
		others[nameShape(name)] = true
	}
	return others, nil
}

// covers reports whether every field that a site could find in a body is listed, or is one of the named fields.
func (o otherFields) covers(body decode.Body, named []fieldPattern) bool {
	if o == nil {
		return true
	}
	isUnknown := func(field decode.Field) bool {
		isNamed := slices.ContainsFunc(named, func(pattern fieldPattern) bool { return pattern.name == field.Name })
		return !isNamed && !o[nameShape(field.Name.Text)]
	}
	hasOneReading := body.Kind == decode.NoBody || body.Kind == decode.Decoded
	return hasOneReading && !slices.ContainsFunc(body.Fields, isUnknown) && !slices.ContainsFunc(body.Others, isUnknown)
}
