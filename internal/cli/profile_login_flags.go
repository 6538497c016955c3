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

// loginFlagNeeds lists the flags that mean nothing without one of some others, unless the profile already logs in by one of some methods.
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

// passwordFlags are those with which a profile that has a password reads a new one.
var passwordFlags = []string{"new-password", "form", "user", "password-host"}

func (f *loginFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	text := func(into *string, name, usage string) { flags.Var((*nonEmpty)(into), name, usage) }
	flags.Var(&f.script, "script", "log in by running `FILE`, which drives the browser at CUBBY_CDP_URL")
	flags.Var((*nameList)(&f.login.Secrets), "secret", "give the script the value of the secret `NAME`, stored with --login (repeatable)")
	addEnvFlag(cmd, &f.env)
	flags.StringArrayVar(&f.files, "file", nil, "give the scripts a text file, `LOCAL[:GUEST]` (repeatable)")
	text(&f.login.URL, "form", "log in at `URL`: a form, a page that leads to single sign-on, or one that asks for HTTP Basic")
	text(&f.login.User, "user", "the form's user `NAME`")
	flags.BoolVar(&f.newPassword, "new-password", false, "give a profile that exists another password")
	text(&f.login.PasswordSecret, "password-secret", "take the form's password from the secret `NAME`, stored with --login")
	flags.BoolVar(&f.login.NoPassword, "no-password", false, "the site asks for no password, only for a code or a passkey")
	text(&f.login.PasswordHost, "password-host", "give the password only to `HOST` (default: the first host that was given it)")
	text(&f.login.TOTPSecret, "totp-secret", "take the seed of one-time codes from the secret `NAME`, stored with --login")
	flags.Var((*hostList)(&f.login.Hosts), "login-host", "the form needs this host, beside its own, the start page's and those in --allow (repeatable)")
	text(&f.login.UserSelector, "user-selector", "the `CSS` selector of the user field, if it is not found by itself")
	text(&f.login.PasswordSelector, "password-selector", "the `CSS` selector of the password field")
	text(&f.login.CodeSelector, "code-selector", "the `CSS` selector of the one-time code's field")
	text(&f.login.SubmitSelector, "submit-selector", "the `CSS` selector of the submit button")
	flags.Var(&f.timeout, "login-timeout", "give up a login after this long (default 5m)")
	flags.Var(&f.logoutScript, "logout-script", "when it is revoked, log out by running `FILE`")
	text(&f.logout.URL, "logout-url", "when it is revoked, log out by loading `URL`")
	text(&f.logout.Selector, "logout-selector", "the `CSS` selector of what to click on that page")
}

// request is nil for what was not given. Stored is the profile that is being changed, if any.
// It asks for a password last, when nothing else can be wrong.
func (f *loginFlags) request(cmd *cobra.Command, app *app, stored client.Profile) (login *client.Login, logout *client.Logout, err error) {
	given := cmd.Flags().Changed
	if err := checkLoginFlagNeeds(given, stored.LoginMethod); err != nil {
		return nil, nil, err
	}
	if f.login.Script, err = f.loadScript(cmd.Context(), f.script); err != nil {
		return nil, nil, err
	}
	if f.logout.Script, err = f.loadScript(cmd.Context(), f.logoutScript); err != nil {
		return nil, nil, err
	}
	if f.logoutScript != "" || f.logout.URL != "" {
		logout = &f.logout
	}
	f.login.TimeoutSeconds = int(f.timeout)
	if slices.ContainsFunc(passwordFlags, given) {
		mayKeep := stored.LoginMethod == formMethod && !f.newPassword
		err = app.addCredentials(cmd.Context(), &f.login, cmp.Or(f.login.User, stored.User), mayKeep)
	}
	if !reflect.ValueOf(f.login).IsZero() {
		login = &f.login
	}
	return login, logout, err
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

// validate finds what is wrong with the flags, whatever the profile has.
func (f *loginFlags) validate() error {
	switch {
	case f.script != "" && f.login.URL != "":
		return errors.New("--script and --form contradict each other; drop one")
	case f.logoutScript != "" && f.logout.URL != "":
		return errors.New("--logout-script and --logout-url contradict each other; drop one")
	case f.login.PasswordSecret != "" && len(f.login.Hosts) > 0:
		return errors.New("--password-secret and --login-host contradict each other; the secret's own hosts say what the login may reach")
	case f.login.NoPassword && countGiven(f.login.PasswordSecret, f.login.PasswordHost) > 0:
		return errors.New("--no-password contradicts --password-secret and --password-host; drop one")
	case f.timeout > maxLoginSeconds:
		return errors.New("--login-timeout is at most 1h")
	}
	// A value given in place of a name must not be sent, to come back in an error.
	for _, name := range append([]string{f.login.PasswordSecret, f.login.TOTPSecret}, f.login.Secrets...) {
		if err := core.ValidateSecretName(name); name != "" && err != nil {
			return err
		}
	}
	return nil
}

// addCredentials fills in those of a form login that come from no secret.
// With mayKeep, no password is no error: the profile keeps the one that it has.
func (a *app) addCredentials(ctx context.Context, login *client.Login, user string, mayKeep bool) (err error) {
	if login.TOTPSecret == "" {
		login.TOTPSeed = strings.TrimSpace(os.Getenv(totpSeedVariable))
	}
	if login.PasswordSecret == "" && !login.NoPassword {
		if login.Password, err = a.loginPassword(ctx, user, mayKeep); err != nil {
			return err
		}
	}
	for _, credential := range []string{login.Password, login.TOTPSeed} {
		if !utf8.ValidString(credential) || utf8.RuneCountInString(credential) > maxCredentialLength {
			return fmt.Errorf("a password or a TOTP seed must be UTF-8 text of at most %d characters", maxCredentialLength)
		}
	}
	return nil
}

func (a *app) loginPassword(ctx context.Context, user string, mayKeep bool) (string, error) {
	if password := os.Getenv(passwordVariable); password != "" {
		return password, nil
	}
	prompt := "Password of " + user + ": "
	if mayKeep {
		prompt = "Password of " + user + " (Enter keeps the stored one): "
	}
	text, err := a.readHidden(ctx, prompt)
	// A password manager may print notes on the lines after the password.
	password := firstLine(text)
	if err == nil && password == "" && !mayKeep {
		err = errors.New("the form needs a password; put it on the first line of standard input, set " + passwordVariable +
			", or give --password-secret or --no-password")
	}
	return password, err
}
