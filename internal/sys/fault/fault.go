// Package fault names the steps at which tests crash the server. Only a build
// with the tag "faults" can be made to crash.
package fault

// Step is a place between two changes to what is stored or running.
type Step string

// The steps of a capture, in order.
const (
	Frozen       Step = "frozen"
	Paused       Step = "paused"
	Copied       Step = "copied"
	Resumed      Step = "resumed"
	LayerWritten Step = "layer-written"
	LayerSynced  Step = "layer-synced"
	Recorded     Step = "recorded"
	Released     Step = "released"
)

// The steps of a wake.
const (
	Started Step = "started"
)

// Steps lists them all.
var Steps = []Step{Frozen, Paused, Copied, Resumed, LayerWritten, LayerSynced, Recorded, Released, Started}

// FileVariable names a file. When that holds a step's name, the server removes it there, and kills itself.
const FileVariable = "CUBBY_FAULT_FILE"
