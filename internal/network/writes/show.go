package writes

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"cubby/internal/core"
	"cubby/internal/network/gateway/mask"
	"cubby/internal/network/writes/decode"
	"cubby/internal/network/writes/rules"
)

const (
	cutWarning  = "it is too large to show whole, so it holds more than this"
	maskWarning = "a part of a text looks like a secret and is masked, so it holds more than this"
)

// show describes a request for a person. Nothing is left out in silence: a warning says so.
func show(request *decode.Request, secrets mask.Set) core.ShownRequest {
	v := &viewer{secrets: secrets, bytesLeft: maxShownBytes, fieldsLeft: maxShownFields}
	body := request.Body
	shown := core.ShownRequest{
		Method: cut(request.Method, maxMethodBytes), URL: v.text(showURL(request, secrets)), Fields: map[string]any{},
		BodyBytes: len(body.Text), Warnings: rules.Doubts(request),
	}
	object, isObject := body.JSON.(map[string]any)
	switch {
	case body.Kind == decode.Decoded && isObject:
		shown.Fields = v.object("", object)
	case body.Kind == decode.Decoded:
		shown.Fields, shown.Files = v.form(body.Fields)
	case utf8.ValidString(body.Text):
		shown.Text = v.textWithPairs(body.Text)
	default:
		shown.Warnings = append(shown.Warnings, "its body is not text, and is not shown")
	}
	if request.Upgrade || request.IsStream() {
		shown.Warnings = append(shown.Warnings, "it opens a connection on which the sandbox can then send anything, unseen")
	}
	if v.hasMaskInText {
		shown.Warnings = append(shown.Warnings, maskWarning)
	}
	if v.isCut {
		shown.Warnings = append(shown.Warnings, cutWarning)
	}
	return shown
}

// showURL returns a request's URL as it was sent, but for the values of secret parameters.
func showURL(request *decode.Request, secrets mask.Set) string {
	address := request.Origin() + request.Path
	if request.Query != "" {
		address += "?" + request.Query
	}
	return strings.ToValidUTF8(decode.MaskPairs(secrets.Text(address)), "\ufffd")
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
	isCut, hasMaskInText  bool
}

func (v *viewer) text(text string) string {
	// The text is masked before it is cut, so that a cut does not leave a part of a secret.
	text = v.secrets.Text(text)
	limit := min(maxShownValueBytes, max(v.bytesLeft, 0))
	v.isCut = v.isCut || len(text) > limit
	v.bytesLeft -= min(len(text), limit)
	return strings.ToValidUTF8(cut(text, limit), "\ufffd")
}

// textWithPairs is text for a text that may have secrets under their names in it.
func (v *viewer) textWithPairs(text string) string {
	// Far more than is shown, since a secret is shorter when masked.
	const searched = 4 * maxShownValueBytes
	v.isCut = v.isCut || len(text) > searched
	text = v.secrets.Text(cut(text, searched))
	masked := decode.MaskPairs(text)
	v.hasMaskInText = v.hasMaskInText || masked != text
	return v.text(masked)
}

func (v *viewer) field(field decode.Field) string {
	if field.IsSecret() {
		return field.Shown()
	}
	return v.textWithPairs(field.Value)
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
		name, value := v.text(field.Name.Text), v.field(field)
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

// object shows a JSON object whose fields' names start with prefix.
func (v *viewer) object(prefix string, object map[string]any) map[string]any {
	shown := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if !v.hasRoom() {
			break
		}
		shown[v.text(key)] = v.value(prefix+key, object[key])
	}
	return shown
}

// value shows a JSON value that has the given name, or is in a list that has.
func (v *viewer) value(name string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		return v.object(name+".", value)
	case []any:
		shown := []any{}
		for _, item := range value {
			if !v.hasRoom() {
				break
			}
			shown = append(shown, v.value(name, item))
		}
		return shown
	case string:
		return v.field(decode.Field{Name: decode.NameOf(name), Value: value})
	case json.Number:
		return v.number(name, value.String())
	}
	return value
}

// number returns a number as text unless it passes through JSON unchanged. A client would round a long id.
func (v *viewer) number(name, digits string) any {
	shown := v.field(decode.Field{Name: decode.NameOf(name), Value: digits})
	number, err := strconv.ParseFloat(shown, 64)
	if err != nil || strconv.FormatFloat(number, 'f', -1, 64) != digits {
		return shown
	}
	return number
}
