package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cubby/client"
	"cubby/examples/demoshop"
)

// npm runs with the user's own settings, which name the registry.
func npm(t *testing.T, dir string, args ...string) {
	t.Helper()
	runTool(t, dir, []string{"npm_config_update_notifier=false", "npm_config_prefer_offline=true", "npm_config_audit=false"}, append([]string{"npm"}, args...)...)
}

// cleanTypeScriptSDK copies the SDK's folder as a clone has it: not built, and with no packages.
func cleanTypeScriptSDK(t *testing.T) string {
	folder := t.TempDir()
	for _, entry := range must(os.ReadDir(checkoutPath(t, "sdk/typescript")))(t) {
		if name := entry.Name(); name != "node_modules" && name != "dist" {
			runTool(t, folder, nil, "cp", "-R", checkoutPath(t, "sdk/typescript", name), ".")
		}
	}
	return folder
}

// typeScriptProject installs the SDK beside the example. Playwright and the compilers are found one folder up.
func typeScriptProject(t *testing.T, sdk string) string {
	above := writeFiles(t, map[string]string{"project/package.json": "{}", "project/task.ts": readFile(t, checkoutPath(t, "examples/sdk/task.ts"))})
	check(t, os.Symlink(stockClient(t, "node/node_modules"), filepath.Join(above, "node_modules")))
	project := filepath.Join(above, "project")
	npm(t, project, "install", sdk)
	return project
}

func nodeAtTheShop(t *testing.T, dir string, args ...string) *program {
	run := shared.node(t, args...)
	run.Dir = dir
	run.Env = append(run.Env, "NODE_PATH=", "SHOP_URL="+shop.URL(), "SHOP_USER="+demoshop.User, "SHOP_PASSWORD="+demoshop.Password)
	return run
}

func wantTypeScriptArtifacts(t *testing.T, owner *client.Client, project string) {
	t.Helper()
	newest := demoshop.Invoices()[0]
	var result struct{ Invoice, Total, Sandbox, Kernel string }
	check(t, json.Unmarshal([]byte(readFile(t, project, "out/result.json")), &result))
	wantEqual(t, "the result", result.Invoice+result.Total, newest.Number+newest.Total)
	wantEqual(t, "the invoice", readFile(t, project, "out/invoice.pdf"), string(newest.PDF()))
	wantEqual(t, "the screenshot is a PNG", strings.HasPrefix(readFile(t, project, "out/screenshot.png"), "\x89PNG"), true)
	wantContains(t, "the page's text", readFile(t, project, "out/orders.md"), newest.Item)
	wantGuestKernel(t, result.Kernel, host.Driver != "gvisor")
	wantError(t, errorOf(owner.GetSandbox(t.Context(), result.Sandbox)), http.StatusNotFound, client.CodeNotFound, "deleted")
}

func TestTypeScriptSDK(t *testing.T) {
	t.Parallel()
	folder := cleanTypeScriptSDK(t)
	fromFolder := typeScriptProject(t, folder)
	// This builds the folder again, so nothing may be running from it yet.
	npm(t, folder, "pack")
	owner, agentKey := setUpExampleShop(t, "typescript-example", newTestShop("typescript-example"))
	asAgent := func(t *testing.T, dir string, args ...string) *program {
		run := shared.node(t, args...)
		run.Dir = dir
		run.Env = append(run.Env, "NODE_PATH=", "CUBBY_API_KEY="+agentKey)
		return run
	}

	t.Run("installed from its folder", func(t *testing.T) {
		t.Parallel()
		asAgent(t, fromFolder, "--import", "tsx", "task.ts").exits(t, 0)
		wantTypeScriptArtifacts(t, owner, fromFolder)
	})
	t.Run("installed from a tarball", func(t *testing.T) {
		onlyInFullRun(t)
		t.Parallel()
		project := typeScriptProject(t, must(filepath.Glob(filepath.Join(folder, "cubby-sdk-*.tgz")))(t)[0])
		nodeAtTheShop(t, project, "../node_modules/typescript/bin/tsc", "--strict", "--skipLibCheck", "--target", "es2022", "--module", "node16", "task.ts").exits(t, 0)
		asAgent(t, project, "task.js").exits(t, 0)
		wantTypeScriptArtifacts(t, owner, project)

		refused := nodeAtTheShop(t, project, "task.js")
		refused.Env = append(refused.Env, "CUBBY_API_KEY=wrong")
		refused.exits(t, 1)
		wantContains(t, "with a wrong key", refused.stderr.String(), "AuthenticationError", "check CUBBY_API_KEY")
	})
	for _, file := range must(filepath.Glob(filepath.Join(folder, "test/*.test.mjs")))(t) {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".test.mjs"), func(t *testing.T) {
			// coverage.test.mjs finds generated types that are out of date, and routes that have no method. It and
			// rules.test.mjs start no sandbox.
			if name := filepath.Base(file); name != "coverage.test.mjs" && name != "rules.test.mjs" {
				onlyInFullRun(t)
			}
			t.Parallel()
			wantContains(t, "the report", nodeAtTheShop(t, folder, "--test-reporter", "tap", file).exits(t, 0), "\nok 1 ", "# fail 0", "# skipped 0")
		})
	}
}
