package profile

import (
	"reflect"
	"testing"

	"cubby/internal/core"
	"cubby/internal/network/egress"
)

func TestNoEditGetsAtAStoredPassword(t *testing.T) {
	form := func(address string) Request {
		return Request{Recipe: Recipe{Form: &Form{URL: address, Password: Credential{Value: "hunter2"}}}}
	}
	for name, c := range map[string]struct {
		edit      func(*Request)
		isExposed bool
	}{
		"another origin":   {func(r *Request) { r.Recipe.Form.URL = "http://evil.test/login" }, true},
		"a password host":  {func(r *Request) { r.Recipe.Form.PasswordHost = "evil.test" }, true},
		"a kept machine":   {func(r *Request) { r.KeepMachine = true }, true},
		"another template": {func(r *Request) { r.Template = "mine" }, true},
		"a proxy":          {func(r *Request) { r.Proxy = &egress.ProxyRequest{Server: "http://p.test:1"} }, true},
		"another path":     {func(r *Request) { r.Recipe.Form.URL = "http://shop.test/in" }, false},
		"another user":     {func(r *Request) { r.Recipe.Form.User = "bob" }, false},
	} {
		stored, edited := form("http://shop.test/login"), form("http://shop.test/login")
		c.edit(&edited)
		if got := passwordExposure(stored, edited); (got != "") != c.isExposed {
			t.Errorf("%s: got %q", name, got)
		}
		edited.HasNewPassword = true
		if got := passwordExposure(stored, edited); got != "" {
			t.Errorf("%s, with the password: got %q", name, got)
		}
	}
}

func TestOnlyWhatWasLearntBeforeAnyTaskReachesForks(t *testing.T) {
	p := core.Profile{ProfileSettings: core.ProfileSettings{StartURL: "https://shop.test/", Method: core.ByScript}}
	commit := func(source core.LoginSource, pageHost, loginHost string, want ...string) {
		t.Helper()
		d := draft{Login: core.Login{Source: source}, pageHosts: []string{pageHost}, loginHosts: []string{loginHost}}
		p.Used = withHostsOf(d, p, p.ProfileSettings)
		if got := p.Policy().Allow; !reflect.DeepEqual(got, want) {
			t.Errorf("after a generation from %s, forks reach %v", source, got)
		}
	}
	commit(core.FromImport, "cdn.test", "", "shop.test", "cdn.test")
	commit(core.FromLogin, "evil.test", "evil.test", "shop.test", "cdn.test")
	p.FormOrigin, p.Method = "https://shop.test", core.ByForm
	commit(core.FromLogin, "evil.test", "evil.test", "shop.test", "cdn.test")
	p.Used = core.UsedHosts{}
	commit(core.FromLogin, "new.test", "id.test", "shop.test", "new.test", "id.test")
	commit(core.FromLogin, "evil.test", "evil.test", "shop.test", "new.test", "id.test")
}

func TestDroppingAnAllowListLearnsNothingBeyondIt(t *testing.T) {
	settings := core.ProfileSettings{StartURL: "https://shop.test/", Network: core.Network{Allow: []string{"shop.test", "cdn.test"}}}
	learnt := core.UsedHosts{IsLearnt: true, Pages: []string{"cdn.test", "since-dropped.test"}}
	for name, used := range map[string]core.UsedHosts{"it has learnt hosts": learnt, "it was stored by a release that learnt none": {}} {
		p := core.Profile{ProfileSettings: settings, Generations: 1, Used: used}
		changeSettings(&p, core.ProfileSettings{StartURL: settings.StartURL})
		if got := p.Policy().Allow; mustLearnPageHosts(p) || !reflect.DeepEqual(got, []string{"shop.test", "cdn.test"}) {
			t.Errorf("%s: it reaches %v, and learns again: %t", name, got, mustLearnPageHosts(p))
		}
	}
}
