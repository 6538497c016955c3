package writes

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"cubby/internal/core"
	"cubby/internal/network/gateway/mask"
	"cubby/internal/network/writes/decode"
	"cubby/internal/network/writes/rules"
)

const cutWarning = "it is too large to show whole, so it holds more than this"

// show describes a request for a person. Nothing is left out in silence: a warning says so.
func show(request *decode.Request, secrets mask.Set) core.ShownRequest {
	v := &viewer{secrets: secrets, bytesLeft: maxShownBytes, fieldsLeft: maxShownFields}
	body := request.Body
	shown := core.ShownRequest{
		Method: showMethod(request), URL: v.text(showURL(request, secrets)), Fields: map[string]any{},
		BodyBytes: len(body.Text), Warnings: rules.Doubts(request),
	}
	object, isObject := body.JSON.(map[string]any)
	switch {
	case body.Kind == decode.Decoded && isObject:
		shown.Fields = v.object(object)
	case body.Kind == decode.Decoded:
		shown.Fields, shown.Files = v.form(body.Fields)
	case utf8.ValidString(body.Text):
		shown.Text = v.text(maskPairs(cut(body.Text, 2*maxShownValueBytes)))
	default:
		shown.Warnings = append(shown.Warnings, "its body is not text, and is not shown")
	}
	if request.Upgrade || request.IsStream() {
		shown.Warnings = append(shown.Warnings, "it opens a connection on which the sandbox can then send anything, unseen")
	}
	if v.isCut {
		shown.Warnings = append(shown.Warnings, cutWarning)
	}
	return shown
}

// showMethod returns a request's method, followed by the other methods that it asks for.
func showMethod(request *decode.Request) string {
	const maxMethodBytes = 32
	var others []string
	for _, override := range request.Overrides {
		if slices.Contains(decode.Methods, override.Method) && !slices.Contains(others, override.Method) {
			others = append(others, override.Method)
		}
	}
	if len(others) == 0 {
		return cut(request.Method, maxMethodBytes)
	}
	return cut(request.Method, maxMethodBytes) + " (as " + strings.Join(others, " or ") + ")"
}

// showURL returns a request's URL as it was sent, but for the values of secret parameters.
func showURL(request *decode.Request, secrets mask.Set) string {
	address := request.Origin() + request.Path
	if request.Query != "" {
		address += "?" + maskPairs(request.Query)
	}
	return strings.ToValidUTF8(secrets.Text(address), "\ufffd")
}

// namedValue matches a name and its value in a query, a form or JSON, however malformed the rest is.
var namedValue = regexp.MustCompile(`([\w%.\[\]-]+)(=|"\s*:\s*")([^&;"\s]+)`)

// maskPairs masks the values that have a secret's name, in a text that is not taken apart.
func maskPairs(text string) string {
	return namedValue.ReplaceAllStringFunc(text, func(pair string) string {
		parts := namedValue.FindStringSubmatch(pair)
		field := decode.Field{Name: decode.NameOf(decode.Unescape(parts[1])), Value: parts[3]}
		return parts[1] + parts[2] + field.Shown()
	})
}

func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// viewer masks a request's values, and keeps their total within the limits.
type viewer struct {
	secrets               mask.Set
	bytesLeft, fieldsLeft int
	isCut                 bool
}

func (v *viewer) text(text string) string {
	// The text is masked before it is cut, so that a cut does not leave a part of a secret.
	text = v.secrets.Text(text)
	limit := min(maxShownValueBytes, max(v.bytesLeft, 0))
	v.isCut = v.isCut || len(text) > limit
	v.bytesLeft -= min(len(text), limit)
	return strings.ToValidUTF8(cut(text, limit), "\ufffd")
}

// hasRoom takes the room for one more field.
func (v *viewer) hasRoom() bool {
	v.fieldsLeft--
	isFull := v.fieldsLeft < 0 || v.bytesLeft <= 0
	v.isCut = v.isCut || isFull
	return !isFull
}

func (v *viewer) form(fields []decode.Field) (shown map[string]any, files []core.ShownFile) {
	shown = map[string]any{}
	for _, field := range fields {
		if !v.hasRoom() {
			break
		}
		name, value := v.text(field.Name.Text), v.text(field.Shown())
		if field.Kind == decode.File {
			files = append(files, core.ShownFile{Field: name, Name: value, Bytes: field.Bytes})
			continue
		}
		switch earlier := shown[name].(type) {
		case nil:
			shown[name] = value
		case []any:
			shown[name] = append(earlier, value)
		default:
			shown[name] = []any{earlier, value}
		}
	}
	return shown, files
}

func (v *viewer) object(object map[string]any) map[string]any {
	shown := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if !v.hasRoom() {
			break
		}
		shown[v.text(key)] = v.value(key, object[key])
	}
	return shown
}

// value shows a JSON value that has the given key, or is in a list that has.
func (v *viewer) value(key string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		return v.object(value)
	case []any:
		shown := []any{}
		for _, item := range value {
			if !v.hasRoom() {
				break
			}
			shown = append(shown, v.value(key, item))
		}
		return shown
	case string:
		return v.text(decode.Field{Name: decode.NameOf(key), Value: value}.Shown())
	case json.Number:
		return v.number(key, value.String())
	}
	return value
}

// number returns a number as text unless it passes through JSON unchanged. A client would round a long id.
func (v *viewer) number(key, digits string) any {
	shown := v.text(decode.Field{Name: decode.NameOf(key), Value: digits}.Shown())
	number, err := strconv.ParseFloat(shown, 64)
	if err != nil || strconv.FormatFloat(number, 'f', -1, 64) != digits {
		return shown
	}
	return number
}
