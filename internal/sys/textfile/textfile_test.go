package textfile

import (
	"strings"
	"testing"
)

func TestDecodeSpreadsheet(t *testing.T) {
	lateAccent := strings.Repeat("a,b\n", 5000) + "é"
	for _, c := range []struct {
		data, want string
		guessed    bool
	}{
		{"é,1", "é,1", false},
		{lateAccent, lateAccent, false},
		{"<meta charset=koi8-r>é", "<meta charset=koi8-r>é", false},
		{"é<meta charset=koi8-r>", "é<meta charset=koi8-r>", false},
		{"a,b", "a,b", false},
		{lateAccent[:len(lateAccent)-2] + "\xe9", lateAccent, true},
		{"\ufeffé", "é", false},
		{"\xff\xfe\xe9\x00", "é", false},
		{"\xfe\xff\x00\xe9", "é", false},
		{"caf\xe9 \x80", "café €", true},
	} {
		text, guessed, err := DecodeSpreadsheet([]byte(c.data))
		if err != nil || string(text) != c.want || guessed != c.guessed {
			t.Errorf("%.40q: got %.40q, %t, %v", c.data, text, guessed, err)
		}
	}
}

func TestDecodeLeavesAFileWithoutAMarkUnchanged(t *testing.T) {
	const script = "#!/bin/sh\n\xe9\x00\xff"
	if text, err := Decode([]byte(script)); err != nil || string(text) != script {
		t.Errorf("got %q, %v", text, err)
	}
}
