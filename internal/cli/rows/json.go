package rows

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"
)

// arrayOfObjects matches an array that is meant as many rows, whatever the file's extension.
var arrayOfObjects = regexp.MustCompile(`^\s*\[\s*\{`)

// jsonReader is a JSON decoder that tracks the line of each value.
type jsonReader struct {
	*json.Decoder
	text         string
	offset, line int
}

// addJSON adds each value of a sequence. With unwrap, a lone array stands for its elements.
func (l *list) addJSON(text string, unwrap bool) error {
	reader := &jsonReader{Decoder: json.NewDecoder(strings.NewReader(text)), text: text, line: 1}
	inArray := unwrap && isLoneArray(text)
	if inArray {
		_, _ = reader.Token() // the bracket, which has been seen
	}
	for reader.More() {
		line := reader.nextLine()
		var value json.RawMessage
		if err := reader.Decode(&value); err != nil {
			return notJSON(line, err)
		}
		row, err := jsonRow(line, value)
		if err != nil {
			return err
		}
		if err := l.add(row); err != nil {
			return err
		}
	}
	line := reader.nextLine()
	switch _, err := reader.Token(); {
	case inArray && err == nil, !inArray && errors.Is(err, io.EOF):
		return nil
	default:
		return notJSON(line, err)
	}
}

// isLoneArray reports whether the text is a single array. A malformed array counts, so that the error can name the
// element at fault.
func isLoneArray(text string) bool {
	if !strings.HasPrefix(strings.TrimLeft(text, " \t\n"), "[") {
		return false
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	return decoder.Decode(new(json.RawMessage)) != nil || strings.Trim(text[decoder.InputOffset():], " \t\n") == ""
}

func (r *jsonReader) nextLine() int {
	start := len(r.text) - len(strings.TrimLeft(r.text[r.InputOffset():], ", \t\n"))
	if start > r.offset {
		r.line += strings.Count(r.text[r.offset:start], "\n")
		r.offset = start
	}
	return r.line
}

func notJSON(line int, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errorAt(line, "the JSON stops before its end; check that the file is whole")
	}
	return errorAt(line, "the JSON that starts here is not valid: %v", err)
}

func jsonRow(line int, value json.RawMessage) (Row, error) {
	row := Row{Line: line, Text: textOf(value)}
	if value[0] != '{' || len(row.Text) > MaxRowBytes {
		return row, nil
	}
	members := json.NewDecoder(bytes.NewReader(value))
	if _, err := members.Token(); err != nil {
		return row, notJSON(line, err)
	}
	for members.More() {
		name, err := members.Token()
		if err != nil {
			return row, notJSON(line, err)
		}
		var member json.RawMessage
		if err := members.Decode(&member); err != nil {
			return row, notJSON(line, err)
		}
		field := Field{Name: name.(string)}
		if string(member) != "null" {
			field.Value = textOf(member)
		}
		row.Fields = append(row.Fields, field)
	}
	return row, nil
}

// textOf returns a string's content. It returns any other valid value as typed, without its spacing.
func textOf(value json.RawMessage) string {
	var content string
	if value[0] == '"' && json.Unmarshal(value, &content) == nil {
		return content
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, value) // it is valid
	return compact.String()
}

// objectOf returns a table's row as a JSON object of strings.
func objectOf(fields []Field) string {
	var object bytes.Buffer
	encoder := json.NewEncoder(&object)
	encoder.SetEscapeHTML(false)
	write := func(before byte, text string) {
		object.WriteByte(before)
		_ = encoder.Encode(text)          // a string always encodes
		object.Truncate(object.Len() - 1) // its newline
	}
	before := byte('{')
	for _, field := range fields {
		write(before, field.Name)
		write(':', field.Value)
		before = ','
	}
	return object.String() + "}"
}
