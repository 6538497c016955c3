package decode

import (
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"regexp"
	"strings"
)

// Multipart parsers differ on nearly everything that browsers never send, so these patterns admit only what they do.
var (
	multipartHeader = regexp.MustCompile(
		`^multipart/form-data(?:; ?charset=(?i:utf-8))?; ?boundary=(?:[\w.+'-]{1,70}|"[\w.+'=-]{1,70}")$`)
	dispositionHeader = regexp.MustCompile(`^form-data; name="([^"\\;=%\x00-\x1f]*)"(; filename="([^"\\\x00-\x1f]*)")?$`)
	// smuggledName matches a file's name that a parser which ignores quotes would read as another parameter.
	smuggledName = regexp.MustCompile(`(?i)name\*?\s*=`)
)

const oddParts = "its multipart body is not as a browser would send it"

func multipartBody(text, boundary string) Body {
	reader := multipart.NewReader(strings.NewReader(text), boundary)
	var found fieldList
	for {
		part, err := reader.NextRawPart()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return unreadable(oddParts)
		}
		field, ok := readPart(part)
		if !ok {
			return unreadable(oddParts)
		}
		if !found.add(field) {
			return unreadable(tooManyFields)
		}
	}
	if !hasOnlyDelimiters(text, "--"+boundary, len(found.fields)) {
		return unreadable(oddParts)
	}
	return checkCharsetField(Body{Kind: Decoded, Fields: found.fields})
}

// hasOnlyDelimiters reports whether a body has its delimiter around each part and nowhere else, and nothing outside.
// A lenient parser would find a part wherever the delimiter stands.
func hasOnlyDelimiters(text, delimiter string, parts int) bool {
	// With this line break, the first delimiter looks like the others.
	text = "\r\n" + strings.TrimSuffix(text, "\r\n")
	opening := "\r\n" + delimiter + "\r\nContent-"
	isEnclosed := strings.HasPrefix(text, "\r\n"+delimiter) && strings.HasSuffix(text, "\r\n"+delimiter+"--")
	return isEnclosed && strings.Count(text, opening) == parts && strings.Count(text, delimiter) == parts+1
}

func readPart(part *multipart.Part) (Field, bool) {
	for name, values := range part.Header {
		isKnown := name == "Content-Disposition" || name == "Content-Type" || name == "Content-Length"
		if !isKnown || len(values) > 1 {
			return Field{}, false
		}
	}
	disposition := dispositionHeader.FindStringSubmatch(part.Header.Get("Content-Disposition"))
	if disposition == nil || smuggledName.MatchString(disposition[3]) || !isPlainPartType(part) {
		return Field{}, false
	}
	name, isFile, fileName := NameOf(disposition[1]), disposition[2] != "", disposition[3]
	if isFile {
		size, err := io.Copy(io.Discard, part)
		return Field{Name: name, Value: fileName, Kind: File, Bytes: int(size)}, err == nil
	}
	value, err := io.ReadAll(part)
	return Field{Name: name, Value: string(value)}, err == nil
}

func isPlainPartType(part *multipart.Part) bool {
	given := part.Header.Get("Content-Type")
	if given == "" {
		return true
	}
	mediaType, params, err := mime.ParseMediaType(given)
	hasOtherParts := strings.HasPrefix(mediaType, "multipart/") || smuggledName.MatchString(given)
	return err == nil && !hasOtherParts && isUTF8(params["charset"])
}
