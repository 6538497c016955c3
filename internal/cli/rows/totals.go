package rows

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Totals says what to do with a row that looks like a total. The zero value refuses the input.
type Totals string

// The choices.
const (
	RunTotals  Totals = "run"
	SkipTotals Totals = "skip"
)

var totalLabel = regexp.MustCompile(`(?i)^\PL*((grand|sub)[ -]?)?` +
	`(totals?|sum|totale|totaal|summe|gesamt(summe)?|somme|suma|razem|итого|合計|合计|总计|합계)(\PL*|\s*\(.*\))$`)

// rowCount is how database clients end a result.
var rowCount = regexp.MustCompile(`(?i)^\(?\d+ (rows?|records?)\b`)

// isTotal reports whether the row at index is a total of the rows above it, or a note below them.
func isTotal(records []record, index int) bool {
	if index == 0 {
		return false
	}
	row, isLast := records[index], index == len(records)-1
	filled := row.filled()
	if slices.ContainsFunc(filled[:min(len(filled), 2)], totalLabel.MatchString) {
		// A row with other text in it may be about a company called Total.
		worded := slices.DeleteFunc(slices.Clone(filled), func(cell string) bool { return digits.MatchString(cell) })
		if isLast && totalLabel.MatchString(filled[0]) || len(worded) <= 1 && len(filled) > 1 && !hasID(row) {
			return true
		}
	}
	return isLast && (isUnlabelledSum(row, records[:index]) || isFootnote(row, records[:index]))
}

// isFootnote is true of a count of rows, and of a lone phrase under a column of ids, numbers or URLs.
func isFootnote(row record, above []record) bool {
	text := row.cell(0)
	isPhrase := strings.Contains(text, " ") && !isValue(text)
	return row.width() == 1 &&
		(rowCount.MatchString(text) || isPhrase && all(columnOf(above, 0), isValue) && len(above) > 1)
}

// hasID is true of a row such as "17,Total", whose first cell is not the label.
func hasID(row record) bool { return row.cell(0) != "" && !totalLabel.MatchString(row.cell(0)) }

// isUnlabelledSum is true of a row that lacks the first cell, and has the sum of some column.
func isUnlabelledSum(row record, above []record) bool {
	if len(above) < 2 || row.cell(0) != "" || len(columnOf(above, 0)) < len(above) {
		return false
	}
	for i := range row.cells {
		sum := 0.0
		for _, cell := range columnOf(above, i) {
			sum += numberIn(cell)
		}
		if total := numberIn(row.cell(i)); total != 0 && math.Abs(total-sum) < 0.005 {
			return true
		}
	}
	return false
}

// numberIn returns zero for a cell that is not a plain number.
func numberIn(cell string) float64 {
	number, _ := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	return number
}
