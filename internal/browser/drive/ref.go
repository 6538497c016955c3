package drive

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// ref names a node of one document. A node's id alone is ambiguous, since each process counts from 1.
type ref struct {
	node     int
	document string
}

var refPattern = regexp.MustCompile(`^e([1-9]\d{0,8})-([a-z2-7]{6})$`)

func (r ref) String() string { return fmt.Sprintf("e%d-%s", r.node, r.document) }

func parseRef(text string) (ref, bool) {
	parts := refPattern.FindStringSubmatch(text)
	if parts == nil {
		return ref{}, false
	}
	node, err := strconv.Atoi(parts[1])
	return ref{node, parts[2]}, err == nil
}

// document returns an id for the frame's current document. The id is short, since a model reads it in every ref.
func (f *frame) document() string {
	sum := sha256.Sum256([]byte(f.id + " " + f.loaderID))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:5])[:6])
}
