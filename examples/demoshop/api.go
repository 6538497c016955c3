package demoshop

import (
	"encoding/json"
	"net/http"
)

// Token opens the shop's API, as "Authorization: Bearer TOKEN".
const Token = "shop-token-4f9c2a71d8e3"

// showAccount is careless, as some real APIs are: it repeats the header that it was given.
func showAccount(w http.ResponseWriter, r *http.Request) {
	presented := r.Header.Get("Authorization")
	if !sameSecret(presented, "Bearer "+Token) {
		reply(w, http.StatusUnauthorized, "application/json", []byte(`{"error":"wrong token"}`+"\n"))
		return
	}
	account := map[string]any{"user": User, "orders": len(Invoices()), "authorization": presented}
	text, _ := json.Marshal(account) // strings and numbers always marshal
	reply(w, http.StatusOK, "application/json", append(text, '\n'))
}
