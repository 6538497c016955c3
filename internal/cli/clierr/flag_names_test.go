package clierr

import "testing"

func TestWithFlagNames(t *testing.T) {
	for message, want := range map[string]string{
		"give check.url or start_url.":             "give --check-url or --start-url.",
		"(login.password_host), or login.hosts; x": "(--password-host), or --login-host; x",
		"set check.none (--no-check)":              "set check.none (--no-check)",
		"at https://s/start_url?check.url=1":       "at https://s/start_url?check.url=1",
	} {
		if got := WithFlagNames(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
