package rows

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"
)

// arrayOfObjects matches what is meant as many rows, whatever its file is called.
var arrayOfObjects = regexp.MustCompile(`^\s*\[\s*\{`)

// jsonReader knows the line of each value that it reads.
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
		if err == nil {
			err = l.add(row)
		}
		if err != nil {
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

// isLoneArray is also true of an array that is broken, so that the element at fault can be named.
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
	_, err := members.Token()
	for err == nil && members.More() {
		var name json.Token
		var member json.RawMessage
		if name, err = members.Token(); err == nil {
			err = members.Decode(&member)
		}
		if err != nil {
			return row, notJSON(line, err)
		}
		field := Field{Name: name.(string)}
		if string(member) != "null" {
			field.Value = textOf(member)
		}
		row.Fields = append(row.Fields, field)
	}
	return row, err
}

// textOf returns a string's content, and any other valid value as typed, less its spacing.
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
