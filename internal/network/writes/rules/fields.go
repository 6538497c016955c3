package rules

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"cubby/internal/network/writes/decode"
)

const (
	maxValueBytes = 4096
	maxValues     = 256
	// maxExactInteger is the largest number that is sure to pass through JSON unchanged.
	maxExactInteger = 1<<53 - 1
)

// fieldPattern is a field that a rule names, with the values that it may have.
type fieldPattern struct {
	name   decode.Name
	values []wantedValue
}

type wantedValue struct {
	text string
	// isLiteral is set for a number, true, false and null. In JSON, "false" is not false: many sites take it for true.
	isLiteral bool
}

func parseField(name string, given any) (fieldPattern, error) {
	pattern := fieldPattern{name: decode.NameOf(name)}
	if name == "" {
		return pattern, errors.New("one of its fields has no name")
	}
	list, isList := given.([]any)
	if !isList {
		list = []any{given}
	}
	if len(list) == 0 || len(list) > maxValues {
		return pattern, fmt.Errorf("its field %.80q needs from 1 to %d values", name, maxValues)
	}
	for _, item := range list {
		value, err := parseValue(item)
		if err != nil {
			return pattern, fmt.Errorf("its field %.80q %w", name, err)
		}
		pattern.values = append(pattern.values, value)
	}
	return pattern, nil
}

func parseValue(given any) (wantedValue, error) {
	switch value := given.(type) {
	case string:
		if len(value) > maxValueBytes {
			return wantedValue{}, fmt.Errorf("has a value of over %d bytes", maxValueBytes)
		}
		return wantedValue{text: value}, nil
	case float64:
		if math.Abs(value) > maxExactInteger {
			return wantedValue{}, errors.New("has a number that is too large to compare exactly; write it as a string")
		}
		return wantedValue{strconv.FormatFloat(value, 'f', -1, 64), true}, nil
	case bool:
		return wantedValue{strconv.FormatBool(value), true}, nil
	case nil:
		return wantedValue{"null", true}, nil
	}
	return wantedValue{}, errors.New("must have a string, a number, true, false or null, or a list of those; " +
		"name a field inside another with a dot, as in order.qty")
}

// covers reports whether every site finds one of the values in a request.
func (p fieldPattern) covers(r *decode.Request) bool {
	field, found := r.Only(p.name)
	isJSONString := r.Body.JSON != nil && field.Kind == decode.Text
	return found && slices.ContainsFunc(p.values, func(want wantedValue) bool {
		isOtherType := want.isLiteral && isJSONString
		return want.text == field.Value && !isOtherType
	})
}

// mayCover reports whether some site could find one of the values in a request.
func (p fieldPattern) mayCover(r *decode.Request) bool {
	// The gateway knows no fields of such a body, and the site may.
	if r.Body.Kind == decode.Opaque {
		return true
	}
	return mayHave(r, p.name, func(value string) bool {
		return slices.ContainsFunc(p.values, func(want wantedValue) bool { return mayEqual(value, want.text) })
	})
}

// mayHave reports whether some site could find in a request a field with a name, and a value that matches.
func mayHave(r *decode.Request, name decode.Name, matches func(value string) bool) bool {
	if r.IsStream() || r.Params.TooLarge || r.Body.Kind == decode.Unreadable {
		return true
	}
	return slices.ContainsFunc(r.Possible(name), func(field decode.Field) bool {
		// PHP sites often take a value from the key in do[delete]=1.
		return matches(field.Value) || matches(field.Name.Last())
	})
}

// loosen drops from a value what many sites ignore.
func loosen(value string) string {
	value, _, _ = strings.Cut(value, "\x00")
	return strings.ToLower(strings.TrimSpace(value))
}

// mayEqual reports whether a site could take two values for the same.
func mayEqual(a, b string) bool {
	a, b = loosen(a), loosen(b)
	aNumber, aErr := strconv.ParseFloat(a, 64)
	bNumber, bErr := strconv.ParseFloat(b, 64)
	return a == b || (aErr == nil && bErr == nil && aNumber == bNumber) || (meansYes(a) && meansYes(b))
}

func meansYes(value string) bool { return slices.Contains([]string{"true", "1", "yes", "on"}, value) }
