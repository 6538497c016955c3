package opening

import "io"

const versionMark = " http/"

// WatchForHTTP passes on a stream whose opening was Other. If its first line turns out to be
// a request after all, sent oddly or in pieces, found is called before the site has that line. Its error ends the stream.
func WatchForHTTP(from io.Reader, found func() error) io.Reader {
	return &lineWatch{from: from, found: found}
}

type lineWatch struct {
	from  io.Reader
	found func() error
	// begun is set after the blank lines that servers skip, and over at the line's end.
	begun, over bool
	matched     int
	err         error
}

func (w *lineWatch) Read(p []byte) (int, error) {
	if w.err != nil {
		return 0, w.err
	}
	size, err := w.from.Read(p)
	for i := 0; i < size && !w.over; i++ {
		if w.see(p[i]) {
			if w.over, w.err = true, w.found(); w.err != nil {
				return 0, w.err
			}
		}
	}
	return size, err
}

func (w *lineWatch) see(b byte) (isHTTP bool) {
	switch {
	case b == '\n':
		w.over, w.matched = w.begun, 0
	case b == ' ' || (b >= '\t' && b <= '\r'):
		w.matched = 1
	case b == versionMark[w.matched] || (w.matched > 0 && b >= 'A' && b <= 'Z' && b+'a'-'A' == versionMark[w.matched]):
		w.begun, w.matched = true, w.matched+1
	default:
		w.begun, w.matched = true, 0
	}
	return w.matched == len(versionMark)
}
