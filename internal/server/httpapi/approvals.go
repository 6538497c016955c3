package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host/netpolicy"
	"cubby/internal/host/records"
	"cubby/internal/network/writes"
	"cubby/internal/profile"
)

// InApproval is the part of a request that names a held request.
type InApproval struct {
	ID string `path:"approval" maxLength:"64"`
}

// approvalHandlers serves the requests that wait for a person. Each lives on its sandbox's host.
type approvalHandlers struct {
	approvals *writes.Approvals
	fleet     Fleet
	records   *records.Service
	network   *netpolicy.Service
	profiles  *profile.Manager
	live      liveHandlers
}

func (h approvalHandlers) addRoutes(api *routeTable) {
	approvalsCall.Handle(h.fleet, func(_ context.Context, tenant string) ([]core.Approval, error) {
		return h.approvals.List(tenant), nil
	})
	anApproval := workOn(h.hostOfApproval)
	handle(api, route{
		pattern: "GET /v1/approvals", id: "listApprovals", resource: anyHost,
		summary: "List the requests that wait for a person, oldest first",
	}, h.listApprovals)
	handle(api, route{
		pattern: "GET /v1/sandboxes/{id}/approvals", id: "listSandboxApprovals", resource: aSandbox(fleet.RecordOnly),
		summary: "List one sandbox's requests that wait for a person, oldest first",
	}, h.listSandboxApprovals)
	handle(api, route{
		pattern: "GET /v1/approvals/{approval}", id: "getApproval", resource: anApproval,
		summary: "Describe a request that waits for a person",
	}, h.getApproval)
	handle(api, route{
		pattern: "POST /v1/approvals/{approval}", id: "decideApproval", resource: anApproval,
		summary: "Release a held request once, or refuse it",
	}, h.decide)
	handleRaw(api, route{
		pattern: "GET /v1/approvals/{approval}/picture", id: "getApprovalPicture", resource: anApproval,
		produces: jpegPicture,
		summary:  "Take a small picture of the page behind a held request; the guest decides what it shows",
	}, h.getPicture)
	api.huma.OpenAPI().Paths["/v1/approvals/{approval}/picture"].Get.Responses["204"] = &huma.Response{
		Description: "The sandbox shows no page",
	}
}

func (h approvalHandlers) hostOfApproval(r *http.Request) (string, error) {
	tenant, id := exchangeOf(r.Context()).key.Tenant, r.PathValue("approval")
	if _, err := h.approvals.Get(tenant, id); err == nil {
		return "", nil
	}
	for host, waiting := range approvalsCall.AskOthers(r.Context(), h.fleet, tenant) {
		if slices.ContainsFunc(waiting, func(approval core.Approval) bool { return approval.ID == id }) {
			return host, nil
		}
	}
	return "", nil
}

func (h approvalHandlers) listApprovals(ctx context.Context, key core.Key, _ *none) (*body[[]client.Approval], error) {
	waiting := h.approvals.List(key.Tenant)
	for _, more := range approvalsCall.AskOthers(ctx, h.fleet, key.Tenant) {
		waiting = append(waiting, more...)
	}
	waiting = slices.DeleteFunc(waiting, func(approval core.Approval) bool { return !key.IsFor(approval.Profile) })
	slices.SortStableFunc(waiting, func(a, b core.Approval) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return reply(convertAll(waiting, ShowApproval), nil)
}

func (h approvalHandlers) listSandboxApprovals(
	ctx context.Context, key core.Key, in *InSandbox,
) (*body[[]client.Approval], error) {
	if _, err := h.records.Stored(ctx, key.Tenant, in.ID); err != nil {
		return nil, err
	}
	isOthers := func(approval core.Approval) bool { return approval.SandboxID != in.ID }
	return reply(convertAll(slices.DeleteFunc(h.approvals.List(key.Tenant), isOthers), ShowApproval), nil)
}

// find returns a waiting request that a key may see.
func (h approvalHandlers) find(key core.Key, id string) (core.Approval, error) {
	approval, err := h.approvals.Get(key.Tenant, id)
	if err == nil && !key.IsFor(approval.Profile) {
		return core.Approval{}, writes.ErrNotWaiting
	}
	return approval, err
}

func (h approvalHandlers) getApproval(_ context.Context, key core.Key, in *InApproval) (*body[client.Approval], error) {
	approval, err := h.find(key, in.ID)
	return reply(ShowApproval(approval), err)
}

func (h approvalHandlers) getPicture(w http.ResponseWriter, r *http.Request, key core.Key, in *InApproval) error {
	approval, err := h.find(key, in.ID)
	if err != nil {
		return err
	}
	return h.live.getThumbnail(w, r, key, &InSandbox{ID: approval.SandboxID})
}

func (h approvalHandlers) decide(ctx context.Context, key core.Key, in *struct {
	InApproval
	Body client.Decision
},
) (*body[client.DecidedApproval], error) {
	approval, err := h.find(key, in.ID)
	if err != nil {
		return nil, err
	}
	decision := writes.Decision{Approve: in.Body.Decision == client.Approve, By: describeKey(key)}
	if decision.Approve {
		if err := h.requireRunning(ctx, approval); err != nil {
			return nil, err
		}
	}
	// The rule is stored before the request is released, so that it is in force for the page's next request.
	decision.Before, err = h.remembering(ctx, key, approval, in.Body)
	if err != nil {
		return nil, err
	}
	err = h.approvals.Decide(ctx, key.Tenant, in.ID, decision)
	return reply(client.DecidedApproval{Approval: ShowApproval(approval), Decision: in.Body.Decision}, err)
}

func describeKey(key core.Key) string {
	if key.Label == "" {
		return key.ID
	}
	return fmt.Sprintf("%s (%.80s)", key.ID, key.Label)
}

// requireRunning keeps the promise that a paused sandbox sends nothing.
func (h approvalHandlers) requireRunning(ctx context.Context, approval core.Approval) error {
	record, err := h.records.Alive(ctx, approval.Tenant, approval.SandboxID)
	if err == nil && record.IsPaused() {
		return core.Errorf(core.CodeConflict,
			"sandbox %s is paused, and sends nothing; resume it before you approve its request", record.ID)
	}
	return err
}

// remembering checks the rule of a decision, and returns the function that stores it. That is nil if there is none.
func (h approvalHandlers) remembering(
	ctx context.Context, key core.Key, approval core.Approval, decision client.Decision,
) (store func() error, err error) {
	if decision.Remember == nil {
		if decision.RememberFor != "" {
			return nil, core.Errorf(core.CodeInvalid, "remember_for needs remember, the rule to keep")
		}
		return nil, nil
	}
	rule, action := core.WriteRule(*decision.Remember), core.DenyWrite
	if decision.Decision == client.Approve {
		action = core.AllowWrite
	}
	store = func() error {
		if decision.RememberFor == client.RememberForProfile {
			if err := h.addToProfile(ctx, key, approval, action, rule); err != nil {
				return err
			}
		}
		// Also after that, since the sandbox may have rules of its own that ask.
		return h.network.Remember(ctx, key.Tenant, approval.SandboxID, action, rule)
	}
	return store, h.approvals.CheckRemembered(key.Tenant, approval.ID, action, rule)
}

func (h approvalHandlers) addToProfile(
	ctx context.Context, key core.Key, approval core.Approval, action core.WriteAction, rule core.WriteRule,
) error {
	if key.Role != "" {
		return forbidden(key, "changing a profile")
	}
	if !approval.AskedByProfile {
		return core.Errorf(core.CodeConflict, "it is not a profile's default that holds this request, "+
			"so a rule in the profile would not answer it; remember it for the sandbox")
	}
	_, err := h.profiles.Patch(ctx, key.Tenant, approval.Profile, func(request *profile.Request) error {
		if !request.Writes.IsSet() {
			return core.Errorf(core.CodeConflict, "profile %s no longer has write rules", approval.Profile)
		}
		request.Writes = request.Writes.With(action, rule)
		return nil
	})
	return err
}

// ShowApproval returns a held request as the API and webhooks have it.
func ShowApproval(a core.Approval) client.Approval {
	return client.Approval{
		ID: a.ID, SandboxID: a.SandboxID, Profile: a.Profile, Method: a.Method, URL: a.URL, Fields: a.Fields,
		Files: convertAll(a.Files, func(file core.ShownFile) client.ApprovalFile { return client.ApprovalFile(file) }),
		Text:  a.Text, BodyBytes: a.BodyBytes, Warnings: append([]string{}, a.Warnings...),
		AskedByProfile: a.AskedByProfile, CreatedAt: a.CreatedAt, ExpiresAt: a.ExpiresAt,
		Rule: unlessZero(client.WriteRule(a.Rule)),
	}
}
