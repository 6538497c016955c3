package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/stdio"
	"cubby/internal/core"
)

const (
	passwordVariable = "CUBBY_LOGIN_PASSWORD"
	totpSeedVariable = "CUBBY_LOGIN_TOTP_SEED"

	// The API's limits.
	maxCredentialLength = 4096
	maxLoginSeconds     = 3600
)

// loginFlags say how a profile logs in and out.
type loginFlags struct {
	login                client.Login
	logout               client.Logout
	script, logoutScript nonEmpty
	files, env           []string
	timeout              seconds
	newPassword          bool
}

// loginFlagNeeds lists flags that depend on other flags. Each of flags needs one of oneOf,
// unless the stored profile already logs in by one of methods.
var loginFlagNeeds = []struct{ flags, oneOf, methods []string }{
	{[]string{"secret"}, []string{"script"}, []string{"script"}},
	{[]string{"env", "file"}, []string{"script", "logout-script"}, nil},
	{[]string{
		"user", "new-password", "password-secret", "no-password", "password-host", "totp-secret", "login-host",
		"user-selector", "password-selector", "code-selector", "submit-selector",
	}, []string{"form"}, []string{formMethod}},
	{[]string{"form"}, []string{"user"}, []string{formMethod}},
	{[]string{"login-timeout"}, []string{"script", "form"}, []string{"script", formMethod}},
	{[]string{"logout-selector"}, []string{"logout-url"}, nil},
}

// passwordFlags are the flags that make the command read a password, even if the profile has one.
var passwordFlags = []string{"new-password", "form", "user", "password-host"}

func (f *loginFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	text := func(into *string, name, usage string) { flags.Var((*nonEmpty)(into), name, usage) }
	flags.Var(&f.script, "script", "log in by running the script `FILE`, which drives the browser at CUBBY_CDP_URL")
	flags.Var((*nameList)(&f.login.Secrets), "secret",
		"give the script the real value of the secret `NAME`, which was stored with --login (repeatable)")
	addEnvFlag(cmd, &f.env)
	flags.StringArrayVar(&f.files, "file", nil, "give the scripts a text file, as `LOCAL[:GUEST]` (repeatable)")
	text(&f.login.URL, "form",
		"log in at `URL`: a form, a page that leads to single sign-on, or a page that asks for HTTP Basic")
	text(&f.login.User, "user", "the user `NAME` for the form")
	flags.BoolVar(&f.newPassword, "new-password", false, "replace the password of an existing profile")
	text(&f.login.PasswordSecret, "password-secret",
		"take the form's password from the secret `NAME`, which was stored with --login")
	flags.BoolVar(&f.login.NoPassword, "no-password", false, "the site asks only for a code or a passkey")
	text(&f.login.PasswordHost, "password-host",
		"send the password only to `HOST` (default: the first host that received it)")
	text(&f.login.TOTPSecret, "totp-secret",
		"take the TOTP seed from the secret `NAME`, which was stored with --login")
	flags.Var((*hostList)(&f.login.Hosts), "login-host",
		"let the login reach this host, besides the form's, the start page's and those in --allow (repeatable)")
	text(&f.login.UserSelector, "user-selector", "the `CSS` selector of the user field (default: detected)")
	text(&f.login.PasswordSelector, "password-selector", "the `CSS` selector of the password field (default: detected)")
	text(&f.login.CodeSelector, "code-selector", "the `CSS` selector of the one-time code's field (default: detected)")
	text(&f.login.SubmitSelector, "submit-selector", "the `CSS` selector of the submit button (default: detected)")
	flags.Var(&f.timeout, "login-timeout", "give up a login after this long (default: 5m)")
	flags.Var(&f.logoutScript, "logout-script", "when the profile is revoked, log out by running the script `FILE`")
	text(&f.logout.URL, "logout-url", "when the profile is revoked, log out by loading `URL`")
	text(&f.logout.Selector, "logout-selector", "the `CSS` selector of the element to click at --logout-url")
}

// request returns the login and the logout, each nil if no flag describes it. stored is the profile that is being
// changed, if any. The password is asked for last, when nothing else can be wrong.
func (f *loginFlags) request(
	cmd *cobra.Command, app *app, stored client.Profile,
) (login *client.Login, logout *client.Logout, err error) {
	given := cmd.Flags().Changed
	if err := checkLoginFlagNeeds(given, stored.LoginMethod); err != nil {
		return nil, nil, err
	}
	f.login.Script, err = f.loadScript(cmd.Context(), f.script)
	if err != nil {
		return nil, nil, err
	}
	f.logout.Script, err = f.loadScript(cmd.Context(), f.logoutScript)
	if err != nil {
		return nil, nil, err
	}
	if f.logoutScript != "" || f.logout.URL != "" {
		logout = &f.logout
	}
	f.login.TimeoutSeconds = int(f.timeout)
	if slices.ContainsFunc(passwordFlags, given) {
		mayKeep := stored.LoginMethod == formMethod && !f.newPassword
		err = addCredentials(cmd.Context(), app.Streams, &f.login, cmp.Or(f.login.User, stored.User), mayKeep)
		if err != nil {
			return nil, nil, err
		}
	}
	if !reflect.ValueOf(f.login).IsZero() {
		login = &f.login
	}
	return login, logout, nil
}

func checkLoginFlagNeeds(given func(string) bool, storedMethod string) error {
	for _, need := range loginFlagNeeds {
		at := slices.IndexFunc(need.flags, given)
		if at >= 0 && !slices.ContainsFunc(need.oneOf, given) && !slices.Contains(need.methods, storedMethod) {
			return fmt.Errorf("--%s needs --%s", need.flags[at], strings.Join(need.oneOf, " or --"))
		}
	}
	return nil
}

// validate finds the mistakes in the flags that do not depend on the stored profile.
func (f *loginFlags) validate() error {
	switch {
	case f.script != "" && f.login.URL != "":
		return errors.New("--script and --form contradict each other; drop one")
	case f.logoutScript != "" && f.logout.URL != "":
		return errors.New("--logout-script and --logout-url contradict each other; drop one")
	case f.login.PasswordSecret != "" && len(f.login.Hosts) > 0:
		return errors.New("--password-secret and --login-host contradict each other; " +
			"the secret's own hosts say what the login may reach")
	case f.login.NoPassword && countGiven(f.login.PasswordSecret, f.login.PasswordHost) > 0:
		return errors.New("--no-password contradicts --password-secret and --password-host; drop one")
	case f.timeout > maxLoginSeconds:
		return errors.New("--login-timeout is at most 1h")
	}
	// A secret's value that was given in place of its name must not reach the server, whose error would repeat it.
	for _, name := range append([]string{f.login.PasswordSecret, f.login.TOTPSecret}, f.login.Secrets...) {
		if err := core.ValidateSecretName(name); name != "" && err != nil {
			return err
		}
	}
	return nil
}

// addCredentials fills in a form login's password and TOTP seed, unless they come from secrets.
// With mayKeep, an empty password is not an error: the profile keeps its stored password.
func addCredentials(
	ctx context.Context, streams *stdio.Streams, login *client.Login, user string, mayKeep bool,
) (err error) {
	if login.TOTPSecret == "" {
		login.TOTPSeed = strings.TrimSpace(os.Getenv(totpSeedVariable))
	}
	if login.PasswordSecret == "" && !login.NoPassword {
		login.Password, err = loginPassword(ctx, streams, user, mayKeep)
		if err != nil {
			return err
		}
	}
	for _, credential := range []string{login.Password, login.TOTPSeed} {
		if !utf8.ValidString(credential) || utf8.RuneCountInString(credential) > maxCredentialLength {
			return fmt.Errorf("a password or a TOTP seed must be UTF-8 text of at most %d characters",
				maxCredentialLength)
		}
	}
	return nil
}

func loginPassword(ctx context.Context, streams *stdio.Streams, user string, mayKeep bool) (string, error) {
	if password := os.Getenv(passwordVariable); password != "" {
		return password, nil
	}
	prompt := "Password of " + user + ": "
	if mayKeep {
		prompt = "Password of " + user + " (Enter keeps the stored one): "
	}
	text, err := streams.ReadHidden(ctx, prompt)
	if err != nil {
		return "", err
	}
	// A password manager may print notes on the lines after the password.
	password := stdio.FirstLine(text)
	if password == "" && !mayKeep {
		return "", errors.New("the form needs a password; put it on the first line of standard input, set " +
			passwordVariable + ", or give --password-secret or --no-password")
	}
	return password, nil
}
