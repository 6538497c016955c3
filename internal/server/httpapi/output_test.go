package httpapi

import (
	"slices"
	"testing"
	"unicode/utf8"
)

func FuzzTextJoiner(f *testing.F) {
	for size := range uint8(6) {
		f.Add([]byte("aé€😀z"), size)
		f.Add([]byte("\xf0\x9f\xff\x80\x80\x80\x80€\xe2\x82"), size)
	}
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		var joiner textJoiner
		var joined []byte
		var decoded []rune
		for chunk := range slices.Chunk(data, int(size)+1) {
			whole := joiner.whole(chunk)
			joined, decoded = append(joined, whole...), append(decoded, []rune(string(whole))...)
			if utf8.FullRune(joiner.held) {
				t.Fatalf("it holds back %q, which is whole", joiner.held)
			}
		}
		if string(joined)+string(joiner.held) != string(data) || string(decoded)+string([]rune(string(joiner.held))) != string([]rune(string(data))) {
			t.Fatalf("got %q, which reads as %q", joined, string(decoded))
		}
	})
}
