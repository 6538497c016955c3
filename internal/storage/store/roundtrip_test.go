package store

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/core/coretest"
)

// seeds is enough for any two booleans of a record to differ under some seed.
const seeds = 16

func expectSame[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("a %T changed in the store:\n got: %+v\nwant: %+v", want, got, want)
	}
}

// roundTrip writes a filled record of each stored type, and reads it back.
// It overrides only references to other records, and fields that the store sets itself.
func roundTrip(t *testing.T, s *Store, seed int) {
	tenant := roundTripAccounts(t, s, seed)
	roundTripTemplates(t, s, seed)
	roundTripSandbox(t, s, seed, tenant)
	roundTripProfile(t, s, seed, tenant)
	roundTripMessages(t, s, seed, tenant)
}

func roundTripAccounts(t *testing.T, s *Store, seed int) (tenantName string) {
	ctx := t.Context()
	tenant := coretest.Filled[core.Tenant](seed)
	check(t, s.Tenants.Put(ctx, tenant))
	expectSame(t, must(s.Tenants.Get(ctx, tenant.Name)), tenant)

	key := coretest.Filled[core.Key](seed)
	key.Tenant = tenant.Name
	check(t, s.Keys.Put(ctx, key, key.ID))
	expectSame(t, must(s.Keys.BySecret(ctx, key.ID)), key)
	check(t, s.Sessions.Add(ctx, key.ID, key.ID, "origin", time.UnixMilli(1<<50)))
	expectSame(t, must(s.Sessions.Get(ctx, key.ID)), Session{Key: key, Origin: "origin"})

	// The second write replaces every column of the first.
	secret := coretest.Filled[core.Secret](seed)
	secret.Tenant = tenant.Name
	check(t, s.Secrets.Put(ctx, core.Secret{Tenant: secret.Tenant, Name: secret.Name, SealedValue: []byte{1}}))
	check(t, s.Secrets.Put(ctx, secret))
	expectSame(t, must(s.Secrets.Get(ctx, secret.Tenant, secret.Name)), secret)
	return tenant.Name
}

func roundTripTemplates(t *testing.T, s *Store, seed int) {
	ctx := t.Context()
	template, generation := coretest.Filled[core.Template](seed), coretest.Filled[core.Generation](seed)
	check(t, s.Templates.Put(ctx, template, &generation))
	expectSame(t, must(s.Templates.Get(ctx, template.Tenant, template.Name)), template)
	expectSame(t, must(s.Templates.Generation(ctx, generation.ID)), generation)
}

func roundTripSandbox(t *testing.T, s *Store, seed int, tenant string) {
	ctx := t.Context()
	record := coretest.Filled[core.Sandbox](seed)
	volume := coretest.Filled[core.Volume](seed)
	record.Tenant, record.Host, record.DurableAt = tenant, "", time.Time{}
	volume.ID, volume.Tenant, volume.Host, volume.Changes = record.Volumes[0].VolumeID, tenant, "", 1
	check(t, s.Sandboxes.Add(ctx, record, volume))
	expectSame(t, must(s.Sandboxes.Get(ctx, tenant, record.ID)), record)
	expectSame(t, must(s.Volumes.ByID(ctx, volume.ID)), volume)
	expectSame(t, must(s.Volumes.Holders(ctx, volume.ID)), []Holder{{record.ID, record.Volumes[0].ReadOnly}})

	snapshot, event := coretest.Filled[core.Snapshot](seed), coretest.Filled[core.Event](seed)
	snapshot.Tenant, snapshot.Host, event.Number = tenant, "", 0
	check(t, s.Sandboxes.Apply(ctx, Change{From: record.Status, Sandbox: record, Taken: &snapshot, Events: []core.Event{event}}))
	expectSame(t, must(s.Sandboxes.Get(ctx, tenant, record.ID)), record)
	expectSame(t, must(s.Snapshots.Get(ctx, tenant, snapshot.ID)), snapshot)
	expectSame(t, must(s.Events.List(ctx, record.ID, 0)), []core.Event{event})

	egress := []core.Egress{coretest.Filled[core.Egress](seed)}
	check(t, s.Egress.Save(ctx, record.ID, egress, nil))
	expectSame(t, must(s.Egress.List(ctx, record.ID)), egress)

	recording := coretest.Filled[core.Recording](seed)
	recording.Tenant = tenant
	started := recording
	started.EndedAt, started.SizeBytes, started.Truncated = time.Time{}, 0, false
	check(t, s.Recordings.Add(ctx, started))
	check(t, s.Recordings.Update(ctx, recording))
	expectSame(t, must(s.Recordings.Get(ctx, tenant, recording.ID)), recording)
}

func roundTripProfile(t *testing.T, s *Store, seed int, tenant string) {
	ctx := t.Context()
	profile, login := coretest.Filled[core.Profile](seed), coretest.Filled[core.Login](seed)
	profile.Tenant, login.ProfileID = tenant, profile.ID
	must(s.Profiles.Put(ctx, tenant, profile.Name, func(p *core.Profile) { *p = profile }))
	expectSame(t, must(s.Profiles.ByID(ctx, profile.ID)), profile)
	change := ProfileChange{Amend: func(*core.Profile) {}, Added: &login, SealedState: []byte{1}}
	must(s.Profiles.Change(ctx, profile.ID, change))
	expectSame(t, must(s.Profiles.ByID(ctx, profile.ID)), profile)
	expectSame(t, must(s.Logins.List(ctx, profile.ID)), []core.Login{login})
}

func roundTripMessages(t *testing.T, s *Store, seed int, tenant string) {
	ctx := t.Context()
	call := coretest.Filled[Call](seed)
	check(t, s.Calls.Put(ctx, call, time.Time{}))
	expectSame(t, must(s.Calls.Get(ctx, call.ID, time.Time{})), call)

	hook, delivery := coretest.Filled[Webhook](seed), coretest.Filled[Delivery](seed)
	hook.Tenant, delivery.Tenant = tenant, tenant
	check(t, s.Webhooks.Put(ctx, Webhook{Tenant: tenant, Sealed: []byte{1}}))
	check(t, s.Webhooks.Put(ctx, hook))
	expectSame(t, must(s.Webhooks.Get(ctx, tenant)), hook)
	check(t, s.Deliveries.Add(ctx, delivery))
	expectSame(t, must(s.Deliveries.First(ctx, delivery)), delivery)
}

// The golden file says which field is in which column, and in what form. So two fields that are swapped for both
// reads and writes fail here too. Both databases must match the one file.
func TestEveryFieldIsStoredInItsColumnAndReadBack(t *testing.T) {
	s, _ := open(t)
	must(s.db.ExecContext(t.Context(), "DELETE FROM tenants"))
	for seed := range seeds {
		roundTrip(t, s, seed)
	}
	var dump strings.Builder
	for _, table := range importedTables {
		for _, line := range dumpTable(t, s, table) {
			dump.WriteString(line + "\n")
		}
	}
	coretest.Golden(t, "testdata/columns.txt", dump.String())
}

// dumpTable describes each column by its value in the first row, or a boolean column by its values in all rows.
func dumpTable(t *testing.T, s *Store, table string) []string {
	rows := must(s.db.QueryContext(t.Context(), "SELECT * FROM "+table+" ORDER BY 1"))
	defer rows.Close()
	columns := must(rows.ColumnTypes())
	var lines []string
	for isFirst := true; rows.Next(); isFirst = false {
		values := make([]any, len(columns))
		for i := range values {
			values[i] = &values[i]
		}
		check(t, rows.Scan(values...))
		for i, column := range columns {
			if isFirst {
				lines = append(lines, table+"."+column.Name()+" = ")
			}
			if strings.HasPrefix(column.DatabaseTypeName(), "BOOL") {
				lines[i] += map[any]string{true: "1", int64(1): "1", false: "0", int64(0): "0"}[values[i]]
			} else if isFirst {
				lines[i] += describeValue(s, sealedColumn{table, column.Name()}, values[i])
			}
		}
	}
	check(t, rows.Err())
	slices.Sort(lines)
	return lines
}

func describeValue(s *Store, column sealedColumn, value any) string {
	switch value := value.(type) {
	case string:
		if strings.HasPrefix(value, sealedPrefix) {
			return "sealed text " + must(s.key.open(column, value, unreadableText))
		}
		return "text " + value
	case []byte:
		return fmt.Sprintf("blob %q", value)
	default:
		return fmt.Sprint(value)
	}
}

// BenchmarkReadAndApply measures the store's hot path, without the wait for the disk.
func BenchmarkReadAndApply(b *testing.B) {
	if postgres != nil {
		b.Skip("it would measure the server")
	}
	ctx := b.Context()
	s := must(Open(ctx, b.TempDir()+"/db"))
	defer s.Close()
	s.UseKey(keyOf("k"))
	must(s.db.ExecContext(ctx, "PRAGMA synchronous = OFF"))
	record := coretest.Filled[core.Sandbox](0)
	record.Volumes, record.Failure = nil, ""
	check(b, s.Tenants.Put(ctx, core.Tenant{Name: record.Tenant}))
	check(b, s.Sandboxes.Add(ctx, record))
	b.ReportAllocs()
	for b.Loop() {
		read := must(s.Sandboxes.Get(ctx, record.Tenant, record.ID))
		check(b, s.Sandboxes.Apply(ctx, Change{From: read.Status, Sandbox: read}))
	}
}
