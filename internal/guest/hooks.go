package guest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cubby/internal/guest/proto/wire"
)

const (
	hooksDir   = "/etc/cubby/after-restore.d"
	hooksLog   = "/var/log/cubby-hooks.log"
	hooksLimit = 30 * time.Second
)

// runHooks runs the user's after-restore programs in order of name, and returns a message for each that failed.
func (a *agent) runHooks(occasion string) (failures []string) {
	entries, _ := os.ReadDir(hooksDir) // most guests have none
	if len(entries) == 0 {
		return nil
	}
	// A hook may drive the open tabs, and would wait for them until it is killed.
	a.login.ReleasePages()
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return []string{err.Error()}
	}
	defer null.Close()
	log, closeLog := createLog(hooksLog, null)
	defer closeLog()
	deadline := time.Now().Add(hooksLimit)
	for _, entry := range entries {
		if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || strings.HasSuffix(entry.Name(), "~") {
			continue
		}
		path := filepath.Join(hooksDir, entry.Name())
		hook := process{
			argv:  []string{shell(), "-c", `"$0"`, path}, // through the shell, so that a script with no #! line runs
			dir:   wire.Workspace,
			env:   a.environment(map[string]string{"CUBBY_RESTORE": occasion}),
			stdio: [3]*os.File{null, log, log},
		}
		if err := a.runHook(deadline, hook); err != nil {
			failures = append(failures, fmt.Sprintf("%s %v; see %s", path, err, hooksLog))
		}
	}
	return failures
}

// runHook runs one hook in a control group of its own. The error's text continues a sentence that names the hook.
func (a *agent) runHook(deadline time.Time, p process) error {
	if time.Now().After(deadline) {
		return errors.New("was not run, since the hooks before it took all their time")
	}
	dir, err := os.MkdirTemp(commandGroups, "hook-")
	if err != nil {
		return err
	}
	p.group = group(dir)
	defer p.group.remove()
	exited, err := a.reaper.spawn(p)
	if err != nil {
		return err
	}
	const cannotExecute = 126
	select {
	case code := <-exited:
		switch code {
		case 0:
			return nil
		case cannotExecute:
			return errors.New("could not be run (is it executable?)")
		default:
			return fmt.Errorf("ended with exit code %d", code)
		}
	case <-time.After(time.Until(deadline)):
		return errors.Join(fmt.Errorf("was killed, since the hooks may take %v together", hooksLimit), p.group.kill())
	}
}
