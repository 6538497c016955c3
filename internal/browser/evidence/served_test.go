package evidence

import (
	"testing"

	"pgregory.net/rapid"
)

func TestOneRequestPassesOnlyWhatALoadWould(t *testing.T) {
	passed := 0
	rapid.Check(t, func(t *rapid.T) {
		user := page(site+"/", "id a", "link /logout", "name b")
		check, err := Derive(compare(user, anyView(t)))
		if err != nil {
			return
		}
		digests := rapid.SampledFrom([]string{"same", "same", "same", "other", ""})
		check.ServedDigest = digests.Draw(t, "the check's digest")
		view := rapid.OneOf(rapid.Just(user), rapid.Custom(anyView)).Draw(t, "view")
		served := Served{View: view, Digest: digests.Draw(t, "the page's digest")}
		if !PassesAsServed(check, served) {
			return
		}
		passed++
		if served.Digest == "" || served.Digest != check.ServedDigest || RefusesAsServed(check, served) {
			t.Fatalf("%+v passes %+v", check, served)
		}
		// A load also knows which parts are visible.
		for _, sign := range view.Signs {
			if rapid.Bool().Draw(t, "visible") {
				view.Signs = append(view.Signs, shownPrefix+sign)
			}
		}
		if verdict := Judge(check, view); verdict.Outcome != LoggedIn {
			t.Fatalf("%+v passes as served, and a load says: %s", served, verdict.Why)
		}
	})
	if passed == 0 {
		t.Error("no served page passed")
	}
}

func TestOneRequestCannotJudgeByWhatIsVisible(t *testing.T) {
	both := []string{"id logout", "id login", "link /account/logout"}
	user := page(site+"/", append(both, "visible id logout")...)
	check, err := Derive(compare(user, page(site+"/", "id logout", "id login", "visible id login")))
	if err != nil {
		t.Fatal(err)
	}
	check.ServedDigest = "same"
	if PassesAsServed(check, Served{View: page(site+"/", both...), Digest: "same"}) {
		t.Error("a page passed, although its style could show the stranger's menu")
	}
}
