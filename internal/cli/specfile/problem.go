package specfile

import (
	"errors"
	"fmt"
	"strings"
)

// problem is a mistake on one line of a spec file.
type problem struct {
	line    int
	message string
}

func (p *problem) Error() string { return p.message }

func problemAt(line int, format string, args ...any) error {
	return &problem{line: line, message: fmt.Sprintf(format, args...)}
}

// inFile starts err with the "file:line:" that editors and terminals link to.
func inFile(path string, err error) error {
	if located, ok := errors.AsType[*problem](err); ok {
		return fmt.Errorf("%s:%d: %w", path, located.line, err)
	}
	return fmt.Errorf("%s: %w", path, err)
}

// suggest returns a question that offers the choice nearest to typed, or else lists them all.
func suggest(typed string, choices []string) string {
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
