package cookies

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"
)

// object is a JSON object whose keys are normalised by fold. fault is the error of the first unreadable field.
type object struct {
	fields map[string]json.RawMessage
	fault  error
}

func asObject(raw json.RawMessage) (*object, bool) {
	var written map[string]json.RawMessage
	if json.Unmarshal(raw, &written) != nil || written == nil {
		return &object{}, false
	}
	folded := &object{fields: make(map[string]json.RawMessage, len(written))}
	// The keys are sorted, so that the same spelling of a key always wins.
	for _, key := range slices.Sorted(maps.Keys(written)) {
		folded.set(fold(key), written[key])
	}
	return folded, true
}

// set stores a field, unless it is empty and would hide another spelling of its key.
func (o *object) set(foldedKey string, raw json.RawMessage) {
	if o.fields[foldedKey] == nil || !emptyValue.Match(raw) {
		o.fields[foldedKey] = raw
	}
}

// get returns nil for a field that is missing or null.
func (o *object) get(key string) json.RawMessage {
	if raw := o.fields[fold(key)]; string(raw) != "null" {
		return raw
	}
	return nil
}

// has reports whether any of the keys is there, even as null.
func (o *object) has(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return o.fields[fold(key)] != nil })
}

// text returns the first of the fields that is not empty. A number or a boolean comes as it was written.
func (o *object) text(keys ...string) (text string) {
	for _, key := range keys {
		switch raw := o.get(key); {
		case raw == nil || string(raw) == `""`:
			continue
		case raw[0] == '{' || raw[0] == '[':
			o.fail(fmt.Errorf("its %s is a list or an object", key))
		case !utf8.Valid(raw): // decoding would silently replace the bytes
			o.fail(errNotUTF8)
		case json.Unmarshal(raw, &text) != nil:
			text = string(raw)
		}
		break
	}
	return text
}

func (o *object) fail(err error) {
	if o.fault == nil {
		o.fault = err
	}
}

var errNotAList = errors.New("it is not a list")

// elements returns an array's elements, up to one past the limit.
// A lone object counts as a list of one, as PowerShell writes it.
func elements(raw json.RawMessage, limit int) ([]json.RawMessage, error) {
	switch {
	case raw == nil:
		return nil, nil
	case raw[0] == '{':
		return []json.RawMessage{raw}, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if opening, err := decoder.Token(); err != nil || opening != json.Delim('[') {
		return nil, errNotAList
	}
	var list []json.RawMessage
	for decoder.More() && len(list) <= limit {
		var element json.RawMessage
		if decoder.Decode(&element) != nil {
			return nil, errNotAList
		}
		list = append(list, element)
	}
	return list, nil
}
