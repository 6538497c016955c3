package decode

import (
	"mime"
	"net/http"
	"slices"
	"strings"
)

// BodyKind says how far a body has been understood.
type BodyKind int

// The kinds of body.
const (
	NoBody BodyKind = iota
	// Decoded is a form or JSON that has one reading.
	Decoded
	// Opaque has no fields that a rule can rely on, and hides no other method. A rule that names no fields can allow it.
	Opaque
	// Unreadable could hold anything, even another method. No rule allows it.
	Unreadable
)

// Body is a request's body.
type Body struct {
	Kind BodyKind
	// Doubt says why a body that claims to be a form or JSON is not Decoded. It never quotes the request.
	Doubt string
	// Fields are the strict reading. Only a Decoded body has them.
	Fields []Field
	// Others are the fields that another reading would find.
	Others []Field
	// JSON is the value of a body that is valid JSON with no repeated key, whatever its Content-Type.
	JSON any
	Text string
	// mediaType is the Content-Type without its parameters.
	mediaType string
	// containers counts the objects and arrays in JSON.
	containers int
}

const (
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data"
	jsonType      = "application/json"

	tooManyFields = "its body has too many fields, or is nested too deeply"
)

func parseBody(header http.Header, content []byte) Body {
	if len(content) == 0 {
		return Body{}
	}
	text := string(content)
	mediaType, boundary, doubt := contentTypeOf(header)
	var body Body
	switch {
	case doubt != "":
		body = unreadable(doubt)
	case mediaType == formType:
		body = formBody(text)
	case mediaType == multipartType:
		body = multipartBody(text, boundary)
	case mediaType == jsonType || strings.HasSuffix(mediaType, "+json"):
		body = jsonBody(text)
	case mediaType == "":
		// Rack reads a body that has no type as a form.
		body = opaqueBody(text, parseForm(text, MaxFields))
	default:
		stray, tooMany := strayFields(text)
		body = opaqueBody(text, Form{Fields: stray, TooLarge: tooMany})
	}
	body.Text, body.mediaType = text, mediaType
	return body
}

func unreadable(doubt string) Body { return Body{Kind: Unreadable, Doubt: doubt} }

// contentTypeOf returns a body's media type, or the doubt that its headers raise.
func contentTypeOf(header http.Header) (mediaType, boundary, doubt string) {
	for name, values := range header {
		// CGI gives a site the same variable for Content-Type and Content_Type.
		key := fold(name)
		if key == "contentencoding" {
			return "", "", "its body is compressed or otherwise encoded"
		}
		if key == "contenttype" && (name != "Content-Type" || len(values) > 1) {
			return "", "", "it has more than one Content-Type"
		}
	}
	given := header.Get("Content-Type")
	if given == "" {
		return "", "", ""
	}
	const odd = "its Content-Type can be read in more than one way"
	mediaType, params, err := mime.ParseMediaType(given)
	if err != nil {
		return "", "", odd
	}
	if !isUTF8(params["charset"]) {
		return "", "", "its body is in another character set than UTF-8"
	}
	// Some sites search the whole header for the type that they know.
	lower := strings.ToLower(given)
	mentionsForm := strings.Contains(lower, "urlencoded") && mediaType != formType
	mentionsParts := strings.Contains(lower, "multipart") && !multipartHeader.MatchString(given)
	if mentionsForm || mentionsParts {
		return "", "", odd
	}
	return mediaType, params["boundary"], ""
}

// isUTF8 accepts the character sets in which ASCII text has its usual bytes.
func isUTF8(charset string) bool {
	return slices.Contains([]string{"", "utf-8", "utf8", "us-ascii", "iso-8859-1"}, strings.ToLower(charset))
}

func formBody(text string) Body {
	form := parseForm(text, MaxFields)
	if form.Irregular || startsLikeMarkup(text) {
		body := opaqueBody(text, form)
		if body.Kind == Opaque {
			body.Doubt = "its body is not a form as a browser would send it"
		}
		return body
	}
	return checkCharsetField(Body{Kind: Decoded, Fields: form.Fields})
}

// checkCharsetField refuses a form that chooses another character set by a field, as Tomcat and others allow.
func checkCharsetField(body Body) Body {
	for _, field := range body.Fields {
		if field.Name.Text == "_charset_" && !isUTF8(field.Value) {
			return unreadable("its body is in another character set than UTF-8")
		}
	}
	return body
}

const blanks = " \t\r\n\ufeff"

// startsLikeMarkup reports whether a site that ignores Content-Type could read a body as JSON or XML.
func startsLikeMarkup(text string) bool {
	return strings.IndexAny(strings.TrimLeft(text, blanks), `{[<"`) == 0
}

// opaqueBody returns a body of no known type, with what it holds as a form and as JSON.
func opaqueBody(text string, asForm Form) Body {
	asJSON := parseJSON(strings.TrimLeft(text, blanks))
	if asForm.TooLarge || asJSON.tooLarge {
		return unreadable(tooManyFields)
	}
	body := Body{Kind: Opaque, Others: slices.Concat(asForm.Fields, asForm.Others, asJSON.fields)}
	if asJSON.valid && !asJSON.repeats {
		body.JSON, body.containers = asJSON.value, asJSON.containers
	}
	return body
}

func jsonBody(text string) Body {
	parsed := parseJSON(text)
	stray, tooMany := strayFields(text)
	switch {
	case parsed.tooLarge || tooMany:
		return unreadable(tooManyFields)
	case !parsed.valid:
		return unreadable("its body is not valid JSON")
	case parsed.repeats:
		return Body{Kind: Opaque, Doubt: "its JSON repeats a key", Others: slices.Concat(parsed.fields, stray)}
	}
	return Body{Kind: Decoded, Fields: parsed.fields, Others: stray, JSON: parsed.value, containers: parsed.containers}
}
