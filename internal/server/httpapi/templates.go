package httpapi

import (
	"context"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/host/template"
	"cubby/internal/storage/store"
)

type namedInput struct {
	Name string `path:"name"`
}

// InBuild is the part of a request that names a build.
type InBuild struct {
	Build string `path:"build"`
}

// templateHandlers serves templates and their builds.
type templateHandlers struct {
	fleet     Fleet
	templates *template.Catalog
	errors    errorPresenter
	schemas   huma.Registry
	store     *store.Store
}

func (h templateHandlers) addRoutes(api *routeTable) {
	buildsCall.Handle(h.fleet, func(_ context.Context, tenant string) ([]client.Build, error) {
		return convertAll(h.templates.Jobs(tenant), showJob), nil
	})
	handle(api, route{
		pattern: "GET /v1/templates", id: "listTemplates", resource: anyHost,
		summary: "List templates",
	}, h.listTemplates)
	handle(api, route{
		pattern: "GET /v1/templates/{name}", id: "getTemplate", resource: anyHost,
		summary: "Describe a template",
	}, h.getTemplate)
	handle(api, route{
		pattern: "DELETE /v1/templates/{name}", id: "deleteTemplate", resource: anyHost,
		summary: "Delete a template; with an admin key, have a built-in one built afresh",
	}, h.deleteTemplate)
	handle(api, route{
		pattern: "POST /v1/templates/{name}/prepare", id: "prepareTemplate", resource: anyHost,
		status:  http.StatusAccepted,
		summary: "Build and bake a template unless it is ready",
	}, h.prepareTemplate)
	handleRaw(api, route{
		pattern: "POST /v1/templates/build", id: "buildTemplate", resource: anyHost, status: http.StatusAccepted,
		consumes: buildForm(api), produces: jsonOf[client.Build](api),
		summary: "Build a template of your own",
	}, h.buildTemplate)
	handle(api, route{
		pattern: "GET /v1/templates/builds", id: "listBuilds", resource: anyHost,
		summary: "List recent builds",
	}, h.listBuilds)
	handle(api, route{
		pattern: "GET /v1/templates/builds/{build}", id: "getBuild", resource: workOn(h.hostOfBuild),
		summary: "Describe a build",
	}, h.getBuild)
	handleRaw(api, route{
		pattern: "GET /v1/templates/builds/{build}/logs", id: "readBuildLog", resource: workOn(h.hostOfBuild),
		produces: eventsOf(api, "`log` for each line, then `done` with the build.", eventData{
			"log": schemaOf[client.BuildLine](api), "done": schemaOf[client.Build](api),
		}),
		summary: "Stream a build's log",
	}, h.readBuildLog)
}

func showTemplate(entry template.Entry) client.Template {
	shown := client.Template{
		Name: entry.Name, Status: string(entry.Status), IsGlobal: entry.Tenant == "", Browser: string(entry.Browser),
		CPU: entry.Size.CPU, MemoryMB: entry.Size.MemoryMB, DiskMB: entry.Size.DiskMB, SizeBytes: entry.SizeBytes,
	}
	if !shown.IsGlobal {
		shown.Base = entry.Base
	}
	return shown
}

func showBuild(build core.Build) client.Build {
	shown := client.Build{
		ID: build.ID, Name: build.Name, Status: string(build.Status), Error: build.Error,
		StartedAt: build.StartedAt,
	}
	if !build.EndedAt.IsZero() {
		shown.EndedAt = &build.EndedAt
	}
	return shown
}

func showJob(job *template.Job) client.Build { return showBuild(job.State()) }

func replyWithJob(job *template.Job, err error) (*body[client.Build], error) {
	if err != nil {
		return nil, err
	}
	return reply(showJob(job), nil)
}

func (h templateHandlers) listTemplates(ctx context.Context, key core.Key, _ *none) (*body[[]client.Template], error) {
	entries, err := h.templates.List(ctx, key.Tenant)
	return reply(convertAll(entries, showTemplate), err)
}

func (h templateHandlers) getTemplate(
	ctx context.Context, key core.Key, in *namedInput,
) (*body[client.Template], error) {
	entry, err := h.templates.Get(ctx, key.Tenant, resolveTemplateAlias(ctx, h.templates, key, in.Name))
	return reply(showTemplate(entry), err)
}

func (h templateHandlers) deleteTemplate(ctx context.Context, key core.Key, in *namedInput) (*none, error) {
	if template.IsBuiltIn(in.Name) && !key.Admin {
		return nil, core.Errorf(core.CodeForbidden,
			"template %s is shared by all tenants, and only an admin key can delete it", in.Name)
	}
	return nil, h.templates.Delete(ctx, key.Tenant, in.Name)
}

func (h templateHandlers) prepareTemplate(
	ctx context.Context, key core.Key, in *namedInput,
) (*body[client.Build], error) {
	return replyWithJob(h.templates.Prepare(ctx, key.Tenant, in.Name))
}

func (h templateHandlers) listBuilds(ctx context.Context, key core.Key, _ *none) (*body[[]client.Build], error) {
	builds := convertAll(h.templates.Jobs(key.Tenant), showJob)
	for _, more := range buildsCall.AskOthers(ctx, h.fleet, key.Tenant) {
		builds = append(builds, more...)
	}
	slices.SortStableFunc(builds, func(a, b client.Build) int { return a.StartedAt.Compare(b.StartedAt) })
	return reply(builds, nil)
}

func (h templateHandlers) getBuild(_ context.Context, key core.Key, in *InBuild) (*body[client.Build], error) {
	return replyWithJob(h.templates.Job(key.Tenant, in.Build))
}

func (h templateHandlers) readBuildLog(w http.ResponseWriter, r *http.Request, key core.Key, in *struct {
	InBuild
	Follow bool `query:"follow" doc:"Wait for the build to end."`
},
) error {
	job, err := h.templates.Job(key.Tenant, in.Build)
	if err != nil {
		return err
	}
	return h.errors.stream(w, r, func(events *eventStream) error {
		build, err := job.Follow(r.Context(), in.Follow, func(line string) error {
			return events.send("log", client.BuildLine{Line: line})
		})
		if err != nil {
			return err
		}
		return events.send("done", showBuild(build))
	})
}

// hostOfBuild asks the other hosts for a build that is not this host's, since builds are only in memory.
func (h templateHandlers) hostOfBuild(r *http.Request) (string, error) {
	tenant, id := exchangeOf(r.Context()).key.Tenant, r.PathValue("build")
	if _, err := h.templates.Job(tenant, id); err == nil {
		return "", nil
	}
	for name, builds := range buildsCall.AskOthers(r.Context(), h.fleet, tenant) {
		if slices.ContainsFunc(builds, func(build client.Build) bool { return build.ID == id }) {
			return name, nil
		}
	}
	return "", nil
}
