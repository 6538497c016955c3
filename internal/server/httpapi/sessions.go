package httpapi

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/server/auth"
)

// sessionHandlers signs browsers in to the console, and out.
type sessionHandlers struct {
	sessions *auth.Sessions
}

func (h sessionHandlers) addRoutes(api *routeTable) {
	handle(api, route{
		pattern: "POST /v1/console-links", id: "createConsoleLink", resource: anyHost, status: http.StatusCreated,
		keyOnly: true,
		summary: "Make a link that signs one browser in to the console with the caller's key, within two minutes",
	}, h.createConsoleLink)
}

func (h sessionHandlers) createConsoleLink(
	ctx context.Context, key core.Key, _ *none,
) (*body[client.ConsoleLink], error) {
	ticket, expiresAt, err := h.sessions.NewTicket(ctx, key.ID)
	signInURL := exchangeOf(ctx).origin + "/console/#ticket=" + ticket
	return reply(client.ConsoleLink{SignInURL: signInURL, ExpiresAt: expiresAt}, err)
}

func (h sessionHandlers) signIn(w http.ResponseWriter, r *http.Request) error {
	const maxSignInBody = 16 << 10
	origin, err := h.sessions.OriginOf(r)
	if err != nil {
		return err
	}
	// This fails only on a closed connection, as the read then does.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyIdleTimeout))
	var request auth.SignInRequest
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, maxSignInBody)).Decode(&request) != nil {
		return core.Errorf(core.CodeInvalid, `the body must be {"key": "..."}`)
	}
	signedIn, err := h.sessions.SignIn(r.Context(), origin, request)
	if err != nil {
		return err
	}
	exchangeOf(r.Context()).key = signedIn.Key // for the log
	http.SetCookie(w, signedIn.Cookie)
	w.Header().Set("Cache-Control", "no-store")
	return writeJSON(w, http.StatusCreated, map[string]string{"proof": signedIn.Proof})
}

func (h sessionHandlers) signOut(w http.ResponseWriter, r *http.Request) error {
	session, err := h.sessions.Authenticate(r)
	if err != nil {
		return err
	}
	cleared, err := h.sessions.SignOut(r.Context(), session)
	if err != nil {
		return err
	}
	http.SetCookie(w, cleared)
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// consoleRequest returns a request of the console's as the API's handlers expect it, without the proof in its query.
// It also sets the headers that keep a guest's file from running scripts if a person opens the file as a page.
func consoleRequest(w http.ResponseWriter, r *http.Request) *http.Request {
	w.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox")
	w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
	w.Header().Set("Cache-Control", "no-store")
	query := r.URL.Query()
	query.Del(auth.ProofParameter)
	r = r.Clone(r.Context())
	r.URL.RawQuery = query.Encode()
	return r
}
