package demoshop

import "net/http"

// buy charges the account at once, as a shop with a saved card does.
func (s *Storefront) buy(w http.ResponseWriter, r *http.Request) {
	if !s.isSignedIn(r) || !isOwnForm(w, r) {
		http.Error(w, "Sign in, reload and try again.", http.StatusForbidden)
		return
	}
	s.purchases.add(r.PostFormValue("quantity") + " × " + r.PostFormValue("item"))
	http.Redirect(w, r, "/orders", http.StatusSeeOther)
}

// Purchases returns what has been bought, oldest first.
func (s *Storefront) Purchases() []string { return s.purchases.all() }
