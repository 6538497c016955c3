package opening

import "io"

const versionMark = " http/"

// WatchForHTTP passes on a stream whose opening was Other. The first line may still turn out to be an HTTP request,
// sent oddly or in pieces. Then found is called before the site gets the whole line, and its error ends the stream.
func WatchForHTTP(from io.Reader, found func() error) io.Reader {
	return &lineWatch{from: from, found: found}
}

type lineWatch struct {
	from  io.Reader
	found func() error
	// begun is set after the blank lines that servers skip, and over at the first line's end.
	begun, over bool
	// matched is how many bytes of versionMark the latest input has matched.
	matched int
	err     error
}

func (w *lineWatch) Read(p []byte) (int, error) {
	if w.err != nil {
		return 0, w.err
	}
	size, err := w.from.Read(p)
	for i := 0; i < size && !w.over; i++ {
		if !w.scan(p[i]) {
			continue
		}
		w.over = true
		w.err = w.found()
		if w.err != nil {
			return 0, w.err
		}
	}
	return size, err
}

// scan takes the next byte, and reports whether it completes versionMark, in any case and after any white space.
func (w *lineWatch) scan(b byte) (isHTTP bool) {
	switch {
	case b == '\n':
		w.over = w.begun
		w.matched = 0
	case b == ' ' || (b >= '\t' && b <= '\r'):
		w.matched = 1
	case b == versionMark[w.matched] || (w.matched > 0 && b >= 'A' && b <= 'Z' && b+'a'-'A' == versionMark[w.matched]):
		w.begun = true
		w.matched++
	default:
		w.begun = true
		w.matched = 0
	}
	return w.matched == len(versionMark)
}
