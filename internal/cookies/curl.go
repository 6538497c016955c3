package cookies

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// maxCommandBytes also bounds how deep the shell parser can recurse.
const maxCommandBytes = 64 << 10

var (
	startsWithCurl = regexp.MustCompile(`^\s*(?:\$ )?curl(?:\.exe)?\s`)
	// cmdSyntax matches a caret before the first quote or at the end of a line, where no single quote came earlier.
	cmdSyntax = regexp.MustCompile(`^[^']*?(\s\^"|\^ *\n)`)
	cmdCaret  = regexp.MustCompile(`(?s)\^ *\n\n?|\^.`)
	// bashSpecial is what bash would expand between double quotes, or an escape that hides it.
	bashSpecial = regexp.MustCompile("(?s)\\\\.|[$`]")
	// looseBreak is a line break that an editor or a chat has padded with spaces or blank lines.
	looseBreak = regexp.MustCompile(` \\[ \t]*\n\s*`)

	// Some versions of Firefox put cmd's carets into a command for bash, too.
	firefoxCarets = strings.NewReplacer("^&", "&", "^|", "|")
	firefoxAgent  = regexp.MustCompile(`'User-Agent: [^']*Firefox/`)

	errNotLiteral = invalid("the cURL command has a shell variable or runs another command; copy it from the browser again")
)

// The options of curl that take a value. The value of any other would be taken for a second URL, and refused.
const shortOptionsWithValue = "AbcCdDeEFHKmoPQrtTuUwxXyYz"

var longOptionsWithValue = []string{
	"--url", "--header", "--cookie", "--request", "--user-agent", "--referer", "--user", "--proxy", "--output",
	"--data", "--data-raw", "--data-binary", "--data-ascii", "--data-urlencode", "--json", "--form", "--form-string",
	"--cookie-jar", "--max-time", "--connect-timeout", "--retry", "--resolve", "--cacert", "--write-out",
}

// readCurl takes "Copy as cURL", for bash or for cmd. It runs nothing, and reads no file that the command names.
func (l *loader) readCurl(text string) error {
	if len(text) > maxCommandBytes {
		return invalid("the cURL command is over %d KiB; copy one request that has no large body", maxCommandBytes>>10)
	}
	text = strings.TrimPrefix(strings.TrimSpace(text), "$ ")
	if cmdSyntax.MatchString(text) {
		text = cmdToBash(text)
	} else if firefoxAgent.MatchString(text) {
		text = firefoxCarets.Replace(text)
	}
	commands, err := shellWords(looseBreak.ReplaceAllString(text, " "))
	if err != nil {
		return err
	}
	var requests []request
	for _, words := range commands {
		requests = append(requests, curlRequest(words[1:]))
	}
	return l.readRequests(requests, "the cURL command has no cookies; copy a request that the site got while you were logged in")
}

// cmdToBash undoes the carets with which browsers quote for cmd. What is left is quoted as for bash, but for $ and `.
func cmdToBash(text string) string {
	text = cmdCaret.ReplaceAllStringFunc(text, func(escape string) string {
		if strings.HasSuffix(escape, "\n") {
			return " "
		}
		return escape[1:]
	})
	return bashSpecial.ReplaceAllStringFunc(text, func(special string) string {
		if special[0] == '\\' {
			return special
		}
		return `\` + special
	})
}

// shellWords returns the words of each curl command.
func shellWords(text string) ([][]string, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		// The parser's own message may quote the command.
		line := uint(1)
		if bad, ok := errors.AsType[syntax.ParseError](err); ok {
			line = bad.Pos.Line()
		}
		return nil, invalid("the cURL command cannot be read at line %d; check that its quotes are closed, and that it is whole", line)
	}
	var commands [][]string
	for _, statement := range file.Stmts {
		call, ok := statement.Cmd.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 || !startsWithCurl.MatchString(call.Args[0].Lit()+" ") {
			return nil, invalid("the cURL command is mixed with other commands, or a line lacks the \\ at its end; copy it from the browser again")
		}
		var words []string
		for _, arg := range call.Args {
			word, err := literal(arg)
			if err != nil {
				return nil, err
			}
			words = append(words, word)
		}
		commands = append(commands, words)
	}
	return commands, nil
}

// literal removes a word's quotes. It refuses a word that a shell would have to expand.
func literal(word *syntax.Word) (string, error) {
	plain := true
	syntax.Walk(word, func(node syntax.Node) bool {
		switch node.(type) {
		case nil, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		default:
			plain = false
		}
		return plain
	})
	// A leading tilde would be looked up among this machine's users.
	if first, ok := word.Parts[0].(*syntax.Lit); !plain || ok && strings.HasPrefix(first.Value, "~") {
		return "", errNotLiteral
	}
	// With no Config, the package would use one that all goroutines share.
	text, err := expand.Literal(&expand.Config{}, word)
	if err != nil {
		return "", errNotLiteral
	}
	return text, nil
}

func curlRequest(args []string) request {
	var r request
	var urls []string
	var host string
	for len(args) > 0 {
		var option, value string
		option, value, args = nextCurlOption(args)
		switch option {
		case "--url":
			urls = append(urls, value)
		case "-b", "--cookie":
			if strings.Contains(value, "=") { // or else it names a file
				r.headers = append(r.headers, value)
			}
		case "-H", "--header":
			switch name, content, _ := strings.Cut(value, ":"); fold(name) {
			case "cookie":
				r.headers = append(r.headers, content)
			case "host":
				host = strings.TrimSpace(content)
			}
		}
	}
	if len(urls) != 1 {
		return r
	}
	// Browsers escape brackets, which curl would take for a range.
	r.url = strings.ReplaceAll(urls[0], `\`, "")
	if !strings.Contains(r.url, "://") {
		r.url = "http://" + r.url
	}
	if scheme, _, _ := strings.Cut(r.url, "://"); host != "" {
		r.url = scheme + "://" + host
	}
	return r
}

// nextCurlOption takes one option, and its value, from args. A bare URL comes as --url.
func nextCurlOption(args []string) (option, value string, rest []string) {
	option, rest = args[0], args[1:]
	switch {
	case !strings.HasPrefix(option, "-"):
		return "--url", option, rest
	case strings.HasPrefix(option, "--"):
		if name, attached, ok := strings.Cut(option, "="); ok || !slices.Contains(longOptionsWithValue, name) {
			return name, attached, rest
		}
	default:
		// Short options can be joined, and the value can follow at once, as in -sXPOST.
		at := strings.IndexAny(option, shortOptionsWithValue)
		if at < 0 {
			return option, "", rest
		}
		option, value = "-"+option[at:at+1], option[at+1:]
	}
	if value == "" && len(rest) > 0 {
		return option, rest[0], rest[1:]
	}
	return option, value, rest
}
