package yamlfile

import (
	"errors"
	"fmt"
	"strings"
)

// lineError is a mistake on one line of a file.
type lineError struct {
	line    int
	message string
}

func (e *lineError) Error() string { return e.message }

// ErrorAt returns an error for a mistake on a line. InFile adds the line's number to the message.
func ErrorAt(line int, format string, args ...any) error {
	return &lineError{line: line, message: fmt.Sprintf(format, args...)}
}

// InFile prefixes err with "file:line:", which editors and terminals turn into a link.
func InFile(path string, err error) error {
	if located, ok := errors.AsType[*lineError](err); ok {
		return fmt.Errorf("%s:%d: %w", path, located.line, err)
	}
	return fmt.Errorf("%s: %w", path, err)
}

// Suggest offers the choice that is nearest to a mistyped word, or lists all choices if none is near.
func Suggest(typed string, choices []string) string {
	typed = strings.ToLower(typed)
	nearest, least := "", len(typed)/3+2
	for _, choice := range choices {
		distance := editDistance(typed, choice)
		if len(typed) >= 3 && strings.Contains(choice, typed) {
			distance = min(distance, 1)
		}
		if distance < least {
			nearest, least = choice, distance
		}
	}
	if nearest == "" {
		return "use one of: " + strings.Join(choices, ", ")
	}
	return fmt.Sprintf("did you mean %q?", nearest)
}

// editDistance counts the insertions, deletions and replacements between a and b.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal = row[j+1]
			row[j+1] = min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
