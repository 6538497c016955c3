package evidence

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
	"cubby/internal/core"
)

const (
	site     = "https://shop.example"
	provider = "https://id.example"
)

func page(address string, signs ...string) View {
	bare, _, _ := strings.Cut(address, "?")
	return View{Address: address, URL: bare, Origins: []string{OriginOf(address)}, Status: 200, Signs: signs}
}

func (v View) with(change func(*View)) View {
	change(&v)
	return v
}

func (v View) asking() View { return v.with(func(v *View) { v.AsksPassword = true }) }

func (v View) answering(status int) View { return v.with(func(v *View) { v.Status = status }) }

func (v View) requesting(statuses map[string]int) View {
	return v.with(func(v *View) { v.Requests = statuses })
}

func (v View) through(origin string) View {
	return v.with(func(v *View) { v.Origins = append(v.Origins, origin) })
}

func compare(user, stranger View) Comparison {
	return Comparison{URL: site + "/", User: []View{user, user}, Stranger: []View{stranger, stranger}}
}

func TestLaterViews(t *testing.T) {
	const home, me = site + "/", "GET " + site + "/me"
	public := compare(page(home, "id nav", "link /logout", "label Log out", "link /monday"), page(home, "id nav", "link /login", "link /monday"))
	private := compare(page(home, "id orders", "link /orders/first"), page(site+"/login", "id form").asking())
	signOn := compare(page(home, "id notes"), page(provider+"/interaction/a1b2c3d4e5").asking())
	app := compare(page(home, "id app").requesting(map[string]int{me: 200, "GET /ads": 401}), page(home, "id app").requesting(map[string]int{me: 401}))
	named := compare(page(home, "id nav", "name nav > b"), page(home, "id nav", "label Sign in"))
	hidden := compare(page(home, "id repo"), page(home).answering(404))
	menus := compare(page(home, "id logout", "id login", "visible id logout"), page(home, "id logout", "id login", "visible id login"))
	routed := compare(page(home, "label Log out").requesting(map[string]int{me: 200}), page(site+"/login").asking())
	plain := compare(page(home, "class container", "id list", "id tools", "name tr > td"), page(provider+"/login").asking())
	for name, test := range map[string]struct {
		Comparison
		later View
		want  Outcome
	}{
		"a public page with new content":           {public, page(home, "id nav", "link /logout", "link /tuesday"), LoggedIn},
		"whose content links to the login":         {public, page(home, "link /logout", "label Log out", "link /login"), LoggedIn},
		"whose content is about logging out":       {public, page(home, "link /login", "link /how-to-logout", "label How to log out"), LoggedOut},
		"a notice in its place":                    {public, page(home, "class notice"), LoggedOut},
		"a private page with new content":          {private, page(home, "id orders"), LoggedIn},
		"another page for an ended session":        {private, page(site+"/expired", "class notice"), LoggedOut},
		"an outage":                                {private, page(home).with(func(v *View) { v.Outage = errors.New("503") }), Unavailable},
		"a missing page":                           {private, page(home).answering(404), Unavailable},
		"a page that is missing for strangers":     {hidden, page(home).answering(404), LoggedOut},
		"the provider's consent":                   {signOn, page(provider+"/consent", "id notes"), LoggedOut},
		"any other origin":                         {signOn, page("https://www.shop.example/", "id notes"), LoggedOut},
		"a silent sign-on":                         {signOn, page(home, "id notes").through(provider), SignedOnAgain},
		"an application drawn from memory":         {app, page(home, "id app").requesting(map[string]int{me: 401}), LoggedOut},
		"whose token cannot be renewed":            {app, page(home, "id app").requesting(map[string]int{"POST /token": 401}), LoggedOut},
		"whose new widget is refused":              {app, page(home, "id app").requesting(map[string]int{me: 200, "GET /new": 401}), LoggedIn},
		"one whose server answers 403":             {routed, page(home, "label Log out").requesting(map[string]int{me: 403}), LoggedOut},
		"one whose request is redirected":          {routed, page(home, "label Log out").requesting(map[string]int{me: Redirected}), LoggedOut},
		"a second factor with a way out":           {public, page(site+"/2fa", "link /logout", "label Log out"), LoggedOut},
		"a notice in the site's layout":            {plain, page(site+"/expired", "class container"), LoggedOut},
		"the same in the page's place":             {plain, page(home, "class container", "visible label Sign in"), LoggedOut},
		"a list that no longer names the user":     {plain, page(home, "class container", "id list", "id tools"), LoggedIn},
		"a greeting":                               {named, page(home, "id nav", "name nav > b"), LoggedIn},
		"the user's name beside a way to log in":   {named, page(home, "name nav > b", "label Sign in"), LoggedOut},
		"both menus, with the stranger's in sight": {menus, page(home, "id logout", "id login", "visible id login"), LoggedOut},
	} {
		check, err := Derive(test.Comparison)
		if verdict := Judge(check, test.later); err != nil || verdict.Outcome != test.want {
			t.Errorf("%s: got %+v, %v; want %v", name, verdict, err, test.want)
		}
		if len(Describe(check)) == 0 {
			t.Errorf("%s: the check is not described", name)
		}
	}
}

func TestComparisonsThatGiveNoCheck(t *testing.T) {
	const home = site + "/"
	form := page(site+"/login", "id form").asking()
	selected := page(home).with(func(v *View) { v.HasSelector = true })
	blindSelector := compare(selected, selected)
	blindSelector.Selector = "h1"
	for name, test := range map[string]struct {
		Comparison
		want Finding
	}{
		"the same page":                       {compare(page(home, "id a"), page(home, "id a")), NoDifference},
		"other content, by chance":            {compare(page(home, "class red", "link /a"), page(home, "class blue", "link /b")), NoDifference},
		"a cookie notice":                     {compare(page(home, "id a"), page(home, "id a", "id cookies")), NoDifference},
		"a selector that anyone matches":      {blindSelector, NoDifference},
		"both sent to the form":               {compare(form, form), UserIsStranger},
		"a form with an error":                {compare(page(home, "class error", "name p").asking(), page(home).asking()), UserIsStranger},
		"the provider's consent":              {compare(page(provider+"/consent", "link /logout"), page(provider+"/login")), UserIsStranger},
		"a second factor with a way out":      {compare(page(site+"/2fa", "link /logout"), form), UserIsStranger},
		"a notice that only a stranger meets": {compare(page(home, "id a", "visible link /login"), page(site+"/cookies")), NoDifference},
		"new terms, with a way out":           {compare(page(site+"/terms/accept", "link /logout"), form), UserIsStranger},
		"both refused":                        {compare(page(home).answering(401), page(home).answering(401)), UserIsStranger},
		"a site that fails for strangers":     {compare(page(home, "id a"), page(home).with(func(v *View) { v.Outage = errors.New("500") })), PageFailed},
	} {
		_, err := Derive(test.Comparison)
		if finding, ok := errors.AsType[*NoCheckError](err); !ok || finding.Finding != test.want {
			t.Errorf("%s: got %#v, want finding %v", name, err, test.want)
		}
	}
}

func TestTheLoginPageThatTasksAreWatchedFor(t *testing.T) {
	user := page(site+"/home", "id a", "link /index.php")
	for sentTo, want := range map[string]string{
		site + "/login":                       "{" + site + "/login true}",
		provider + "/interaction/a1b2c3d4e5f": "{" + provider + "/interaction/ false}",
		site + "/index.php":                   "{ true}",
		site + "/":                            "{ true}",
	} {
		comparison := compare(user, page(sentTo).asking())
		comparison.URL = user.URL
		check, err := Derive(comparison)
		if got := fmt.Sprint(PageAt(check.LoginPage)); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", sentTo, got, err, want)
		}
	}
}

func TestIsAlias(t *testing.T) {
	for to, want := range map[string]bool{
		"https://www.shop.example/start": true, "https://eu.shop.example/login": true,
		"https://id.shop.example/login?client=1": false, "https://id.example/login": false, "http://shop.example/login": false,
	} {
		if IsAlias(site+"/login", to) != want {
			t.Errorf("%s: want %t", to, want)
		}
	}
}

func anyView(t *rapid.T) View {
	addresses := []string{site + "/", site + "/", site + "/login", site + "/home", provider + "/login"}
	signs := []string{"link /logout", "link /login", "label Sign in", "name b", "id a", "class b", "link /news", "visible id a"}
	view := page(rapid.SampledFrom(addresses).Draw(t, "address"), rapid.SliceOfDistinct(rapid.SampledFrom(signs), rapid.ID).Draw(t, "signs")...)
	view.Status = rapid.SampledFrom([]int{200, 200, 200, 200, 401, 404}).Draw(t, "status")
	view.AsksPassword = rapid.IntRange(0, 4).Draw(t, "asks") == 0
	view.Requests = rapid.MapOf(rapid.SampledFrom([]string{"GET /a", "GET /b"}), rapid.SampledFrom([]int{200, 401, 403})).Draw(t, "requests")
	return view
}

func TestADerivedCheckHasPassedTheUserAndFailedTheStranger(t *testing.T) {
	derived := 0
	rapid.Check(t, func(t *rapid.T) {
		views := rapid.SliceOfN(rapid.Custom(anyView), 1, 2)
		c := Comparison{URL: site + "/", User: views.Draw(t, "user"), Stranger: views.Draw(t, "stranger")}
		check, err := Derive(c)
		if err != nil {
			return
		}
		derived++
		passes := func(view View) bool { return Judge(check, view).Passes() }
		if slices.ContainsFunc(c.Stranger, passes) || slices.ContainsFunc(c.User, func(view View) bool { return !passes(view) }) {
			t.Fatalf("%+v misjudges a view that it was derived from", check)
		}
		elsewhere := c.lastUser().with(func(v *View) { v.Address, v.URL = provider+"/", provider+"/" })
		if passes(elsewhere) {
			t.Fatalf("%+v passes on another origin", check)
		}
	})
	if derived == 0 {
		t.Error("no comparison gave a check")
	}
}

func TestNoCheckPassesNothing(t *testing.T) {
	if Judge(core.DerivedCheck{}, page(site+"/")).Passes() || Judge(core.DerivedCheck{}, View{}).Passes() {
		t.Error("the zero check has passed")
	}
}

// FuzzDerive gives Derive a hostile guest's addresses and signs. Two equal views must never give a check.
func FuzzDerive(f *testing.F) {
	f.Add(site+"/a/12345678/", "link /logout\nvisible id login\nname b")
	f.Add("javascript:alert(1)", "*\n \nvisible ")
	f.Fuzz(func(t *testing.T, address, signs string) {
		view := page(address, strings.Split(signs, "\n")...)
		if check, err := Derive(compare(view, view)); err == nil {
			t.Errorf("derived %v", Describe(check))
		}
		if login := PageAt(view.URL); !strings.HasPrefix(shapeOf(view.URL), login.URL) {
			t.Errorf("%q became %+v", view.URL, login)
		}
	})
}
