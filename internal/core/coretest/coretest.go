// Package coretest helps tests pin how records are stored and sent.
package coretest

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
)

// Filled returns a T in which every exported field has a value of its own, and every list and map has one element.
//
// A value depends only on the seed and on the field's JSON name, so it survives a rename that keeps that name.
// Booleans cannot all differ, so a test that must tell them apart uses several seeds.
func Filled[T any](seed int) T {
	var record T
	fill(reflect.ValueOf(&record).Elem(), "", seed)
	return record
}

func fill(value reflect.Value, path string, seed int) {
	text := fmt.Sprintf("%s/%02d", strings.TrimPrefix(path, "."), seed)
	sum := sha256.Sum256([]byte(text))
	number := int64(binary.BigEndian.Uint32(sum[:])>>2) + 1

	switch field := value.Addr().Interface().(type) {
	case *time.Time:
		*field = time.UnixMilli(number).UTC()
		return
	case *time.Duration:
		*field = time.Duration(number) * time.Millisecond
		return
	case *[]byte:
		*field = []byte("\x00\xff" + text)
		return
	case *map[string]string:
		*field = map[string]string{"key": text}
		return
	case *map[string]any:
		*field = map[string]any{"key": text}
		return
	}
	switch value.Kind() {
	case reflect.String:
		value.SetString(text)
	case reflect.Bool:
		value.SetBool(number%2 == 0)
	case reflect.Int, reflect.Int64:
		value.SetInt(number)
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0), path, seed)
	case reflect.Struct:
		for field, member := range value.Fields() {
			if field.IsExported() {
				jsonName, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				fill(member, path+"."+cmp.Or(jsonName, field.Name), seed)
			}
		}
	default:
		panic(fmt.Sprintf("cannot fill %s, which is a %s", path, value.Type()))
	}
}

// Golden fails the test unless a file has the given text. With UPDATE_GOLDEN set, it writes the file first.
func Golden(t *testing.T, path, got string) {
	t.Helper()
	if os.Getenv("UPDATE_GOLDEN") != "" {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	const end = "(the end)"
	gotLines, wantLines := strings.Split(got+end, "\n"), strings.Split(string(want)+end, "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Fatalf("%s:%d differs; if you have only added a field, run the test with UPDATE_GOLDEN=1\n got: %s\nwant: %s",
				path, i+1, gotLines[i], wantLines[i])
		}
	}
}
