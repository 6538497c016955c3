package httpapi

import (
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"cubby/client"
	"cubby/internal/browser/cookies"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host/netpolicy"
	"cubby/internal/host/records"
	"cubby/internal/host/supervisor"
	"cubby/internal/profile"
)

// ForURL is the part of a request that says where a bare header's cookies belong.
type ForURL struct {
	URL string `query:"url" maxLength:"4096" doc:"For cookies that have no domain, as in a pasted header."`
}

// cookieHandlers imports and exports the cookies of sandboxes and profiles.
type cookieHandlers struct {
	records   *records.Service
	network   *netpolicy.Service
	sandboxes *supervisor.Registry
	profiles  *profile.Manager
}

func (h cookieHandlers) addRoutes(api *routeTable) {
	state := map[string]*huma.MediaType{"application/json": {Schema: &huma.Schema{
		Type: huma.TypeObject, Description: "Playwright's storageState, with each origin's sessionStorage too.",
		Required: []string{"cookies", "origins"},
		Properties: map[string]*huma.Schema{
			"omitted": {
				Type: huma.TypeArray, Items: &huma.Schema{Type: huma.TypeString},
				Description: "What was too large, or may not leave its browser.",
			},
			"cookies": {Type: huma.TypeArray, Items: &huma.Schema{Type: huma.TypeObject}},
			"origins": {Type: huma.TypeArray, Items: &huma.Schema{Type: huma.TypeObject}},
		},
	}}}
	loaded := jsonOf[client.CookieImport](api)
	handleRaw(api, route{
		pattern: "PUT /v1/sandboxes/{id}/cookies", id: "importCookies", resource: aSandbox(fleet.Wakes),
		consumes: rawBytes, produces: loaded,
		summary: "Add a cookie file, in any known format, to all of a sandbox's browsers",
	}, h.importCookies)
	handleRaw(api, route{
		pattern: "GET /v1/sandboxes/{id}/cookies", id: "exportCookies", resource: aSandbox(fleet.Wakes),
		produces: state,
		summary:  "Read a sandbox's cookies and storage",
	}, h.exportCookies)
	handleRaw(api, route{
		pattern: "PUT /v1/profiles/{profile}/cookies", id: "importProfileCookies", resource: aProfile,
		consumes: rawBytes, produces: loaded,
		summary: "Make a profile's new generation of a cookie file, if that passes its check",
	}, h.importProfileCookies)
	handleRaw(api, route{
		pattern: "GET /v1/profiles/{profile}/cookies", id: "exportProfileCookies", resource: anyHost,
		produces: state,
		summary:  "Read a profile's cookies and storage, but for sealed cookies",
	}, h.exportProfileCookies)
}

// readCookieFile reads at most one byte over the limit, so that the parser can refuse a file that is too large.
func readCookieFile(r *http.Request) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(r.Body, cookies.MaxBytes+1))
	if err != nil {
		return nil, core.Errorf(core.CodeInvalid, "the cookie file did not arrive whole")
	}
	return content, exchangeOf(r.Context()).account.reserve(len(content))
}

func writeImport(w http.ResponseWriter, file cookies.File) error {
	return writeJSON(w, http.StatusOK, client.CookieImport{
		Format: file.Format, Loaded: len(file.State.Cookies), Origins: len(file.State.Origins),
		Skipped: convertAll(file.Skipped, func(s cookies.Skipped) client.SkippedCookie { return client.SkippedCookie(s) }),
	})
}

func (h cookieHandlers) importCookies(w http.ResponseWriter, r *http.Request, key core.Key, in *struct {
	InSandbox
	ForURL
},
) error {
	content, err := readCookieFile(r)
	if err != nil {
		return err
	}
	record, err := h.records.Get(r.Context(), key.Tenant, in.ID)
	if err != nil {
		return err
	}
	file, err := cookies.Parse(content, in.URL, time.Now())
	if err != nil {
		return err
	}
	file, err = h.network.AdmitCookies(r.Context(), record, file)
	if err != nil {
		return err
	}
	return useSandbox(r, h.sandboxes, key, in.ID, func(session *supervisor.Session) error {
		refused, err := session.GiveCookies(file.State)
		if err != nil {
			return err
		}
		file.Refuse(refused)
		return writeImport(w, file)
	})
}

func (h cookieHandlers) exportCookies(w http.ResponseWriter, r *http.Request, key core.Key, in *InSandbox) error {
	return useSandbox(r, h.sandboxes, key, in.ID, func(session *supervisor.Session) error {
		state, err := session.Agent.PeekLogin(session.Context)
		if err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, state)
	})
}

func (h cookieHandlers) importProfileCookies(w http.ResponseWriter, r *http.Request, key core.Key, in *struct {
	InProfile
	ForURL
},
) error {
	content, err := readCookieFile(r)
	if err != nil {
		return err
	}
	file, err := h.profiles.Import(r.Context(), key.Tenant, in.Name, content, in.URL)
	if err != nil {
		return err
	}
	return writeImport(w, file)
}

func (h cookieHandlers) exportProfileCookies(
	w http.ResponseWriter, r *http.Request, key core.Key, in *InProfile,
) error {
	state, err := h.profiles.Export(r.Context(), key.Tenant, in.Name)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, state)
}
