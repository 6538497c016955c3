package decode

import (
	"net/url"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Form is a query, or a body that is encoded like one.
type Form struct {
	// Fields are in the order in which they were sent.
	Fields []Field
	// Others are the fields that a site finds if it also splits at semicolons.
	Others []Field
	// Irregular is set if the text has something that no browser's form sends, and that sites read differently.
	Irregular bool
	// TooLarge is set if there are more fields than were read.
	TooLarge bool
}

func parseForm(text string, maxFields int) Form {
	if text == "" {
		return Form{}
	}
	var form Form
	fields, others := fieldList{limit: maxFields}, fieldList{limit: maxFields}
	for pair := range strings.SplitSeq(text, "&") {
		if pair == "" {
			continue
		}
		field := looseField(pair)
		if !fields.add(field) {
			break
		}
		form.Irregular = form.Irregular || !isRegular(pair, field)
		if strings.Contains(pair, ";") {
			for part := range strings.SplitSeq(pair, ";") {
				if !others.add(looseField(part)) {
					break
				}
			}
		}
	}
	form.Fields, form.Others = fields.fields, others.fields
	form.TooLarge = fields.full || others.full
	form.Irregular = form.Irregular || form.TooLarge
	return form
}

func isRegular(pair string, field Field) bool {
	_, escapeErr := url.QueryUnescape(pair)
	hasSeparator := strings.ContainsAny(pair, ";#") || strings.ContainsFunc(pair, unicode.IsControl)
	name := field.Name.Text
	return escapeErr == nil && !hasSeparator && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

// looseField decodes one name and value, whatever is wrong with their escapes.
func looseField(pair string) Field {
	name, value, _ := strings.Cut(strings.ReplaceAll(pair, "+", " "), "=")
	return Field{Name: NameOf(Unescape(name)), Value: Unescape(value)}
}

// escapePattern matches a run of valid escapes, or an escape of an ASCII character in the form that IIS accepts.
var escapePattern = regexp.MustCompile(`(?:%[[:xdigit:]]{2})+|%[uU]00[[:xdigit:]]{2}`)

// Unescape decodes percent-encoding as a lenient site does: it leaves a percent sign that starts no escape as it is.
func Unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return escapePattern.ReplaceAllStringFunc(text, func(escapes string) string {
		if escapes[1] == 'u' || escapes[1] == 'U' {
			escapes = "%" + escapes[len("%u00"):]
		}
		decoded, _ := url.PathUnescape(escapes) // the pattern admits only valid escapes
		return decoded
	})
}

// maxStrayNameBytes is above any name that a site looks for.
const maxStrayNameBytes = 256

// strayFields returns the fields that a site would find in another kind of body, if it read every body as a form.
func strayFields(body string) (_ []Field, tooMany bool) {
	var found fieldList
	for pair := range strings.SplitSeq(body, "&") {
		name, _, hasValue := strings.Cut(pair, "=")
		isField := hasValue && len(name) <= maxStrayNameBytes && utf8.ValidString(name)
		// The start of JSON, up to some value's equals sign, is no name that a site looks for.
		isField = isField && !strings.HasPrefix(strings.TrimLeft(name, "["+blanks), `{"`)
		if isField && !found.add(looseField(pair)) {
			break
		}
	}
	return found.fields, found.full
}
