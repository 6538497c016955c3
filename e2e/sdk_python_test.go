package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cubby/e2e/fixture"
	"cubby/examples/demoshop"
)

// pythonShopVariables has the SDK of the checkout call a branch of the shop.
func pythonShopVariables(t *testing.T, at *testShop) []string {
	return []string{
		"PYTHONPATH=" + checkoutPath(t, "sdk/python/src"),
		"SHOP_URL=" + at.url, "SHOP_USER=" + demoshop.User, "SHOP_PASSWORD=" + demoshop.Password,
	}
}

func TestPythonSDK(t *testing.T) {
	t.Parallel()
	pytest := shared.python(t, "-m", "pytest", "-q", "--durations=5", "--basetemp", t.TempDir(), checkoutPath(t, "sdk/python"))
	if leavesRestToFullRun(t) {
		pytest.Args = append(pytest.Args, "-k", "test_document.py or test_offline.py or test_rules.py")
	}
	pytest.Env = append(pytest.Env, pythonShopVariables(t, newTestShop("python-sdk"))...)
	t.Log(pytest.exits(t, 0))
}

const installedPythonTask = `
import importlib.resources, sys
import cubby

assert cubby.__file__.startswith(sys.prefix), cubby.__file__
assert importlib.resources.files(cubby).joinpath("py.typed").is_file()
with cubby.Cubby() as client, client.sandboxes.create(template="base") as sandbox:
    sandbox.files.write("task.py", "print(6 * 7)")
    print(sandbox.id, sandbox.exec("python3 task.py", check=True).stdout_text)
`

func TestPythonSDKInstalls(t *testing.T) {
	t.Parallel()
	python, folder := stockClient(t, "python/bin/python"), checkoutPath(t, "sdk/python")
	// These may reach the package index that pip is set up with.
	run := func(t *testing.T, path string, args ...string) {
		env := append(os.Environ(), "PYTHONPATH=", "PIP_DISABLE_PIP_VERSION_CHECK=1", "GIT_CONFIG_GLOBAL="+os.DevNull)
		newProgram(t, path, env, args...).exits(t, 0)
	}
	for name, source := range map[string]func(*testing.T) string{
		"from its folder": func(*testing.T) string { return folder },
		"from a wheel": func(t *testing.T) string {
			out := t.TempDir()
			run(t, python, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", out, folder)
			return strings.Join(must(filepath.Glob(filepath.Join(out, "cubby_sdk-*-py3-none-any.whl")))(t), " ")
		},
		"from a git URL": func(t *testing.T) string {
			// A repository of its own has what is not committed yet, and lacks what is ignored.
			repository := t.TempDir()
			run(t, "git", "init", "--bare", repository)
			git := []string{"-C", checkoutPath(t), "--git-dir", repository, "--work-tree", ".", "-c", "user.name=Test", "-c", "user.email=test@example.com"}
			run(t, "git", append(git, "add", "sdk/python")...)
			run(t, "git", append(git, "commit", "-m", "Add the SDK")...)
			return "git+file://" + repository + "#subdirectory=sdk/python"
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			venv := t.TempDir()
			installed := filepath.Join(venv, "bin/python")
			run(t, python, "-m", "venv", "--without-pip", venv)
			run(t, python, "-m", "pip", "--python", installed, "install", "--no-compile", source(t))

			// With no variable to name a server, it finds the one of its data folder, as the CLI does.
			env := append(shared.clientEnvironment(t), fixture.Environment(shared.Home)[:2]...)
			env = append(env, "PYTHONPATH=", "CUBBY_API=")
			id, output, _ := strings.Cut(newProgram(t, installed, env, "-c", installedPythonTask).exits(t, 0), " ")
			wantEqual(t, "the task's output", output, "42\n\n")
			shared.requireGone(t, id)
		})
	}
}
