package fleet

// This file has the calls that this package makes between hosts. testdata/calls.txt pins their form.

import (
	"cubby/internal/core"
	"cubby/internal/host"
)

var (
	// deleteCall has a host delete one of its sandboxes.
	deleteCall = Call[deleteRequest, nothing]{Name: "delete"}
	// forkCall has a host create a sandbox from a snapshot.
	forkCall = Call[forkRequest, core.Sandbox]{Name: "fork"}
	// releaseVolumeCall has a host upload the volume with the given id, and give the volume up.
	releaseVolumeCall = Call[string, nothing]{Name: "release volume"}
	// noticesCall has a host apply the notices in its queue.
	noticesCall = Call[nothing, nothing]{Name: "notices"}
)

type deleteRequest struct {
	Tenant string `json:"Tenant"`
	ID     string `json:"ID"`
	Reason string `json:"Reason"`
}

type forkRequest struct {
	Spec       host.Spec `json:"Spec"`
	SnapshotID string    `json:"SnapshotID"`
	TreeID     string    `json:"TreeID"`
}
