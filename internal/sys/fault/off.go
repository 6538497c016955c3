//go:build !faults

package fault

// At marks a step. In this build it does nothing.
func At(Step) {}
