package drive

import (
	"regexp"
	"strings"
	"unicode"
)

// minCodeDigits is the fewest digits of a phone or card number, whose separators carry no meaning.
// The separators of shorter numbers, such as 1/2 and 10-20, do.
const minCodeDigits = 7

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// negative matches the ways to write a negative amount.
	negative = regexp.MustCompile(`^[\p{Sc}\s]*[-−]|^\([\p{Sc}\d.,\s]+\)$|\d-$`)
	// plainAmount is a number with no grouping.
	plainAmount = regexp.MustCompile(`^(\d+)(?:[.,](\d+))?$`)
	// groupedAmounts has a pattern for each decimal sign. Its groups are the whole part and the fraction.
	groupedAmounts = []*regexp.Regexp{
		regexp.MustCompile(`^(\d+|\d{1,3}(?:[,']\d{2,3})*[,']\d{3})(?:\.(\d+))?$`),
		regexp.MustCompile(`^(\d+|\d{1,3}(?:[.']\d{3})+)(?:,(\d+))?$`),
	}
	// dottedCode is a date or a code such as 01.02.2030, which cannot be taken for an amount.
	dottedCode = regexp.MustCompile(`^\d+(\.\d+){2,}$`)
)

// isReformatted reports whether what a field holds still says what was typed. A page may change the case, trim it,
// and add spaces, separators, a currency sign or zeros after a decimal point. When in doubt, the answer is no.
func isReformatted(typed, held string) bool {
	typed = strings.ToLower(strings.TrimSpace(lineEnds.Replace(typed)))
	held = strings.ToLower(strings.TrimSpace(lineEnds.Replace(held)))
	if typed == held {
		return true
	}
	if negative.MatchString(typed) != negative.MatchString(held) {
		return false
	}
	if !keepsSeparators(typed, held) {
		return false
	}
	// A country's code needs its plus.
	if strings.HasPrefix(typed, "+") && !strings.HasPrefix(held, "+") {
		return false
	}
	// Words get no separators: a_b is not ab.
	if !strings.ContainsFunc(typed, unicode.IsDigit) {
		return false
	}
	typed, held = withoutSeparators(typed), withoutSeparators(held)
	if dottedCode.MatchString(held) && typed == strings.ReplaceAll(held, ".", "") {
		return true
	}
	return typed == held || sameAmount(typed, held)
}

func isSeparator(r rune) bool {
	return unicode.In(r, unicode.Zs, unicode.Sc) || strings.ContainsRune("-−/():_+%", r)
}

func withoutSeparators(text string) string {
	return strings.Map(func(r rune) rune {
		if isSeparator(r) {
			return -1
		}
		return r
	}, text)
}

// isCode reports whether a text is a long number or code, such as an IBAN.
func isCode(text string) bool {
	digits := 0
	for _, r := range text {
		if unicode.IsDigit(r) {
			digits++
		}
	}
	return digits >= minCodeDigits && 2*digits > len(withoutSeparators(text))
}

// separatorsIn returns a text's separators, by the number of other characters before them.
func separatorsIn(text string) map[int]string {
	separators, before := map[int]string{}, 0
	for _, r := range text {
		switch {
		case unicode.Is(unicode.Zs, r):
			separators[before] += " "
		case isSeparator(r):
			separators[before] += string(r)
		default:
			before++
		}
	}
	return separators
}

// keepsSeparators reports whether each separator that was typed is still in its place.
// A long code may get other separators in those places, or lose its own if it is left with only spaces.
func keepsSeparators(typed, held string) bool {
	const mostCompared = 1000 // a longer text is prose, which no mask reformats
	if len(typed) > mostCompared || len(held) > mostCompared {
		return false
	}
	isLongCode, kept := isCode(typed), separatorsIn(held)
	if isLongCode && !strings.ContainsAny(typed, "/:") && withoutSeparators(held) == strings.ReplaceAll(held, " ", "") {
		return true
	}
	for place, separators := range separatorsIn(typed) {
		for _, separator := range separators {
			isReplaced := isLongCode && kept[place] != "" && !unicode.Is(unicode.Sc, separator)
			if !isReplaced && !strings.ContainsRune(kept[place], separator) {
				return false
			}
		}
	}
	return true
}

// sameAmount reports whether held is the plain number that was typed, with its digits grouped or zeros added.
func sameAmount(typed, held string) bool {
	plain := plainAmount.FindStringSubmatch(typed)
	// 1,000 and 1.000 are a thousand to some, and one to others.
	if plain == nil || len(plain[2]) == 3 {
		return false
	}
	ungroup := strings.NewReplacer(",", "", ".", "", "'", "")
	for _, pattern := range groupedAmounts {
		parts := pattern.FindStringSubmatch(held)
		if parts == nil || len(parts[2]) == 3 {
			continue
		}
		if ungroup.Replace(parts[1]) == plain[1] && strings.TrimRight(parts[2], "0") == strings.TrimRight(plain[2], "0") {
			return true
		}
	}
	return false
}
