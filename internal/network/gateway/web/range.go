package web

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
)

var (
	oneRange  = regexp.MustCompile(`^bytes=(\d{0,18})-(\d{0,18})$`)
	sentRange = regexp.MustCompile(`^bytes (\d{1,18})-(\d{1,18})/(\d+|\*)$`)
)

// span is the part of a body that a guest asked for. An end that it left open is -1.
// With no first byte, last is a count from the body's end.
type span struct{ first, last int64 }

func numberIn(digits string) int64 {
	number, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return -1
	}
	return number
}

// widenRange asks for margin more bytes on each side, so that no value can be
// fetched in halves. A request for several ranges gets the whole body, as HTTP allows.
func widenRange(header http.Header, margin int64) *span {
	parts := oneRange.FindStringSubmatch(header.Get("Range"))
	header.Del("Range")
	if parts == nil {
		return nil
	}
	asked := span{numberIn(parts[1]), numberIn(parts[2])}
	switch {
	case asked.first < 0 && asked.last < 0:
		return nil
	case asked.first < 0:
		header.Set("Range", fmt.Sprintf("bytes=-%d", asked.last+margin))
	case asked.last < 0:
		header.Set("Range", fmt.Sprintf("bytes=%d-", max(0, asked.first-margin)))
	default:
		header.Set("Range", fmt.Sprintf("bytes=%d-%d", max(0, asked.first-margin), asked.last+margin))
	}
	return &asked
}

// narrow cuts a masked reply down to what was asked for.
func (asked *span) narrow(reply *http.Response) error {
	if reply.StatusCode != http.StatusPartialContent {
		return nil
	}
	parts := sentRange.FindStringSubmatch(reply.Header.Get("Content-Range"))
	if asked == nil || parts == nil {
		return errUnreadable
	}
	sent := span{numberIn(parts[1]), numberIn(parts[2])}
	kept := span{max(sent.first, asked.first), sent.last}
	if asked.first < 0 {
		kept.first = max(sent.first, sent.last+1-asked.last)
	} else if asked.last >= 0 {
		kept.last = min(sent.last, asked.last)
	}
	reply.Header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%s", kept.first, kept.last, parts[3]))
	reply.ContentLength = max(0, kept.last+1-kept.first)
	if reply.ContentLength == 0 {
		reply.StatusCode = http.StatusRequestedRangeNotSatisfiable
		reply.Header.Set("Content-Range", "bytes */"+parts[3])
	}
	reply.Header.Set("Content-Length", strconv.FormatInt(reply.ContentLength, 10))
	body := reply.Body
	reply.Body = newFiltered(body, func(to io.Writer) error {
		if _, err := io.CopyN(io.Discard, body, min(kept.first, sent.last+1)-sent.first); err != nil {
			return err
		}
		if _, err := io.CopyN(to, body, reply.ContentLength); err != nil {
			return err
		}
		_, _ = io.Copy(io.Discard, body) // only so that the connection can be used again
		return nil
	})
	return nil
}
