package cookies

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

const maxCommandBytes = 64 << 10

var (
	startsWithCurl = regexp.MustCompile(`^\s*(?:\$ )?curl(?:\.exe)?\s`)
	// cmdSyntax matches a caret before the first quote or at the end of a line, where no single quote came earlier.
	cmdSyntax = regexp.MustCompile(`^[^']*?(\s\^"|\^ *\n)`)
	cmdCaret  = regexp.MustCompile(`(?s)\^ *\n\n?|\^.`)
	// bashSpecial matches a character that bash would expand between double quotes, or an escape that hides one.
	bashSpecial = regexp.MustCompile("(?s)\\\\.|[$`]")
	// looseBreak is a line break that an editor or a chat has padded with spaces or blank lines.
	looseBreak = regexp.MustCompile(` \\[ \t]*\n\s*`)

	// Some versions of Firefox put cmd's carets into a command for bash, too.
	firefoxCarets = strings.NewReplacer("^&", "&", "^|", "|")
	firefoxAgent  = regexp.MustCompile(`'User-Agent: [^']*Firefox/`)

	// onlyWords matches text that a shell would neither expand nor nest. The shell parser is given nothing else,
	// because it recurses without limit: 64 KiB of brackets costs it 500 MB.
	onlyWords = regexp.MustCompile(`(?s)^(?:` + strings.Join([]string{
		`[^'"\\$\x60(){}[<#~]`, // an ordinary character
		`\\.`,                  // an escaped one
		`'[^']*'`,
		`\$'(?:[^'\\]|\\.)*'`,
		`"(?:[^"\\$\x60]|\\.)*"`,
	}, "|") + `)*$`)

	// The parser's own messages are not passed on, because they may quote the command.
	errNotWords = invalid("the cURL command has a quote that is not closed, a shell variable or other shell syntax; " +
		"copy it from the browser again")
)

// These options of curl take a value. Any other option's value would be read as a second URL, and refused.
const shortOptionsWithValue = "AbcCdDeEFHKmoPQrtTuUwxXyYz"

var longOptionsWithValue = []string{
	"--url", "--header", "--cookie", "--request", "--user-agent", "--referer", "--user", "--proxy", "--output",
	"--data", "--data-raw", "--data-binary", "--data-ascii", "--data-urlencode", "--json", "--form", "--form-string",
	"--cookie-jar", "--max-time", "--connect-timeout", "--retry", "--resolve", "--cacert", "--write-out",
}

// readCurl reads "Copy as cURL", for bash or for cmd. It runs nothing, and reads no file that the command names.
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
	return l.readRequests(requests,
		"the cURL command has no cookies; copy a request that the site got while you were logged in")
}

// cmdToBash removes the carets with which browsers quote for cmd. The rest is valid for bash once $ and ` are escaped.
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
	if !onlyWords.MatchString(text) {
		return nil, errNotWords
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return nil, errNotWords
	}
	var commands [][]string
	for _, statement := range file.Stmts {
		call, ok := statement.Cmd.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 || !startsWithCurl.MatchString(call.Args[0].Lit()+" ") {
			return nil, invalid("the cURL command is mixed with other commands, or a line lacks the \\ at its end; " +
				"copy it from the browser again")
		}
		var words []string
		for _, arg := range call.Args {
			// With no Config, the package would use one that all goroutines share.
			word, err := expand.Literal(&expand.Config{}, arg)
			if err != nil {
				return nil, errNotWords
			}
			words = append(words, word)
		}
		commands = append(commands, words)
	}
	return commands, nil
}

// curlRequest returns the request that curl's arguments describe. Its url is empty unless there is exactly one URL.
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
			name, content, _ := strings.Cut(value, ":")
			switch fold(name) {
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
	if host != "" {
		scheme, _, _ := strings.Cut(r.url, "://")
		r.url = scheme + "://" + host
	}
	return r
}

// nextCurlOption returns the first option of args, its value, and the rest of args. A bare URL is returned as --url.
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
