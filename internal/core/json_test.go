package core

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"
	"time"

	"cubby/internal/core/coretest"
)

// requireTags fails for each field whose JSON name would change if the field were renamed.
func requireTags(t *testing.T, record reflect.Type) {
	if record.Kind() == reflect.Slice {
		record = record.Elem()
	}
	if record.Kind() != reflect.Struct || record == reflect.TypeFor[time.Time]() {
		return
	}
	for field := range record.Fields() {
		if !field.Anonymous && field.Tag.Get("json") == "" {
			t.Errorf("%s.%s has no JSON tag", record.Name(), field.Name)
		}
		requireTags(t, field.Type)
	}
}

// filledJSON returns a filled T as plain JSON values, whose keys marshal in sorted order.
// It merges several seeds, since a false boolean may be omitted.
func filledJSON[T any](t *testing.T) map[string]any {
	requireTags(t, reflect.TypeFor[T]())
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

// The digests of profiles and templates print these structs. A change would rebuild every stored profile or template.
func TestPrintedFormsDoNotChange(t *testing.T) {
	got := fmt.Sprintf("%+v %+v %v", LoginCheck{}, BrowserSettings{}, Size{CPU: 1, MemoryMB: 2, DiskMB: 3})
	const want = "{None:false URL: LoginURL: Selector: MaxAge:0s} {Timezone: Locale: Width:0 Height:0} {1 2 3}"
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// The golden file is the format of records in database columns, in files and in messages between hosts.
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
		"Recording":       filledJSON[Recording](t),
		"Sandbox":         filledJSON[Sandbox](t),
		"SavedVolume":     filledJSON[SavedVolume](t),
		"Snapshot":        filledJSON[Snapshot](t),
		"UsedHosts":       filledJSON[UsedHosts](t),
		"Key":             filledJSON[Key](t),
		"Volume":          filledJSON[Volume](t),
	}
	text, err := json.MarshalIndent(forms, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	coretest.Golden(t, "testdata/forms.json", string(text)+"\n")
}
