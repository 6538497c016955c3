package cookies

import "regexp"

// foreignFile is a kind of file that is often given in place of a cookie file.
type foreignFile struct {
	start *regexp.Regexp
	what  string
}

// A pattern cannot name a byte that is not UTF-8, and matches any such byte as U+FFFD.
var foreignFiles = []foreignFile{
	{regexp.MustCompile(`^SQLite format 3`), "is not text, but an SQLite database such as a browser's own"},
	{regexp.MustCompile(`^cook\x00`), "is not text, but Safari's own store"},
	{regexp.MustCompile(`^(PK\x03\x04|\x1f\x{fffd})`), "is not text, but an archive or a workbook"},
	{
		regexp.MustCompile(`^(\x{fffd}[\x02-\x05]|[\]}]q[\x00\x01]|\([ld]p\d+\r?\n|c[\w.]+\r?\n\w+\r?\n[pq])`),
		"is a Python pickle",
	},
	{
		regexp.MustCompile(`^(Salted__|U2FsdGVkX1|age-encryption\.org/|-----BEGIN |\$ANSIBLE_VAULT)`),
		"is encrypted, or is a key",
	},
	{regexp.MustCompile(`^\s*<[!?a-zA-Z]`), "is HTML or XML"},
	{regexp.MustCompile(`^\{\\rtf`), "is rich text"},
	{regexp.MustCompile(`^#!`), "is a script"},
}

// refuseForeignFile returns an error that names the kind of file, if its first bytes show that it is no cookie file.
func refuseForeignFile(text []byte) error {
	const enough = 200
	for _, kind := range foreignFiles {
		if kind.start.Match(text[:min(len(text), enough)]) {
			return invalid("the cookie file %s; %s", kind.what, giveAKnownFormat)
		}
	}
	return nil
}
