package rows

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A CSV file does not say whether it has a header. A wrong guess loses a task or runs the header as a task,
// so a row counts as the header only if there is evidence for that, and no evidence that it is data.

// rowKind is what a row seems to be.
type rowKind int

const (
	unclearRow rowKind = iota
	dataRow
	// The other kinds are headers, from the weakest sign to the strongest.
	lowerCaseOverNames
	knownNames
	wordsOverValues
)

func (k rowKind) isHeader() bool { return k > dataRow }

var (
	// notAName matches text that is never a column's name: a URL, an e-mail address, a path, or digits with no letter.
	notAName = regexp.MustCompile(`^\w+://|^www\.|^\S+@\S+\.\S+$|^/\S|^\PL*\d\PL*$`)
	// otherValue matches other text that is clearly a value: an amount, a date, an id, or a host's or file's name.
	otherValue = regexp.MustCompile(`^\PL?\d|^\S*\d\S*$|^\pL+\.? \d+,? \d+|^[\w.-]+\.[a-z]{2,}(/\S*)?$|^(?i:true|false)$`)
	// noValue is what people type for a value that they lack.
	noValue = regexp.MustCompile(`(?i)^([-–—?.]*|n/?a|null|nil|nan|none|unknown|tbd|#n/a)$`)

	letters, digits = regexp.MustCompile(`\pL+`), regexp.MustCompile(`\d+`)
	camelCaseJoint  = regexp.MustCompile(`(\p{Ll})(\p{Lu})`)

	// columnWords are common words in the names of columns.
	columnWords = strings.Fields(`
		account action address amount answer article asin author body brand category city client code color colour
		comment company contact content country currency customer date department description destination domain e email
		employee end event file filename first firstname folder from full goal group handle host hostname id identifier
		input instruction invoice isbn item job key keyword label language last lastname link location login mail
		message model name no note num number order org organisation organization origin owner page password path person
		phone phrase postcode price product profile project prompt qty quantity query question ref reference region repo
		role search site sku slug source start state status store street subject supplier surname symbol tag target task
		team term text ticker time title to token topic type uri url user username uuid value vendor web website word zip`)
)

// kindOf judges a row by its cells, and by the rows under it. used are the names that the script's arguments use.
func kindOf(row record, below []record, used []string) rowKind {
	kind, filled, known := unclearRow, 0, 0
	for i := range row.cells {
		cell := row.cell(i)
		column := columnOf(below, i)
		// pandas and R leave the column of row numbers unnamed.
		if i == 0 && cell == "" && len(column) > 0 && (column[0] == "0" || column[0] == "1") {
			kind = knownNames
		}
		if cell == "" {
			continue
		}
		filled++
		isUsed := slices.ContainsFunc(used, func(name string) bool { return strings.EqualFold(name, cell) })
		isKnown := isColumnName(cell)
		switch {
		case notAName.MatchString(cell):
			return dataRow
		case isUsed:
			kind = max(kind, knownNames)
		case (!isKnown || digits.MatchString(cell)) && isLike(cell, column):
			return dataRow
		}
		if isKnown {
			known++
		}
		isOverNames := cell == strings.ToLower(cell) && len(column) > 0 && all(column, startsInUpperCase)
		switch {
		case noValue.MatchString(cell) || isValue(cell) && !isKnown || slices.Contains(column, cell):
		// An unknown word over ids may be an id itself, as "admin" is over "user1".
		case most(column, notAName.MatchString), isKnown && (isOverNames || most(column, isValue)):
			kind = wordsOverValues
		case isOverNames:
			kind = max(kind, lowerCaseOverNames)
		}
	}
	if known > 0 && 2*known >= filled {
		return max(kind, knownNames)
	}
	return kind
}

// columnOf returns the cells of a column that are not empty.
func columnOf(records []record, index int) (cells []string) {
	for _, r := range records {
		if cell := r.cell(index); cell != "" {
			cells = append(cells, cell)
		}
	}
	return cells
}

// isColumnName is true of "url", "Order no.", "userIds" and "address2".
func isColumnName(cell string) bool {
	const mostDigits = 1
	words := letters.FindAllString(strings.ToLower(camelCaseJoint.ReplaceAllString(cell, "$1 $2")), -1)
	isWord := func(word string) bool {
		return slices.Contains(columnWords, word) || slices.Contains(columnWords, strings.TrimSuffix(word, "s"))
	}
	hasNumber := len(strings.Join(digits.FindAllString(cell, -1), "")) > mostDigits
	return len(words) > 0 && all(words, isWord) && !hasNumber
}

func isValue(cell string) bool { return notAName.MatchString(cell) || otherValue.MatchString(cell) }

// isLike reports whether a cell is a value, such as an id or a date, of the same form as the cells below it.
func isLike(cell string, column []string) bool {
	if isValue(cell) && slices.ContainsFunc(column, func(other string) bool { return shapeOf(other) == shapeOf(cell) }) {
		return true
	}
	// Random ids have one length, but their letters and digits fall anywhere.
	const shortestID = 6
	isSuchAnID := func(other string) bool { return len(other) == len(cell) && letters.MatchString(other) }
	return len(cell) >= shortestID && most(column, isValue) && all(column, isSuchAnID) && idLike.MatchString(cell)
}

// idLike matches text that has a digit, is hexadecimal, or is in capitals alone.
var idLike = regexp.MustCompile(`\d|^[a-f-]+$|^[A-Z]+$`)

// shapeOf reduces a cell to its pattern of letters and digits, so that "INV-0042" and "PO-7" compare equal.
func shapeOf(cell string) string {
	return digits.ReplaceAllString(letters.ReplaceAllString(cell, "a"), "9")
}

func startsInUpperCase(cell string) bool { return strings.IndexFunc(cell, unicode.IsUpper) == 0 }

func all(cells []string, is func(string) bool) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return !is(cell) })
}

// most reports whether more than half of the cells pass.
func most(cells []string, is func(string) bool) bool {
	passed := 0
	for _, cell := range cells {
		if is(cell) {
			passed++
		}
	}
	return 2*passed > len(cells)
}
