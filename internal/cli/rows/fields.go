package rows

import (
	"regexp"
	"strings"
)

const holdsNUL = "this row holds a NUL character, which no variable or argument can; remove it"

var notInAName = regexp.MustCompile(`[^\pL\pM\pN]+`)

// Variable returns the field's name in the form of an environment variable: "Order no." becomes ORDER_NO.
// It is empty for a name such as "#".
func (f Field) Variable() string {
	return strings.TrimRight(notInAName.ReplaceAllString(strings.ToUpper(f.Name), "_"), "_")
}

func tooManyFields(line int) error {
	return errorAt(line, "there are more than %d fields; leave out those that the script does not need", MaxFields)
}

func checkFields(line int, fields []Field) error {
	if len(fields) > MaxFields {
		return tooManyFields(line)
	}
	taken := map[string]string{}
	for _, field := range fields {
		if strings.ContainsRune(field.Value, 0) {
			return errorAt(line, holdsNUL)
		}
		variable := field.Variable()
		if other, clash := taken[variable]; clash && (variable != "" || other == field.Name) {
			return errorAt(line, "the names %.60q and %.60q are too alike to tell apart; rename one", other, field.Name)
		}
		taken[variable] = field.Name
	}
	return nil
}
