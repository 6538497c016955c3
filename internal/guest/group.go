package guest

import (
	"errors"
	"io/fs"
	"os"
	"time"
)

const (
	groupRoot     = "/sys/fs/cgroup"
	commandGroups = groupRoot + "/commands"
	browserGroup  = group(groupRoot + "/browser")
	// maxTasks stops a fork bomb while the agent can still make threads.
	maxTasks = "4096"
)

// group is a control group. Unlike a process group or a session, it still holds
// a descendant that has daemonised.
type group string

func setUpGroups() error {
	return errors.Join(
		os.Mkdir(commandGroups, 0o755),
		os.Mkdir(string(browserGroup), 0o755),
		os.WriteFile(commandGroups+"/pids.max", []byte(maxTasks), 0),
	)
}

// kill ends every process in g, and waits up to ten seconds for them to go.
func (g group) kill() error {
	empty, err := system.kill(g)
	for deadline := time.Now().Add(10 * time.Second); err == nil && !empty && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
		empty, err = system.kill(g)
	}
	// A group that no longer exists has no processes, since only an empty group can be removed.
	if _, statErr := os.Stat(string(g)); errors.Is(statErr, fs.ErrNotExist) {
		return nil
	}
	return err
}

// remove deletes the group. It fails, harmlessly, while a process is left in g.
func (g group) remove() { _ = os.Remove(string(g)) }
