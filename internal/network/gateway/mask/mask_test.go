package mask

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
)

const value = `s3/cr+et "<k>" \z`

func TestEachSpellingIsMasked(t *testing.T) {
	masks := New("", value)
	for _, form := range []string{
		value, `s3/cr+et \"<k>\" \\z`, `s3\/cr+et \"<k>\" \\z`, `s3/cr+et \"\u003ck\u003e\" \\z`,
		`s3%2Fcr%2Bet+%22%3Ck%3E%22+%5Cz`, `s3%2Fcr%2Bet%20%22%3Ck%3E%22%20%5Cz`, `s3/cr+et &#34;&lt;k&gt;&#34; \z`,
	} {
		if got, want := masks.Text("a"+form+"b"+form), "a"+strings.Repeat("*", len(form))+"b"+strings.Repeat("*", len(form)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	for _, user := range []string{"", "u:", "us:", "use:"} {
		encoded := base64.StdEncoding.EncodeToString([]byte(user + value))
		if got := masks.Text(encoded); strings.Count(got, "*") < len(value)*4/3-1 {
			t.Errorf("%s became %s", encoded, got)
		}
	}
	if !New("AbCdEfGh").InAnyCase("X-Abcdefgh") || New("type").InAnyCase("Content-Type") || !New("").Empty() {
		t.Error("headers' names, or an empty value")
	}
}

// pieces reads as the given pieces, and waits before each.
type pieces struct {
	list []string
	wait time.Duration
}

func (p *pieces) Read(into []byte) (int, error) {
	if len(p.list) == 0 {
		return 0, io.EOF
	}
	time.Sleep(p.wait)
	size := copy(into, p.list[0])
	if p.list[0] = p.list[0][size:]; p.list[0] == "" {
		p.list = p.list[1:]
	}
	return size, nil
}

// writes keeps each write apart.
type writes []string

func (w *writes) Write(p []byte) (int, error) {
	*w = append(*w, string(p))
	return len(p), nil
}

func copied(t *testing.T, masks Set, wait time.Duration, list ...string) (out writes) {
	synctest.Test(t, func(t *testing.T) {
		if err := masks.Copy(&out, &pieces{list, wait}, time.Second); err != nil {
			t.Fatal(err)
		}
	})
	return out
}

func TestNoCutOrPauseLetsAValueThrough(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		secret := rapid.StringMatching(`[abc]{1,5}`).Draw(r, "value")
		list := rapid.SliceOfN(rapid.StringMatching(`[abcd\n]{1,6}`), 0, 12).Draw(r, "pieces")
		whole, wait := strings.Join(list, ""), rapid.SampledFrom([]time.Duration{0, time.Minute}).Draw(r, "wait")
		if got := strings.Join(copied(t, New(secret), wait, list...), ""); got != strings.ReplaceAll(whole, secret, strings.Repeat("*", len(secret))) {
			r.Fatalf("%q became %q", whole, got)
		}
	})
}

func TestWhatIsHeldBackTellsNothingOfTheValue(t *testing.T) {
	right, wrong := copied(t, New("abcdefgh"), 0, "a long guess: abc", "!"), copied(t, New("abcdefgh"), 0, "a long guess: abx", "!")
	if len(right) != len(wrong) || len(right[0]) != len(wrong[0]) {
		t.Errorf("a right guess comes as %q, and a wrong one as %q", right, wrong)
	}
}

func TestStreamsAreNotHeldUp(t *testing.T) {
	if got := copied(t, New(value), 0, "data: 1\n\n", "data: 2\n\n"); len(got) != 2 || got[0] != "data: 1\n\n" {
		t.Errorf("lines came as %q", got)
	}
	if got := copied(t, New(value), time.Minute, "tick", "tock"); len(got) != 2 || got[0] != "tick" {
		t.Errorf("what ends in no line came as %q", got)
	}
}

func TestAStreamThatBreaksGivesUpNoPartOfAValue(t *testing.T) {
	var out bytes.Buffer
	broken := errors.New("broken")
	err := New(value).Copy(&out, io.MultiReader(strings.NewReader("line\n"+value[:9]), iotest.ErrReader(broken)), time.Hour)
	if !errors.Is(err, broken) || out.String() != "line\n" {
		t.Errorf("got %q, %v", &out, err)
	}
}

const text, binaryData, ping = 1, 2, 9

func frame(first byte, payload string) []byte {
	var out bytes.Buffer
	_ = writeFrame(&out, first, []byte(payload)) // a buffer takes all
	return out.Bytes()
}

// messagesIn returns each whole message, after its opcode.
func messagesIn(stream []byte) (messages []string) {
	var partial string
	for from := bytes.NewReader(stream); ; {
		first, length, err := readFrameHeader(from)
		if err != nil || length > uint64(from.Len()) {
			return messages
		}
		payload := make([]byte, length)
		_, _ = from.Read(payload) // it has that many
		switch opcode := first & opcodeBits; {
		case opcode&controlBit != 0:
			messages = append(messages, string([]byte{opcode})+string(payload))
			continue
		case opcode != continuation:
			partial = string([]byte{opcode})
		}
		if partial += string(payload); first&finalBit != 0 {
			messages = append(messages, partial)
		}
	}
}

func TestWebSocketMessagesAreMaskedAcrossFragments(t *testing.T) {
	stars, padding := strings.Repeat("*", len(value)), strings.Repeat("x", fragmentSize-5)
	var out bytes.Buffer
	err := New(value).CopyWebSocket(&out, iotest.HalfReader(bytes.NewReader(bytes.Join([][]byte{
		frame(text, "a "+value[:4]), frame(finalBit|ping, value), frame(continuation, ""), frame(finalBit|continuation, value[4:]),
		frame(finalBit|binaryData, padding+value+padding), frame(finalBit|text, value[:4]),
	}, nil))))
	want := []string{"\x09" + stars, "\x01a " + stars, "\x02" + padding + stars + padding, "\x01" + value[:4]}
	if got := messagesIn(out.Bytes()); err != nil || strings.Join(got, "|") != strings.Join(want, "|") {
		t.Errorf("got %.60q, %v", got, err)
	}
	for name, bad := range map[string][]byte{
		"compressed": frame(finalBit|0x40|text, "x"), "masked": {finalBit | text, maskedBit, 1, 2, 3, 4},
		"a stray continuation": frame(finalBit|continuation, "x"), "a long ping": frame(finalBit|ping, padding),
	} {
		if err := New(value).CopyWebSocket(io.Discard, bytes.NewReader(bad)); !errors.Is(err, errBadFrame) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzWebSocket(f *testing.F) {
	f.Add(append(frame(text, "abc"), frame(finalBit|continuation, "def")...))
	f.Add(frame(finalBit|ping, "abcdef"))
	f.Add([]byte{finalBit | text, eightByteLength, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 'a'})
	masks := New("abcdef")
	f.Fuzz(func(t *testing.T, stream []byte) {
		var out bytes.Buffer
		err := masks.CopyWebSocket(&out, bytes.NewReader(stream))
		sent, got := messagesIn(stream), messagesIn(out.Bytes())
		if len(got) > len(sent) || (err == nil && len(got) != len(sent)) {
			t.Fatalf("%d messages became %d", len(sent), len(got))
		}
		for i := range got {
			if got[i] != masks.Text(sent[i]) {
				t.Fatalf("%q became %q", sent[i], got[i])
			}
		}
	})
}
