package gateway

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// An oddity is one way in which a reply departs from the standard, or from the usual.
type oddity struct {
	name  string
	apply func(*oddReply)
}

// oddities makes one of each text.
func oddities(kind string, apply func(r *oddReply, text string), texts ...string) (made []oddity) {
	for _, text := range texts {
		made = append(made, oddity{fmt.Sprintf("%s %.60q", kind, text), func(r *oddReply) { apply(r, text) }})
	}
	return made
}

func addLines(r *oddReply, text string) { r.lines = append(r.lines, strings.Split(text, "|")...) }

func setFraming(r *oddReply, text string) {
	r.framing = slices.DeleteFunc(strings.Split(text, "|"), func(line string) bool { return line == "" })
}

func setStatus(r *oddReply, text string) { r.status = text }

func useChunks(r *oddReply) {
	r.framing, r.chunk, r.lastChunk = []string{"Transfer-Encoding: chunked"}, "%x\r\n%s\r\n", "0\r\n\r\n"
}

// newCookie is the value of each HttpOnly cookie that an odd reply sets.
const newCookie = "new-cookie-0123456789"

var oddStarts = slices.Concat(
	oddities("status", setStatus,
		"HTTP/1.1 200", "HTTP/1.1 200 ", "HTTP/1.1  404  Gone", "HTTP/1.1 200OK", "HTTP/1.1 OK", "HTTP/1.1", "HTTP",
		"http/1.1 201 x", "HTTP/1.0 200 OK", "HTTP/2.0 200 OK", "HTTP/2 200", "HTTP/1.2 200 OK", "HTTP/0.9 200 OK",
		"HTTP/11.1 200 OK", "HTTP 500 x", "HTTP/1.1\t404\tx", "HTTP/1.1 0404 x", "HTTP/1.1 999 x", "HTTP/1.1 600",
		"HTTP/1.1 -200 x", "HTTP/1.1 200 \xe4\x01"+tokenValue, "HTTP/1.1 204 x", "HTTP/1.1 205 x",
		"HTTP/1.1 302 no Location", "HTTP/1.1 502 the site's own"),
	oddities("before", func(r *oddReply, text string) { r.before = text },
		"\r\n", "\n", "\r\n\r\n", " ", "\xef\xbb\xbf", "junk", "more junk", "HTTP/1.1 100 Continue\r\n\r\n",
		"HTTP/1.1 101 x\r\n\r\n", "HTTP/1.1 103 x\nno colon\nX-Early: "+tokenValue+"\n\n",
		strings.Repeat("HTTP/1.1 102 x\r\n\r\n", 9)),
)

var oddHeaders = slices.Concat(
	oddities("line break", func(r *oddReply, text string) { r.lineBreak = text }, "\n"),
	oddities("lines", addLines,
		"no colon "+tokenValue, "X-\xc3\xa4: 1", "X Y: 1", ": no name", "X-Space : 1", "X-Tab\t:\t1\t", "X-Empty:",
		"X(y): 1", "X-Fold: a| b|\t c", "no colon| X-Not-Folded: 1", "X-Fold:| "+tokenValue, "X-Blank: a| |X-Next: b",
		"X-Cr: a\rX-Next: b", "X-Cr: a\r", "X-Control: a\x01\x7fb", "X-Latin: \xe4\xff", "X-Nul: a\x00b",
		"X-Twice: 1|x-twice: 2", "Pragma: no-cache", "Connection: X-Named, Content-Encoding|X-Named: 1",
		"Trailer: Content-Length, a b", "X-Long: "+strings.Repeat("x", 9000), "Location: /a|Location: /b",
		"Content-Type: text/html", "Set-Cookie : a="+newCookie+"; HttpOnly", "set-cookie: a="+newCookie+";| HttpOnly",
		"X: 1\rSet-Cookie: a="+newCookie+"; HttpOnly", "no colon| Set-Cookie: a="+newCookie+"; HttpOnly",
		"Set-Cookie: a="+newCookie+"; HttpOnly\x01"),
)

var oddFramings = slices.Concat(
	oddities("framing", setFraming,
		"", "Content-Length: LENGTH|Content-Length: LENGTH", "Content-Length: LENGTH, LENGTH",
		"Content-Length: +LENGTH", "Content-Length: -1", "Content-Length: 00LENGTH", "Content-Length:",
		"Content-Length: LENGTH bytes", "Content-Length: 0x10", "Content-Length: 99999999999999999999",
		"Content-Length : LENGTH", "Content-Length:| LENGTH", "Content-Length: 0", "Content-Length: LENGTH0",
		"Content-Length: LENGTH|Content-Length: 1", "Transfer-Encoding: identity", "Transfer-Encoding:",
		"Transfer-Encoding: identity|Content-Length: LENGTH", "Transfer-Encoding: none|Content-Length: LENGTH"),
	oddities("chunked", func(r *oddReply, text string) { useChunks(r); setFraming(r, text) },
		"Transfer-Encoding: chunked", "Transfer-Encoding: chunked|Transfer-Encoding: chunked",
		"Transfer-Encoding: chunked, chunked", "Transfer-Encoding: identity, Chunked",
		"Transfer-Encoding: chunked, identity", "Transfer-Encoding: gzip, chunked",
		"Transfer-Encoding: chunked|Content-Length: 3",
		"Content-Length: x|Content-Length: y|Transfer-Encoding : chunked"),
	oddities("chunk", func(r *oddReply, text string) { useChunks(r); r.chunk = text },
		"%x\n%s\n", "%X   \r\n%s\r\n", "%020x\r\n%s\r\n", "%x;a=\"b\"\r\n%s\r\n", "%x ;a\r\n%s\n",
		"%x;"+strings.Repeat("x", 5000)+"\r\n%s\r\n", "0x%x\r\n%s\r\n", " %x\r\n%s\r\n", "%x\r\n%s"),
	oddities("last chunk", func(r *oddReply, text string) { useChunks(r); r.lastChunk = text },
		"0\n\n", "000 \r\n\r\n", "0;x\r\nno colon\r\n\r\n", "0\r\nX-Late: "+strings.Repeat("x", 5000)+"\r\n\r\n",
		"0\r\n", "", "0\r\nSet-Cookie: a="+newCookie+"; HttpOnly\r\n\r\n"),
	oddities("after", func(r *oddReply, text string) { r.after = text },
		"\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nextra"),
)

func compressed(coding, text string) string {
	var packed bytes.Buffer
	open := map[string]func() io.WriteCloser{
		"gzip": func() io.WriteCloser { return gzip.NewWriter(&packed) },
		"zlib": func() io.WriteCloser { return zlib.NewWriter(&packed) },
		"raw":  func() io.WriteCloser { return must(flate.NewWriter(&packed, flate.BestSpeed)) },
		"br":   func() io.WriteCloser { return brotli.NewWriterLevel(&packed, brotli.BestSpeed) },
		"zstd": func() io.WriteCloser { return must(zstd.NewWriter(&packed, zstd.WithEncoderConcurrency(1))) },
	}
	w := open[coding]()
	must(io.WriteString(w, text))
	hangUp(w) // a buffer takes all
	return packed.String()
}

// encode takes a label, and after a colon the steps that make the body.
func encode(r *oddReply, text string) {
	label, steps, _ := strings.Cut(text, ":")
	r.lines = append(r.lines, "Content-Encoding: "+label)
	for step := range strings.FieldsSeq(steps) {
		switch step {
		case "stray":
			r.body += "\r\n<!-- " + tokenValue + " -->"
		case "cut":
			r.body = r.body[:len(r.body)-4]
		case "checksum":
			r.body = r.body[:len(r.body)-8] + "12345678"
		default:
			r.body = compressed(step, r.body)
		}
	}
}

var oddEncodings = oddities("encoding", encode,
	"none", "UTF-8", "aws-chunked", "identity", "", "binary, 8bit", "UTF-8, gzip", "gzip", "gzip:gzip", "X-GZIP:gzip",
	"gzip:gzip stray", "gzip:gzip cut", "gzip:gzip checksum", "gzip, gzip:gzip gzip", "deflate:zlib", "deflate:raw",
	"deflate:zlib stray", "deflate:zlib cut", "br:br", "br:br stray", "zstd:zstd", "gzip, br:gzip br")

// oddInHTTP2 are what HTTP/2 leaves room for.
// A wrong Content-Length is left out: Chromium ignores it there, and net/http does not.
var oddInHTTP2 = [][]oddity{
	oddities("status", setStatus, "HTTP/2 404", "HTTP/2 999", "HTTP/2 302"),
	oddities("lines", addLines,
		"X-Latin: \xe4\xff", "X-Empty: ", "X-Twice: 1|x-twice: 2", "Set-Cookie: a="+newCookie+"; HttpOnly"),
	oddEncodings,
	oddities("framing", setFraming, "", "Content-Length: LENGTH|Content-Length: LENGTH", "Content-Length: LENGTH bytes"),
}

var oddInHTTP1 = [][]oddity{oddStarts, oddHeaders, oddEncodings, oddFramings}

// oddReplies returns each oddity alone, and then mixes of one from each of several groups.
func oddReplies(random *rand.Rand, groups [][]oddity, mixes int) map[string]oddReply {
	replies := map[string]oddReply{}
	add := func(chosen ...oddity) {
		// The secret straddles the middle, where a chunk ends.
		reply := plainReply("text/plain", "The token is "+tokenValue+", it is said.")
		reply.lines = append(reply.lines, "X-Echo: "+tokenValue)
		var names []string
		for _, each := range chosen {
			each.apply(&reply)
			names = append(names, each.name)
		}
		replies[strings.Join(names, " + ")] = reply
	}
	for _, each := range slices.Concat(groups...) {
		add(each)
	}
	for range mixes {
		var chosen []oddity
		for _, group := range groups {
			if random.IntN(4) > 0 {
				chosen = append(chosen, group[random.IntN(len(group))])
			}
		}
		add(chosen...)
	}
	return replies
}

var targetParts = []string{
	"/", "/", "//", "a", "%", "%%", "%2", "%zz", "%25", "%2f", "%2F", "%2e", "%00", "%ff", "%u1234", ".", "..", "/./",
	"/../", "?", "?", "&", "=", ";", ":", "@", "*", "+", " ", "|", "^", "`", "{", "}", "[", "]", "<", "\"", "'", "\\",
	"~", "!", "$", ",", "(", "ä", "\x7f", "http://b.example",
}

// oddTargets returns what a page may ask for. Chromium escapes and resolves some of it.
func oddTargets(random *rand.Rand, generated int) []string {
	targets := []string{
		"/50%-off", "/100%", "//", "//a|b%", "//b.example/%", "/a//b/", "/?", "/a??", "/a?b=%&c=%zz;d", "/%00malformed",
		"/%2500too-large", "/" + strings.Repeat("%", 9000), "//" + strings.Repeat("%", 9000),
	}
	for range generated {
		target := "/"
		for range 1 + random.IntN(6) {
			target += targetParts[random.IntN(len(targetParts))]
		}
		targets = append(targets, target)
	}
	return targets
}
