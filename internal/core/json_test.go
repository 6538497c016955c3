package core

import (
	"encoding/json"
	"testing"

	"cubby/internal/core/coretest"
)

// filledJSON returns a filled T as plain JSON values, whose keys marshal in sorted order.
// It merges several seeds, since a false boolean may be omitted.
func filledJSON[T any](t *testing.T) map[string]any {
	merged := map[string]any{}
	for seed := range 8 {
		text, err := json.Marshal(coretest.Filled[T](seed))
		if err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(text, &merged); err != nil {
			t.Fatal(err)
		}
	}
	return merged
}

// These types are JSON in database columns, in files or in messages between hosts. Many fields have no tag,
// so a rename would change the format without a compiler error.
func TestJSONNamesDoNotChange(t *testing.T) {
	forms := map[string]any{
		"Attachment":      filledJSON[Attachment](t),
		"BasicUse":        filledJSON[BasicUse](t),
		"BrowserSettings": filledJSON[BrowserSettings](t),
		"Build":           filledJSON[Build](t),
		"DerivedCheck":    filledJSON[DerivedCheck](t),
		"Egress":          filledJSON[Egress](t),
		"Error":           filledJSON[Error](t),
		"Event":           filledJSON[Event](t),
		"Generation":      filledJSON[Generation](t),
		"Host":            filledJSON[Host](t),
		"Login":           filledJSON[Login](t),
		"LoginCheck":      filledJSON[LoginCheck](t),
		"Network":         filledJSON[Network](t),
		"Profile":         filledJSON[Profile](t),
		"Sandbox":         filledJSON[Sandbox](t),
		"SavedVolume":     filledJSON[SavedVolume](t),
		"Snapshot":        filledJSON[Snapshot](t),
		"UsedHosts":       filledJSON[UsedHosts](t),
		"Volume":          filledJSON[Volume](t),
	}
	text, err := json.MarshalIndent(forms, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	coretest.Golden(t, "testdata/forms.json", string(text)+"\n")
}
