package httpapi

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/host/records"
)

// operationsOf lists, by their ids, all the operations that a key with a role may call.
// A new route is closed to such keys until it is added here.
var operationsOf = map[core.Role][]string{
	core.AgentRole: {
		"getMe", "getHost", "listProfiles", "getProfile", "abandonCall",
		"createSandbox", "launchCDP", "listSandboxes", "getSandbox", "deleteSandbox", "listEvents",
		"fork", "forkTree", "promote",
		"getLifecycle", "changeLifecycle", "pause", "resume", "hibernate", "wake", "reset", "checkLogin",
		"exec", "execStream", "startCommand", "listCommands", "getCommand", "killCommand", "readOutput", "readLogs",
		"openTerminal",
		"readFile", "writeFile", "deleteFile", "statFile", "listDir", "makeDir",
		"connectCDP", "listTabs", "closeTab", "navigate", "click", "type", "press", "chooseFiles", "getMarkdown",
		"getAccessibility", "getScreenshot", "getPDF", "listDownloads", "readDownload",
		"listPorts", "getPort", "openTunnel", "createLiveLink", "getThumbnail", "revokeTokens", "startRecording",
		"listEgress", "suggestNetwork", "listWrites", "suggestWrites", "listSandboxApprovals",
	},
	core.ApproverRole: {
		"getMe", "createConsoleLink", "listApprovals", "getApproval", "getApprovalPicture", "decideApproval",
	},
}

var roleLimits = map[core.Role]string{
	core.AgentRole:    "an agent's key can only fork the profiles that it names, and drive its own sandboxes",
	core.ApproverRole: "an approver's key can only see and decide the requests that wait for approval",
}

func forbidden(key core.Key, what string) error {
	return core.Errorf(core.CodeForbidden, "%s; %s needs a key with no role", roleLimits[key.Role], what)
}

// authorize refuses a request that the role of its key does not allow. It runs before a fleet's router, so that such a
// request cannot wake or move a sandbox.
func authorize(r *http.Request, key core.Key, matched route, sandboxes *records.Service) error {
	// The OpenAPI document and the refusals of PandaStack's other services have no id, and show no tenant's data.
	if key.Role == "" || matched.id == "" {
		return nil
	}
	if key.Role == core.AgentRole && strings.Contains(matched.pattern, " /v1/sandboxes/{id}") {
		if err := requireOwnSandbox(r.Context(), key, r.PathValue("id"), sandboxes); err != nil {
			return err
		}
	}
	if !slices.Contains(operationsOf[key.Role], matched.id) {
		return forbidden(key, matched.pattern)
	}
	return nil
}

func requireOwnSandbox(ctx context.Context, key core.Key, id string, sandboxes *records.Service) error {
	record, err := sandboxes.Stored(ctx, key.Tenant, id)
	if err != nil {
		return err
	}
	if record.KeyID != key.ID {
		return records.NotFound(id)
	}
	return nil
}

// ownerFilter returns the id of the key whose sandboxes alone a key may list, or "" if it may list all its tenant's.
func ownerFilter(key core.Key) string {
	if key.Role == core.AgentRole {
		return key.ID
	}
	return ""
}

// authorizeCreate refuses a create that the role of its key does not allow.
func authorizeCreate(key core.Key, request client.CreateRequest) error {
	switch {
	case key.Role == "":
		return nil
	case request.Profile == "":
		return forbidden(key, "a sandbox without a profile")
	case !key.IsFor(request.Profile):
		return forbidden(key, "a profile that it does not name")
	}
	return authorizeSettings(key, request)
}

// authorizeSettings refuses the settings of a create or a fork that would get an agent more than its profile has.
func authorizeSettings(key core.Key, request client.CreateRequest) error {
	network := orZero(request.Network)
	switch {
	case key.Role == "":
		return nil
	case request.FromSnapshot != "":
		return forbidden(key, "from_snapshot")
	case request.Proxy != nil:
		return forbidden(key, "a proxy")
	case len(request.Secrets) > 0:
		return forbidden(key, "a secret")
	case len(request.Volumes) > 0:
		return forbidden(key, "a volume")
	case network.Open || network.ReportOnly:
		return forbidden(key, "network.open or network.report_only")
	}
	return nil
}
