package cli

import (
	"net/http"
	"strings"
	"testing"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/fakeapi"
)

func TestPersistenceCommandsSendWhatWasAsked(t *testing.T) {
	const sandbox, anything = fakeapi.Sandbox, "*"
	for _, c := range []struct{ line, request, body, stdout string }{
		{"sandbox create --hibernate-after 1m --autosave 30 --volume a --volume b:/b:ro --browser-volume c", "POST /v1/sandboxes",
			`{"template":"browser","hibernate_after_seconds":60,"autosave_seconds":30,"volumes":[{"name":"a"},` +
				`{"name":"b","mount_path":"/b","read_only":true},{"name":"c","mount_path":"/home/browser"}]}`, "id1\n"},
		{"sandbox create --from-snapshot s", "POST /v1/sandboxes", `{"from_snapshot":"s"}`, "id1\n"},
		{"sandbox set sb1 --hibernate-after 0 --autosave 1m", "PATCH " + sandbox + "/lifecycle",
			`{"hibernate_after_seconds":0,"autosave_seconds":60}`, anything},
		{"sandbox pause sb1", "POST " + sandbox + "/pause", "", ""},
		{"sandbox resume sb1", "POST " + sandbox + "/resume", "", ""},
		{"sandbox hibernate sb1 --reason r", "POST " + sandbox + "/hibernate", `{"reason":"r"}`, ""},
		{"sandbox wake sb1", "POST " + sandbox + "/wake", "", ""},
		{"sandbox reset sb1", "POST " + sandbox + "/reset", "{}", ""},
		{"sandbox reset sb1 --snapshot s", "POST " + sandbox + "/reset", `{"snapshot":"s"}`, ""},
		{"sandbox reset sb1 --before-host h", "POST " + sandbox + "/reset", `{"before_host":"h"}`, ""},
		{"sandbox reset sb1 --template t", "POST " + sandbox + "/reset", `{"template":"t"}`, ""},
		{"sandbox promote sb1", "POST " + sandbox + "/promote", `{"cleanup_siblings":true}`, ""},
		{"sandbox promote sb1 --keep-siblings", "POST " + sandbox + "/promote", `{"cleanup_siblings":false}`, ""},
		{"sandbox snapshot sb1 --name n", "POST " + sandbox + "/snapshots", `{"name":"n"}`, "id1\n"},
		{"snapshot create sb1 --reason r --ttl 1h", "POST " + sandbox + "/snapshots", `{"reason":"r","ttl_seconds":3600}`, "id1\n"},
		{"snapshot keep s", "PATCH /v1/snapshots/s", "{}", anything},
		{"snapshot keep s --name n --reason r --ttl 0", "PATCH /v1/snapshots/s", `{"name":"n","reason":"r","ttl_seconds":0}`, anything},
		{"snapshot verify s", "POST /v1/snapshots/s/verify", "", ""},
		{"snapshot delete s", "DELETE /v1/snapshots/s", "", ""},
		{"volume create v --size-mb 64 --reason r", "POST /v1/volumes", `{"name":"v","size_mb":64,"reason":"r"}`, "name1\n"},
		{"volume grow v --size-mb 128", "PATCH /v1/volumes/v", `{"size_mb":128}`, anything},
		{"volume keep v", "PATCH /v1/volumes/v", `{"keep":true}`, anything},
		{"volume keep v --reason r", "PATCH /v1/volumes/v", `{"reason":"r","keep":true}`, anything},
		{"volume clone v w --reason r", "POST /v1/volumes/v/clone", `{"name":"w","reason":"r"}`, "name1\n"},
		{"volume reset v", "POST /v1/volumes/v/reset", "", ""},
		{"volume delete v", "DELETE /v1/volumes/v", "", ""},
		{"template delete t", "DELETE /v1/templates/t", "", ""},
	} {
		t.Run(c.line, func(t *testing.T) {
			h := newCLIHarness(t)
			h.On(c.request, fakeapi.Reply(map[string]string{"id": "id1", "name": "name1"}))
			if stdout, _ := h.cubby(0, strings.Fields(c.line)...); stdout != c.stdout && c.stdout != anything {
				t.Errorf("stdout %q", stdout)
			}
			h.expectBody(c.request, c.body)
		})
	}
}

func TestVerifyContinuesAfterADamagedSnapshot(t *testing.T) {
	h := newCLIHarness(t)
	h.On("POST /v1/snapshots/bad/verify", fakeapi.Refuse(http.StatusConflict, client.CodeSnapshotDamaged, "layer 2 is damaged"))
	h.On("POST /v1/snapshots/good/verify", fakeapi.Reply(nil))
	h.expect(h.expectOutput(int(clierr.ExitFailure), "snapshot verify bad good", ""), "bad: layer 2 is damaged", "good is whole")
}

func TestPersistedListIsSanitised(t *testing.T) {
	const hostile, tamed = "a\x1b[2J\u202e\nb", "a b"
	h := newCLIHarness(t)
	mounts := []client.VolumeMount{{Name: "v", MountPath: "/data", ReadOnly: true}}
	sandbox := client.Sandbox{Reason: hostile, FromSnapshot: "s1", TreeID: "tree1", AutosaveSeconds: 120, Volumes: mounts}
	snapshot := client.Snapshot{Name: hostile, Kind: "save_point", SizeBytes: 2048, Hosts: []string{"x" + hostile, "*"}}
	volume := client.Volume{SizeMB: 64, Reason: hostile, AttachedTo: []string{"sb1", "sb2"}, DeletedWith: "sb3"}
	event := client.Event{Type: "recovered", Reason: hostile, SnapshotID: "s1", LostSeconds: 12.5}
	h.On("GET "+fakeapi.Sandbox, fakeapi.Reply(sandbox))
	h.On("GET /v1/sandboxes", fakeapi.Reply([]client.Sandbox{sandbox}))
	h.On("GET "+fakeapi.Sandbox+"/events", func(w http.ResponseWriter, r *http.Request) {
		if !r.URL.Query().Has("follow") {
			fakeapi.Reply([]client.Event{event})(w, r)
			return
		}
		fakeapi.Emit(w, "event", event)
		fakeapi.Emit(w, "done", struct{}{})
	})
	h.On("GET /v1/snapshots/s", fakeapi.Reply(snapshot))
	h.On("GET /v1/snapshots", func(w http.ResponseWriter, r *http.Request) {
		h.expect(r.URL.RawQuery, "before_host=h&sandbox_id=sb1")
		fakeapi.Reply([]client.Snapshot{snapshot})(w, r)
	})
	h.On("GET /v1/volumes/v", fakeapi.Reply(volume))
	h.On("GET /v1/volumes", fakeapi.Reply([]client.Volume{volume}))
	h.On("GET /v1/persisted", fakeapi.Reply([]client.Persisted{
		{Kind: "volume", Name: "v", Reason: hostile, SizeBytes: 3 << 20, Reset: "cubby volume reset v"},
	}))
	for line, want := range map[string][]string{
		"sandbox list":                                {"v:/data:ro"},
		"sandbox get sb1":                             {tamed, "s1", "tree1", "v:/data:ro", "never", " 2m\n"},
		"sandbox events sb1":                          {"recovered  s1        12.5s  " + tamed},
		"sandbox events sb1 --follow":                 {"recovered  s1  12.5s  " + tamed},
		"snapshot list --sandbox sb1 --before-host h": {tamed, "save_point", "2.0 KiB"},
		"snapshot get s":                              {"x" + tamed + ", *"},
		"volume list":                                 {tamed, "64 MiB", "sb1, sb2", "sb3"},
		"volume get v":                                {tamed, "sb3"},
		"persisted":                                   {"volume  v     " + tamed + "     -         3.0 MiB  cubby volume reset v\n"},
		"persisted --json":                            {`"reason": "a\u001b[2J\u202e\nb"`},
	} {
		stdout, _ := h.cubby(0, strings.Fields(line)...)
		h.expect(stdout, want...)
		if strings.ContainsAny(stdout, "\x1b\u202e") {
			t.Errorf("%s printed %q", line, stdout)
		}
	}
}
