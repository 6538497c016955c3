package launch

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/records"
	"cubby/internal/machine/agentclient"
)

// Renewal returns what makes a restored guest this sandbox and no other: its token, identity, variables and mounts.
func (l *Launcher) Renewal(record core.Sandbox, reason Reason) (agentclient.Renewal, error) {
	env, err := l.env(record)
	if err != nil {
		return agentclient.Renewal{}, err
	}
	mounts, err := l.config.Volumes.Mounts(record)
	if err != nil {
		return agentclient.Renewal{}, err
	}
	return agentclient.Renewal{
		Token:     rand.Text(),
		MachineID: fmt.Sprintf("%.16x", sha256.Sum256([]byte(record.ID))),
		Env:       env,
		Volumes:   mounts,
		Occasion:  string(reason),
		Browser:   new(wire.BrowserSettings(record.Browser)),
	}, nil
}

func (l *Launcher) env(record core.Sandbox) (map[string]string, error) {
	env, err := records.DecryptEnv(l.config.Key, record.SealedEnv)
	if err != nil {
		return nil, err
	}
	if _, given := env["CUBBY_SANDBOX_ID"]; !given {
		env["CUBBY_SANDBOX_ID"] = record.ID
	}
	if _, given := env["TZ"]; !given && record.Browser.Timezone != "" {
		env["TZ"] = record.Browser.Timezone
	}
	// The guest gets a stand-in for each secret, which the gateway replaces in requests.
	for _, name := range record.Secrets {
		env[name] = l.config.Egress.StandIn(record.Tenant, name)
	}
	return env, nil
}

// Rebase makes a record start next from the given place, with the size and the driver of that place's generation.
func Rebase(record *core.Sandbox, to core.Origin, generation core.Generation) {
	record.Template = to.Template
	record.GenerationID = to.GenerationID
	record.BaselineID = to.SnapshotID
	record.HeadID = to.SnapshotID
	record.Size = generation.Size
	record.Driver = generation.Driver
	record.Isolation = generation.Isolation
	record.CleanSinceSnapshot = true
}
