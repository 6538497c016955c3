package decode

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	maxJSONDepth = 64
	// maxJSONNameBytes bounds the name that is copied for each value inside a container.
	maxJSONNameBytes = 4096
)

var errTooLarge = errors.New("the JSON has too many fields, or is nested too deeply")

// parsedJSON is a text that has been read as JSON, as far as it is JSON.
type parsedJSON struct {
	// value has a json.Number for each number.
	value  any
	fields []Field
	valid  bool
	// repeats is set if an object has two keys that differ at most in case. Sites take the first, or the last.
	repeats  bool
	tooLarge bool
	// containers counts its objects and arrays.
	containers int
}

// jsonReader reads JSON token by token, since json.Unmarshal drops repeated keys in silence.
type jsonReader struct {
	decoder    *json.Decoder
	found      fieldList
	repeats    bool
	containers int
}

func parseJSON(text string) parsedJSON {
	r := jsonReader{decoder: json.NewDecoder(strings.NewReader(text))}
	r.decoder.UseNumber()
	value, err := r.readValue("", 0)
	parsed := parsedJSON{
		value: value, fields: r.found.fields, repeats: r.repeats, containers: r.containers,
		tooLarge: errors.Is(err, errTooLarge),
	}
	if err == nil {
		_, err = r.decoder.Token()
		parsed.valid = errors.Is(err, io.EOF) && utf8.ValidString(text)
	}
	return parsed
}

func (r *jsonReader) readValue(name string, depth int) (any, error) {
	token, err := r.decoder.Token()
	if err != nil {
		return nil, err
	}
	if depth > maxJSONDepth || len(name) > maxJSONNameBytes {
		return nil, errTooLarge
	}
	switch value := token.(type) {
	case json.Delim:
		r.containers++
		if r.containers > MaxFields {
			return nil, errTooLarge
		}
		if value == '{' {
			return r.readObject(name, depth)
		}
		return r.readArray(name, depth)
	case string:
		return value, r.add(name, value, Text)
	case nil:
		return nil, r.add(name, "null", Literal)
	}
	return token, r.add(name, fmt.Sprint(token), Literal)
}

func (r *jsonReader) readObject(name string, depth int) (any, error) {
	object, seen := map[string]any{}, map[string]bool{}
	for r.decoder.More() {
		token, err := r.decoder.Token()
		if err != nil {
			return nil, err
		}
		key, _ := token.(string) // the decoder accepts no other token here
		caseless := strings.ToLower(strings.ToUpper(key))
		r.repeats = r.repeats || seen[caseless]
		seen[caseless] = true
		object[key], err = r.readValue(childName(name, keyEscaper.Replace(key), depth), depth+1)
		if err != nil {
			return nil, err
		}
	}
	return object, r.endContainer(name, len(object) == 0, "{}")
}

func (r *jsonReader) readArray(name string, depth int) (any, error) {
	array := []any{}
	for r.decoder.More() {
		item, err := r.readValue(childName(name, strconv.Itoa(len(array)), depth), depth+1)
		if err != nil {
			return nil, err
		}
		array = append(array, item)
	}
	return array, r.endContainer(name, len(array) == 0, "[]")
}

// endContainer reads the end of an object or an array. An empty one is a field of its own.
func (r *jsonReader) endContainer(name string, isEmpty bool, asEmpty string) error {
	if _, err := r.decoder.Token(); err != nil {
		return err
	}
	if isEmpty {
		return r.add(name, asEmpty, Literal)
	}
	return nil
}

// keyEscaper keeps the key "a.b" from passing for the key "b" inside "a".
var keyEscaper = strings.NewReplacer(`\`, `\\`, ".", `\.`)

func childName(parent, child string, depth int) string {
	if depth == 0 {
		return child
	}
	return parent + "." + child
}

func (r *jsonReader) add(name, value string, kind FieldKind) error {
	if !r.found.add(Field{Name: NameOf(name), Value: value, Kind: kind}) {
		return errTooLarge
	}
	return nil
}
