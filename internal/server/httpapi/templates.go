package httpapi

import (
	"context"
	"net/http"
	"slices"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/host/template"
)

type namedInput struct {
	Name string `path:"name"`
}

// InBuild is the part of a request that names a build.
type InBuild struct {
	Build string `path:"build"`
}

func (s *server) addTemplateRoutes() {
	buildsCall.Handle(s.Fleet, func(_ context.Context, tenant string) ([]client.Build, error) {
		return convertAll(s.Templates.Jobs(tenant), showJob), nil
	})
	handle(s, route{
		pattern: "GET /v1/templates", id: "listTemplates", resource: anyHost,
		summary: "List templates",
	}, s.listTemplates)
	handle(s, route{
		pattern: "GET /v1/templates/{name}", id: "getTemplate", resource: anyHost,
		summary: "Describe a template",
	}, s.getTemplate)
	handle(s, route{
		pattern: "DELETE /v1/templates/{name}", id: "deleteTemplate", resource: anyHost,
		summary: "Delete a template; with an admin key, have a built-in one built afresh",
	}, s.deleteTemplate)
	handle(s, route{
		pattern: "POST /v1/templates/{name}/prepare", id: "prepareTemplate", resource: anyHost,
		status:  http.StatusAccepted,
		summary: "Build and bake a template unless it is ready",
	}, s.prepareTemplate)
	handleRaw(s, route{
		pattern: "POST /v1/templates/build", id: "buildTemplate", resource: anyHost, status: http.StatusAccepted,
		consumes: s.buildForm(), produces: jsonOf[client.Build](s),
		summary: "Build a template of your own",
	}, s.buildTemplate)
	handle(s, route{
		pattern: "GET /v1/templates/builds", id: "listBuilds", resource: anyHost,
		summary: "List recent builds",
	}, s.listBuilds)
	handle(s, route{
		pattern: "GET /v1/templates/builds/{build}", id: "getBuild", resource: workOn(s.hostOfBuild),
		summary: "Describe a build",
	}, s.getBuild)
	handleRaw(s, route{
		pattern: "GET /v1/templates/builds/{build}/logs", id: "readBuildLog", resource: workOn(s.hostOfBuild),
		produces: eventsOf(s, "`log` for each line, then `done` with the build.", eventData{"log": schemaOf[client.BuildLine](s), "done": schemaOf[client.Build](s)}),
		summary:  "Stream a build's log",
	}, s.readBuildLog)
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
	shown := client.Build{ID: build.ID, Name: build.Name, Status: string(build.Status), Error: build.Error, StartedAt: build.StartedAt}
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

func (s *server) listTemplates(ctx context.Context, key core.Key, _ *none) (*body[[]client.Template], error) {
	entries, err := s.Templates.List(ctx, key.Tenant)
	return reply(convertAll(entries, showTemplate), err)
}

func (s *server) getTemplate(ctx context.Context, key core.Key, in *namedInput) (*body[client.Template], error) {
	entry, err := s.Templates.Get(ctx, key.Tenant, s.templateMeant(ctx, key, in.Name))
	return reply(showTemplate(entry), err)
}

func (s *server) deleteTemplate(ctx context.Context, key core.Key, in *namedInput) (*none, error) {
	if template.IsBuiltIn(in.Name) && !key.Admin {
		return nil, core.Errorf(core.CodeForbidden, "template %s is shared by all tenants, and only an admin key can delete it", in.Name)
	}
	return nil, s.Templates.Delete(ctx, key.Tenant, in.Name)
}

func (s *server) prepareTemplate(ctx context.Context, key core.Key, in *namedInput) (*body[client.Build], error) {
	return replyWithJob(s.Templates.Prepare(ctx, key.Tenant, in.Name))
}

func (s *server) listBuilds(ctx context.Context, key core.Key, _ *none) (*body[[]client.Build], error) {
	builds := convertAll(s.Templates.Jobs(key.Tenant), showJob)
	for _, more := range buildsCall.AskOthers(ctx, s.Fleet, key.Tenant) {
		builds = append(builds, more...)
	}
	slices.SortStableFunc(builds, func(a, b client.Build) int { return a.StartedAt.Compare(b.StartedAt) })
	return reply(builds, nil)
}

func (s *server) getBuild(_ context.Context, key core.Key, in *InBuild) (*body[client.Build], error) {
	return replyWithJob(s.Templates.Job(key.Tenant, in.Build))
}

func (s *server) readBuildLog(w http.ResponseWriter, r *http.Request, key core.Key, in *struct {
	InBuild
	Follow bool `query:"follow" doc:"Wait for the build to end."`
},
) error {
	job, err := s.Templates.Job(key.Tenant, in.Build)
	if err != nil {
		return err
	}
	return s.stream(w, r, func(events *eventStream) error {
		build, err := job.Follow(r.Context(), in.Follow, func(line string) error { return events.send("log", client.BuildLine{Line: line}) })
		if err != nil {
			return err
		}
		return events.send("done", showBuild(build))
	})
}

// hostOfBuild asks the other hosts for a build that is not this host's, since builds are only in memory.
func (s *server) hostOfBuild(r *http.Request) (string, error) {
	tenant, id := exchangeOf(r.Context()).key.Tenant, r.PathValue("build")
	if _, err := s.Templates.Job(tenant, id); err == nil {
		return "", nil
	}
	for name, builds := range buildsCall.AskOthers(r.Context(), s.Fleet, tenant) {
		if slices.ContainsFunc(builds, func(build client.Build) bool { return build.ID == id }) {
			return name, nil
		}
	}
	return "", nil
}
