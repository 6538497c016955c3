package decode

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	// oddInPath matches what servers disagree on: empty segments, backslashes, path parameters, fragments, and escapes
	// of separators, of escapes and of characters that need none.
	oddInPath = regexp.MustCompile(`//|[\\;#]|%(?i:2[35def]|3[0-9bf]|4[1-9a-f]|5[0-9acf]|6[1-9a-f]|7[0-9a])`)
	// dotSegment matches a segment that a server may take for its parent or for nothing. Windows drops trailing spaces.
	dotSegment = regexp.MustCompile(`/\.[. ]*(/|$)`)
	pathParams = regexp.MustCompile(`;[^/]*`)
	// script matches a path up to a script's name. What follows is the script's own argument.
	script = regexp.MustCompile(`^.*?\.(php|cgi|pl|aspx?|jsp)/`)
)

// PlainPath returns a path decoded, if every server reads it in the same way.
func PlainPath(raw string) (decoded string, ok bool) {
	decoded, err := url.PathUnescape(raw)
	if err != nil || !strings.HasPrefix(raw, "/") || oddInPath.MatchString(raw) {
		return "", false
	}
	isText := utf8.ValidString(decoded) && !strings.ContainsFunc(decoded, unicode.IsControl)
	return decoded, isText && !dotSegment.MatchString(decoded)
}

// LoosePath returns a path in lower case, without all that some server ignores.
func LoosePath(raw string) string {
	const maxDecodings = 3
	loose, _, _ := strings.Cut(raw, "#")
	for range maxDecodings {
		loose = Unescape(loose)
	}
	loose, _, _ = strings.Cut(loose, "\x00")
	loose = pathParams.ReplaceAllString(strings.ReplaceAll(loose, `\`, "/"), "")
	return strings.ToLower(loose)
}

// HasDotSegment reports whether some server would climb out of a part of a path. No browser sends such a path.
func HasDotSegment(raw string) bool {
	return dotSegment.MatchString(LoosePath(raw)) || dotSegment.MatchString(raw)
}

// PathReadings are the paths, in lower case, that some server could route a path as.
type PathReadings struct {
	Paths []string
	// Any is set if the path has a segment of dots, which servers resolve in too many ways to list.
	Any bool
}

func readingsOf(raw string) PathReadings {
	loose := LoosePath(raw)
	beforeQuery, _, _ := strings.Cut(loose, "?")
	clean := path.Clean("/" + strings.TrimRight(beforeQuery, ". \t"))
	readings := []string{
		strings.ToLower(Unescape(raw)), loose, clean, clean + "/",
		// Rails and Spring route /logout.json as /logout.
		strings.TrimSuffix(clean, path.Ext(clean)),
	}
	if name := script.FindString(clean); name != "" {
		// Front controllers route /index.php/logout as /logout.
		readings = append(readings, strings.TrimSuffix(name, "/"), clean[len(name)-1:])
	}
	return PathReadings{Paths: slices.Compact(readings), Any: HasDotSegment(raw)}
}
