package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
)

// waitingTask runs until the test releases it. It exits with 9 if another task has used its machine.
const waitingTask = `test -e /dev/shm/used && exit 9
touch /dev/shm/used
until [ -e /dev/shm/go ]; do sleep 0.1; done
printf %s "$1" > out/name
echo "task $CUBBY_TASK"
exit $CUBBY_INPUT_CODE
`

// awaitTasks returns the sandboxes of a batch, once exactly these tasks are running their scripts.
func awaitTasks(t *testing.T, c *client.Client, numbers ...string) map[string]box {
	t.Helper()
	running := map[string]box{}
	fixture.Eventually(t, fmt.Sprint("these tasks run: ", numbers), func() bool {
		clear(running)
		listed := must(c.ListSandboxes(t.Context()))(t)
		if len(listed) > 2 {
			t.Fatalf("%d sandboxes at once", len(listed))
		}
		for _, sandbox := range listed {
			if number := sandbox.Metadata["cubby.task"]; slices.Contains(numbers, number) && errorOf(c.StatFile(t.Context(), sandbox.ID, "/dev/shm/used")) == nil {
				running[number] = box{sandbox, t, c}
			}
		}
		return len(running) == len(numbers) && len(listed) == len(numbers)
	})
	return running
}

// release lets a waitingTask end. The sandbox may be destroyed before the write is answered, so the error is dropped.
func (b box) release() { _ = b.write("/dev/shm/go", "") }

func TestBatch(t *testing.T) {
	c, key := shared.tenant(t, "batch")
	dir := writeFiles(t, map[string]string{"task.sh": waitingTask, "rows.csv": "name;code\r\nslow;0\r\nbad;3\r\n$(id) 'é';0\r\nlast;0\r\n"})
	start := func(flags ...string) *program {
		batch := shared.cubby(t, slices.Concat([]string{"batch", "task.sh", "--input", "rows.csv", "--template", "base", "-j", "2"}, flags, []string{"--", "{name}"})...)
		batch.Dir, batch.Env = dir, append(batch.Env, "CUBBY_API_KEY="+key)
		check(t, batch.Start())
		return batch
	}
	wantStatuses := func(want string) {
		t.Helper()
		var summary struct{ Tasks []struct{ Status string } }
		check(t, json.Unmarshal([]byte(readFile(t, dir, "out/summary.json")), &summary))
		wantEqual(t, "statuses", strings.NewReplacer("{", "", "}", "").Replace(fmt.Sprint(summary.Tasks)), want)
		wantEqual(t, "sandboxes left", len(must(c.ListSandboxes(t.Context()))(t)), 0)
	}

	// While the first goes on, the other slot serves task after task, past a failure.
	batch := start()
	awaitTasks(t, c, "1", "2")["2"].release()
	awaitTasks(t, c, "1", "3")["3"].release()
	interrupted := awaitTasks(t, c, "1", "4")
	check(t, batch.Process.Signal(syscall.SIGINT))
	wantContains(t, "the summary", batch.exits(t, 130), "exit code 3", "1 of 4 succeeded, 1 failed, 2 interrupted")
	wantContains(t, "progress", batch.stderr.String(), "[1/4] task 2 (line 3) failed", "[2/4] task 3 (line 4) succeeded")
	wantStatuses("[interrupted failed succeeded interrupted]")
	for _, b := range interrupted {
		shared.requireGone(t, b.ID)
	}
	wantEqual(t, "a result", readFile(t, dir, "out/0003/results/name"), "$(id) 'é'")
	wantEqual(t, "a failed task's output", readFile(t, dir, "out/0002/stdout.log"), "task 2\n")

	// With room for only one, the others wait their turn.
	must(shared.Client.SetQuota(t.Context(), "batch", client.Quota{MaxSandboxes: 1}))(t)
	batch = start("--resume", "--file", scriptFile(t, "go", "")+":/dev/shm/go")
	wantContains(t, "the summary", batch.exits(t, 1), "3 of 4 succeeded, 1 failed")
	wantStatuses("[succeeded failed succeeded succeeded]")
	wantEqual(t, "folders set aside", len(must(filepath.Glob(filepath.Join(dir, "out/earlier/*/*")))(t)), 3)
}
