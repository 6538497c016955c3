package profile

import (
	"strings"
	"testing"
	"time"

	"cubby/internal/core"
)

func validRequest() Request {
	return Request{
		ProfileSettings: core.ProfileSettings{Reason: "why", StartURL: "https://shop.example/orders"},
		Recipe:          Recipe{Form: &Form{URL: "https://shop.example/login", User: "ada", Password: Credential{Value: "hunter2"}}},
	}
}

func TestSettingsAsPeopleTypeThem(t *testing.T) {
	r := validRequest()
	r.StartURL, r.Check, r.Browser.Locale = " HTTPS://Bücher.Example:443 ", core.LoginCheck{URL: "/my account", LoginURL: "/login"}, "de_DE.UTF-8"
	r.Recipe.Form.User, r.Recipe.Form.Password.Value = "ada\n", " hunter2 \r\n"
	if err := r.clean(); err != nil {
		t.Fatal(err)
	}
	got := strings.Join([]string{r.StartURL, r.Check.URL, r.Check.LoginURL, r.Browser.Locale, r.Template, r.User, r.Recipe.Form.Password.Value}, "|")
	if want := "https://xn--bcher-kva.example/|https://xn--bcher-kva.example/my%20account|https://xn--bcher-kva.example/login|de-DE|browser|ada| hunter2 "; got != want {
		t.Errorf("got %s", got)
	}
}

func TestBadSettingsNameTheirCauseAndNoSecret(t *testing.T) {
	for cause, spoil := range map[string]func(*Request){
		"needs a reason":              func(r *Request) { r.Reason = " " },
		"start_url must be":           func(r *Request) { r.StartURL = "shop.example/orders" },
		"login.url must be":           func(r *Request) { r.Recipe.Form.URL = "https://ada:hunter2@shop.example" },
		"check.url must be":           func(r *Request) { r.Check.URL = "javascript:alert(1)" },
		"could never count":           func(r *Request) { r.Check.LoginURL = "https://shop.example" },
		"does not allow its own":      func(r *Request) { r.Network.Allow = []string{"cdn.example"} },
		"its own page, at id.example": func(r *Request) { r.Network.Allow, r.Recipe.Form.URL = []string{"shop.example"}, "https://id.example" },
		"contradicts the check":       func(r *Request) { r.Check.None, r.Check.Selector = true, "h1" },
		"contradicts the password":    func(r *Request) { r.Recipe.Form.NoPassword = true },
		"must be one host":            func(r *Request) { r.Recipe.Form.PasswordHost = "*.example" },
		"fields of both":              func(r *Request) { r.Recipe.Script = &Script{Cmd: "true"} },
		"one of login.password":       func(r *Request) { r.Recipe.Form.Password.Secret = "NAME" },
		"a secret's name":             func(r *Request) { r.Recipe.Form.Password = Credential{Secret: "hunter2!"} },
		"not a one-time code":         func(r *Request) { r.Recipe.Form.TOTP.Value = "hunter2" },
		"cannot be sealed":            func(r *Request) { r.Sealed, r.KeepMachine = true, true },
		"needs sealed cookies":        func(r *Request) { r.Order = "always" },
		"at least 5":                  func(r *Request) { r.Refresh = time.Second },
		"timezone":                    func(r *Request) { r.Browser.Timezone = "Berlin" },
		"needs a cmd":                 func(r *Request) { r.Recipe = Recipe{Script: &Script{Secrets: []string{"NAME"}}} },
		"logout needs":                func(r *Request) { r.Recipe.Logout = &Logout{} },
		"the check needs a page":      func(r *Request) { r.Recipe, r.StartURL, r.Check.Selector = Recipe{}, "", "h1" },
		"is not the path of a file":   func(r *Request) { r.Recipe = Recipe{Script: &Script{Cmd: "x", Files: map[string]string{"dir/": ""}}} },
	} {
		r := validRequest()
		spoil(&r)
		if err := r.clean(); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", cause, err)
		}
	}
}

func FuzzCleanURL(f *testing.F) {
	f.Add("HTTPS://Bücher.Example:443/a b?c#d")
	f.Add("/login")
	f.Fuzz(func(t *testing.T, text string) {
		clean, err := cleanURL("url", text, "https://shop.example/")
		if err == nil && clean != "" && !strings.HasPrefix(clean, "https://") && !strings.HasPrefix(clean, "http://") {
			t.Errorf("%q became %q", text, clean)
		}
	})
}

func TestSeedsAsSitesShowThem(t *testing.T) {
	// The secret is that of RFC 6238's examples, and so are the codes.
	const secret = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ"
	for text, want := range map[string]string{
		secret: "287082", "gezd gnbv gy3t qojq gezd-gnbv-gy3t-qojq==": "287082",
		"otpauth://totp/Shop:ada?secret=" + secret + "&issuer=Shop&digits=8": "94287082",
		"otpauth://hotp/ada?secret=" + secret:                                "",
		"otpauth://totp/ada?period=0&secret=" + secret:                       "",
		"otpauth://totp/ada?algorithm=md5&secret=" + secret:                  "",
		"234567" + strings.Repeat("\t", 10):                                  "",
		"287082":                                                             "",
	} {
		got := ""
		if s, err := parseSeed(text); err == nil {
			got, _ = s.codeAt(time.Unix(59, 0))
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
