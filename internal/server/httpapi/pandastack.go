package httpapi

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"

	"cubby/internal/core"
	"cubby/internal/host/template"
)

// pandaStackTag marks the operations that only PandaStack's clients need.
const pandaStackTag = "pandastack"

// pandaStackTemplates are the general-purpose templates that PandaStack's clients and manuals name.
var pandaStackTemplates = []string{"ubuntu-24.04", "code-interpreter", "agent"}

const noApps = "Cubby does not host apps; start your server in a persistent sandbox, " +
	"and reach it by the proxy_url of GET /v1/sandboxes/{id}/ports"

var errPandaStackBuild = notImplemented(
	"Cubby does not take PandaStack's form of a template build; " +
		"use: cubby template build, or send the part spec first, as /openapi.json describes")

// notOffered says what to use in place of each of PandaStack's other services. They stay out of the document.
var notOffered = map[string]string{
	"/v1/apps":          noApps,
	"/v1/preview-repos": noApps,
	"/v1/repos":         noApps,
	"/v1/databases": "Cubby has no managed databases; run one in a persistent sandbox, " +
		"with its data on a volume",
	"/v1/functions": "Cubby has no functions; run the code in a sandbox, with exec or with: cubby run SCRIPT",
	"/v1/schedules": "Cubby has no schedules; have cron or a systemd timer call: cubby run SCRIPT",
	"/v1/me/tokens": "a key of Cubby's cannot manage its own tokens; " +
		"an admin does that with: cubby key create, list or delete",
	"/v1/sandboxes/{id}/repl": "Cubby has no code contexts; " +
		"use the sandbox's own run_code or runCode, and keep state in files",
}

func refusePandaStackServices(api *routeTable) {
	for path, advice := range notOffered {
		refuse := func(w http.ResponseWriter, r *http.Request) { api.errors.writeError(w, r, notImplemented(advice)) }
		api.mux.HandleFunc(path, refuse)
		api.mux.HandleFunc(path+"/", refuse)
	}
}

func notImplemented(advice string) error {
	return core.Errorf(core.CodeNotImplemented, "%s", advice)
}

// resolveTemplateAlias maps PandaStack's template names to the browser template, unless the tenant has a template of
// that name. Unlike base, the browser template has Node, and is ready within the 30 seconds that those clients wait.
func resolveTemplateAlias(ctx context.Context, templates *template.Catalog, key core.Key, name string) string {
	if slices.Contains(pandaStackTemplates, name) {
		if _, err := templates.Get(ctx, key.Tenant, name); core.CodeOf(err) == core.CodeTemplateNotFound {
			return core.BrowserTemplate
		}
	}
	return name
}

// pandaStackBuildField comes first in the build form of each of PandaStack's clients.
const pandaStackBuildField = "name"

// isPandaStackBuild tells a build form that has no files, and so is not multipart, by its start.
func isPandaStackBuild(body io.Reader) bool {
	const start = pandaStackBuildField + "="
	text, _ := io.ReadAll(io.LimitReader(body, int64(len(start)))) // it is refused either way
	return string(text) == start
}

// misleadingWords rewords what PandaStack's clients would take for a guest that is still booting, and so send
// a command again, or for a command that ran out of time.
var misleadingWords = strings.NewReplacer(
	"connection refused", "connection was refused", "no route to host", "no route to the host",
	"deadline exceeded", "deadline passed", "timeout", "time-out", "Timeout", "Time-out", "TIMEOUT", "TIME-OUT")
