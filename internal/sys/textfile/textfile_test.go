package textfile

import (
	"strings"
	"testing"
)

func TestIsWesternCSV(t *testing.T) {
	for data, want := range map[string]bool{
		"caf\xe9 \x80":                         true,
		"Gr\xf6\xdfe":                          true,
		strings.Repeat("a,b\n", 5000) + "\xe9": true,
		"a,b":                                  false,
		"é,1":                                  false,
		"caf\xe9\né":                           false, // two encodings in one file
		"\ufeffcaf\xe9":                        false,
		"\xff\xfe\xe9\x00":                     false, // UTF-16
		"id,\xff\xe1\xeb\xee\xea\xee":          false, // Russian in Windows-1251
		"id,\x82\xe8\x82\xf1\x82\xb2":          false, // Japanese in Shift JIS
	} {
		if got := IsWesternCSV([]byte(data)); got != want {
			t.Errorf("%.40q: got %t", data, got)
		}
	}
}

func TestDecodeLeavesAFileWithoutAMarkUnchanged(t *testing.T) {
	const script = "#!/bin/sh\n\xe9\x00\xff"
	if text, err := Decode([]byte(script)); err != nil || string(text) != script {
		t.Errorf("got %q, %v", text, err)
	}
}
