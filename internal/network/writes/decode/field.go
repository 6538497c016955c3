package decode

import (
	"cmp"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// These bound the memory that one request's fields take.
const (
	MaxFields     = 50_000
	MaxParams     = 2_000
	maxNamesBytes = 4 << 20
)

// FieldKind is the type of a field's value.
type FieldKind int

// The kinds of field.
const (
	// Text is a form's value or a JSON string.
	Text FieldKind = iota
	// Literal is any other JSON value that has nothing inside it: a number, true, false, null, {} or [].
	Literal
	// File is a file in a form. Its Value is the file's name.
	File
)

// Field is one value of a query, a form or a JSON body.
type Field struct {
	Name  Name
	Value string
	Kind  FieldKind
	// Bytes is the size of a file.
	Bytes int
}

// Name is a field's name. In JSON, it is the keys and indexes that lead to the value, joined by dots.
type Name struct {
	Text string
	// Key is Text, folded.
	Key string
}

// NameOf returns the Name that has a text.
func NameOf(text string) Name { return Name{text, fold(text)} }

// fold returns what is left of a name once sites have had their way with it. PHP ends a name at a NUL, and turns dots
// and spaces into underscores. ASP.NET and Go's JSON decoder ignore case.
func fold(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	return strings.Map(foldRune, name)
}

// foldRune returns -1 for a character that does not count.
func foldRune(r rune) rune {
	if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
		return -1
	}
	return unicode.ToLower(unicode.ToUpper(r))
}

// Among returns the fields whose names overlap n.
func (n Name) Among(lists ...[]Field) (found []Field) {
	for _, fields := range lists {
		for _, field := range fields {
			if n.Overlaps(field.Name) {
				found = append(found, field)
			}
		}
	}
	return found
}

// Overlaps reports whether a site could take two names for the same field, or one for a part of the other,
// as with qty, QTY, qty[] and qty.0.
func (n Name) Overlaps(other Name) bool {
	return n.Key == other.Key || n.isInside(other) || other.isInside(n)
}

func (n Name) isInside(parent Name) bool {
	if !strings.HasPrefix(n.Key, parent.Key) {
		return false
	}
	foldedBytes := 0
	for _, r := range n.Text {
		if foldedBytes == len(parent.Key) && (r == '.' || r == '[' || r == ']') {
			return true
		}
		if folded := foldRune(r); folded >= 0 {
			foldedBytes += utf8.RuneLen(folded)
		}
	}
	return false
}

var trailingIndexes = regexp.MustCompile(`(\.\d+|\[\d*\])+$`)

// Last returns the folded last part of a name: qty, of order.qty, order[qty] or qty.0.
func (n Name) Last() string {
	text := trailingIndexes.ReplaceAllString(n.Text, "")
	return fold(text[strings.LastIndexAny(text, ".[")+1:])
}

// fieldList collects fields up to the limits.
type fieldList struct {
	// limit is 0 for MaxFields.
	limit     int
	fields    []Field
	nameBytes int
	full      bool
}

// add reports false, and adds nothing, once the list is full.
func (l *fieldList) add(field Field) bool {
	l.nameBytes += len(field.Name.Text)
	l.full = len(l.fields) == cmp.Or(l.limit, MaxFields) || l.nameBytes > maxNamesBytes
	if !l.full {
		l.fields = append(l.fields, field)
	}
	return !l.full
}
