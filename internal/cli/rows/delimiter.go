package rows

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// sampleLines is how many lines are examined to find the delimiter and the header.
const sampleLines = 20

var (
	delimiters = []rune{'\t', ';', ',', '|'}
	// excelHint matches a first line such as "sep=;", with which a file tells Excel its delimiter.
	excelHint = regexp.MustCompile(`^"?sep=([\t;,|])"?[\t;,|]*\n`)
	// urlOrEmail matches a value that may contain a delimiter and still be a single value.
	urlOrEmail = regexp.MustCompile(`^\w+://|^\S+@\S+\.\S+$`)
	quoted     = regexp.MustCompile(`"[^"]*"`)
)

// findDelimiter returns the text without Excel's hint, and the delimiter.
func findDelimiter(text string, opts Options) (string, rune, error) {
	given := opts.Delimiter
	if hint := excelHint.FindStringSubmatch(text); hint != nil {
		text = text[len(hint[0])-1:] // the newline stays, so that lines keep their numbers
		if given == 0 {
			given = rune(hint[1][0])
		}
	}
	lines := sample(text)
	if given != 0 {
		return text, given, nil
	}
	if len(lines) == 0 {
		return text, ',', nil
	}
	// A title may have any delimiter or none, so the later lines are examined separately.
	even := consistentDelimiters(lines)
	inHeader := consistentDelimiters(lines[:1])
	below := consistentDelimiters(lines[len(lines)/2:])
	switch {
	case opts.Format == TSV && (len(inHeader) == 0 || inHeader[0] == '\t'):
		return text, '\t', nil
	case len(even) > 1:
		return "", 0, fmt.Errorf("either %q or %q could separate its fields; say which with --delimiter", even[0], even[1])
	case len(even) == 1:
		return text, even[0], nil
	case len(below) > 0 && len(inHeader) == 0, len(below) == 1 && len(lines) > 2:
		return text, below[0], nil
	case len(inHeader) > 0:
		return text, slices.MaxFunc(inHeader, func(a, b rune) int { return count(lines[0], a) - count(lines[0], b) }), nil
	}
	return text, ',', nil
}

// sharedDelimiter returns a delimiter that each of the first lines has equally often, or zero.
func sharedDelimiter(text string) rune {
	if hint := excelHint.FindStringSubmatch(text); hint != nil {
		return rune(hint[1][0])
	}
	lines := sample(text)
	if even := consistentDelimiters(lines); len(lines) > 1 && len(even) > 0 && !urlOrEmail.MatchString(lines[0]) {
		return even[0]
	}
	return 0
}

// hasSpacesAfterDelimiters reports whether the header is typed as "a, b, c", so that such spaces are not data.
func hasSpacesAfterDelimiters(text string, delimiter rune) bool {
	lines := sample(text)
	if len(lines) == 0 || delimiter == '\t' || delimiter == ' ' {
		return false
	}
	// A title may come before the header, and has fewer delimiters.
	header := slices.MaxFunc(lines, func(a, b string) int { return count(a, delimiter) - count(b, delimiter) })
	n := count(header, delimiter)
	return n > 0 && strings.Count(header, string(delimiter)+" ") == n
}

// sample returns the first lines that hold anything, with quoted text blanked out.
func sample(text string) (lines []string) {
	const most = sampleLines * MaxRowBytes
	for line := range strings.Lines(quoted.ReplaceAllString(text[:min(len(text), most)], "_")) {
		if strings.Trim(line, " \n"+string(delimiters)) == "" {
			continue
		}
		lines = append(lines, strings.TrimSuffix(line, "\n"))
		if len(lines) == sampleLines {
			break
		}
	}
	return lines
}

// consistentDelimiters returns the delimiters that every line has, and equally often.
func consistentDelimiters(lines []string) (found []rune) {
	for _, delimiter := range delimiters {
		differs := func(line string) bool {
			n := count(line, delimiter)
			return n == 0 || n != count(lines[0], delimiter)
		}
		if !slices.ContainsFunc(lines, differs) {
			found = append(found, delimiter)
		}
	}
	return found
}

func count(line string, delimiter rune) int { return strings.Count(line, string(delimiter)) }
