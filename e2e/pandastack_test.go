package e2e

import (
	"bufio"
	"context"
	"net/http"
	"strings"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
)

func TestPandaStacksClients(t *testing.T) {
	for language, prepare := range map[string]func(*testing.T) *program{
		"python": func(t *testing.T) *program {
			return shared.python(t, checkoutPath(t, "e2e/testdata/pandastack_client.py"))
		},
		"node": func(t *testing.T) *program {
			return shared.node(t, checkoutPath(t, "e2e/testdata/pandastack_client.js"))
		},
	} {
		t.Run(language, func(t *testing.T) {
			c, key := shared.tenant(t, "panda-"+language)
			t.Cleanup(func() {
				for _, left := range must(c.ListSandboxes(context.Background()))(t) {
					t.Errorf("sandbox %s was left", left.ID)
					check(t, c.DeleteSandbox(context.Background(), left.ID))
				}
			})
			run := prepare(t)
			run.Env = append(run.Env, "PANDASTACK_API_KEY="+key)
			wantEqual(t, "its output", run.exits(t, 0), "passed\n")
		})
	}
}

func TestOwnTemplateWinsOverPandaStacksName(t *testing.T) {
	c, _ := shared.tenant(t, "panda-own")
	buildTemplate(t, c, client.BuildRequest{Spec: client.TemplateSpec{Name: "agent", Base: "base"}})
	wantEqual(t, "its own", create(t, c, client.CreateRequest{Template: "agent"}).Template, "agent")
	wantEqual(t, "another tenant's", must(shared.Client.GetTemplate(t.Context(), "agent"))(t).Name, "browser")
	check(t, c.DeleteTemplate(t.Context(), "agent"))
	// Only a read or a create treats the name as the built-in template's.
	wantError(t, shared.Client.DeleteTemplate(t.Context(), "agent"), 404, client.CodeTemplateNotFound)
	for path := range routes(t) {
		if strings.HasPrefix(path, "/v1/apps") || strings.Contains(path, "/repl") {
			t.Errorf("the document lists %s, which is not offered", path)
		}
	}
}

func TestFollowingLogsIsNotActivity(t *testing.T) {
	b := newBase(t)
	b.start("printf 'a line '; until [ -e go ]; do sleep 0.1; done; echo in two parts")
	logs := "/v1/sandboxes/" + b.ID + "/logs"
	fixture.Eventually(t, "the first part is there", func() bool { return shared.send(t, shared.Key, http.MethodGet, logs, "").body == "a line \n" })

	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, shared.URL+logs+"?follow=1", nil))(t)
	request.Header.Set("Authorization", "Bearer "+shared.Key)
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	events := bufio.NewScanner(response.Body)
	nextData := func() string {
		for events.Scan() {
			if strings.HasPrefix(events.Text(), "data:") {
				return events.Text()
			}
		}
		return ""
	}
	check(t, b.write("go", ""))
	wantEqual(t, "the line", nextData(), `data: {"line":"a line in two parts","stream":"stdout"}`)

	must(b.c.ChangeLifecycle(t.Context(), b.ID, client.LifecycleChange{HibernateAfterSeconds: new(1)}))(t)
	fixture.Eventually(t, "it is hibernated", func() bool { return b.get().Status == "hibernated" })
	b.delete()
	wantEqual(t, "after its end", nextData(), "")
	check(t, events.Err())
}
