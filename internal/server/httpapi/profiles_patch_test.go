package httpapi

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"cubby/client"
	"cubby/internal/profile"
)

func wholeProfile() profile.Request {
	return profileFrom(client.ProfileRequest{
		ProfileSettings: client.ProfileSettings{
			Reason: "r", Network: &client.Network{Allow: []string{"shop.test"}, Deny: []string{"ads.test"}}, StartURL: "https://shop.test/orders",
			Check: &client.Check{Selector: "#me"}, Cookies: "sealed", OrderRequests: "always", BrowserSettings: client.BrowserSettings{Locale: "de-DE"},
		},
		Login:  &client.Login{URL: "https://shop.test/login", User: "ann", Password: "hunter2", CodeSelector: "#code"},
		Logout: &client.Logout{URL: "https://shop.test/bye"},
	})
}

func patched(t *testing.T, text string) (profile.Request, error) {
	t.Helper()
	var patch client.ProfilePatch
	if err := json.Unmarshal([]byte(text), &patch); err != nil {
		t.Fatal(err)
	}
	request := wholeProfile()
	err := applyPatch(&request, patch)
	return request, err
}

func TestAPatchChangesOnlyWhatItNames(t *testing.T) {
	nothing := func(*profile.Request) {}
	for text, change := range map[string]func(*profile.Request){
		`{}`: nothing,
		`{"network": null, "login": null, "logout": null, "check": null, "reason": null, "proxy": null}`: nothing,
		`{"network": {}, "login": {}, "check": {}}`:                                                      nothing,
		`{"network": {"allow": null, "deny": [], "open": false}, "login": {"password": ""}}`:             nothing,

		`{"refresh_seconds": 3600}`:                  func(r *profile.Request) { r.Refresh = time.Hour },
		`{"start_url": ""}`:                          func(r *profile.Request) { r.StartURL = "" },
		`{"timezone": "Asia/Tokyo"}`:                 func(r *profile.Request) { r.Browser.Timezone = "Asia/Tokyo" },
		`{"cookies": "guest"}`:                       func(r *profile.Request) { r.Sealed, r.Order = false, "" },
		`{"check": {"max_age_seconds": 0}}`:          func(r *profile.Request) { r.Check.MaxAge = 0 },
		`{"check": {"none": true}}`:                  func(r *profile.Request) { r.Check.None, r.Check.Selector = true, "" },
		`{"network": {"deny": ["b.test"]}}`:          func(r *profile.Request) { r.Network.Deny = []string{"ads.test", "b.test"} },
		`{"network": {"allow_also": ["b.test"]}}`:    func(r *profile.Request) { r.Network.Allow = []string{"shop.test", "b.test"} },
		`{"network": {"open": true}}`:                func(r *profile.Request) { r.Network.Open, r.Network.Allow = true, nil },
		`{"logout": {"selector": "#out"}}`:           func(r *profile.Request) { r.Recipe.Logout.Selector = "#out" },
		`{"network": {"learnt": true}}`:              func(r *profile.Request) { r.Network.Allow = nil },
		`{"login": {"user": "bob"}}`:                 func(r *profile.Request) { r.Recipe.Form.User = "bob" },
		`{"login": {"password_secret": "PW"}}`:       func(r *profile.Request) { r.Recipe.Form.Password = profile.Credential{Secret: "PW"} },
		`{"login": {"url": "https://shop.test/in"}}`: func(r *profile.Request) { r.Recipe.Form.URL = "https://shop.test/in" },
		`{"login": {"url": "https://new.test/", "password": "p"}}`: func(r *profile.Request) {
			r.Recipe.Form.URL, r.Recipe.Form.Password.Value = "https://new.test/", "p"
			r.HasNewPassword = true
		},
	} {
		want := wholeProfile()
		change(&want)
		if got, err := patched(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v with %+v, and %v", text, got, got.Recipe.Form, err)
		}
	}
}
