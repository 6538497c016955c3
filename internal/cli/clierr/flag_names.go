package clierr

import (
	"regexp"
	"strings"
)

// flagOfField maps a profile's fields, as the server's messages name them, to the flags that set them.
// A name that is also an ordinary word is left out.
var flagOfField = map[string]string{
	"start_url":       "--start-url",
	"keep_machine":    "--keep-machine",
	"refresh_seconds": "--refresh",
	"order_requests":  "--order-requests",
	"network.allow":   "--allow",
	"network.deny":    "--deny",

	"check.none":            "--no-check",
	"check.url":             "--check-url",
	"check.login_url":       "--login-url",
	"check.selector":        "--selector",
	"check.max_age_seconds": "--max-age",

	"login.url":             "--form",
	"login.user":            "--user",
	"login.hosts":           "--login-host",
	"login.timeout_seconds": "--login-timeout",
	"logout.url":            "--logout-url",
	"logout.selector":       "--logout-selector",

	"no_password":       "--no-password",
	"password_host":     "--password-host",
	"password_secret":   "--password-secret",
	"totp_secret":       "--totp-secret",
	"totp_seed":         "CUBBY_LOGIN_TOTP_SEED",
	"user_selector":     "--user-selector",
	"password_selector": "--password-selector",
	"code_selector":     "--code-selector",
	"submit_selector":   "--submit-selector",
}

// messageWord matches a word without the punctuation around it. A URL is one word, so no part of a URL is replaced.
var messageWord = regexp.MustCompile(`[^\s(),;]*[^\s(),;.:]`)

// WithFlagNames replaces the API's field names in a server's message by the flags that set those fields.
func WithFlagNames(message string) string {
	return messageWord.ReplaceAllStringFunc(message, func(word string) string {
		flag := flagOfField[word]
		if flag == "" {
			flag = flagOfField[strings.TrimPrefix(word, "login.")]
		}
		// A message that gives both names would otherwise give the flag twice.
		if flag == "" || strings.Contains(message, flag) {
			return word
		}
		return flag
	})
}
