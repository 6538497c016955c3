package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"

	"cubby/e2e/fixture"
	"cubby/examples/demoshop"
)

// This file fills a data folder through an earlier release's API. It uses plain JSON and not the Go client,
// whose types follow today's API.

type jsonObject = map[string]any

// oldServer is a server of an earlier release, as one tenant sees it.
type oldServer struct {
	t      *testing.T
	server *server
	key    string
}

// raw makes a call that must succeed, and returns the reply's body.
func (o oldServer) raw(method, path string, request jsonObject) string {
	o.t.Helper()
	var body []byte
	if request != nil {
		body = must(json.Marshal(request))(o.t)
	}
	reply := o.server.send(o.t, o.key, method, "/v1/"+path, string(body))
	if reply.status >= http.StatusMultipleChoices {
		o.t.Fatalf("the old server answered %s %s with %d: %s", method, path, reply.status, reply.body)
	}
	return reply.body
}

func (o oldServer) post(path string, request jsonObject) (reply jsonObject) {
	o.t.Helper()
	check(o.t, json.Unmarshal([]byte(o.raw(http.MethodPost, path, request)), &reply))
	return reply
}

func (o oldServer) list(path string) (reply []jsonObject) {
	o.t.Helper()
	check(o.t, json.Unmarshal([]byte(o.raw(http.MethodGet, path, nil)), &reply))
	return reply
}

// create returns the new sandbox's id.
func (o oldServer) create(request jsonObject) string {
	o.t.Helper()
	return fmt.Sprint(o.post("sandboxes", request)["id"])
}

func (o oldServer) sh(id, cmd string) {
	o.t.Helper()
	if result := o.post("sandboxes/"+id+"/exec", jsonObject{"cmd": cmd}); result["exit_code"] != 0.0 {
		o.t.Fatalf("%s: %v", cmd, result)
	}
}

// oldData describes what the old server stored.
type oldData struct {
	// key is the API key of the tenant that owns all of it.
	key string
	// api is the secret's host. No allow list names elsewhere.
	api, elsewhere *site
	secret         string
	// open was stored with no allow list, and fenced with one.
	open, fenced oldPolicyGroup
	recording    oldRecording
}

// oldPolicyGroup is one of each thing that stores a network policy.
type oldPolicyGroup struct {
	// name is also the profile's name.
	name                  string
	hasAllowList          bool
	sandboxID, snapshotID string
	// verdicts is the sandbox's egress log, in the form of box.verdicts.
	verdicts []string
	// profileForkID is a hibernated fork of the profile.
	profileForkID string
	shop          *testShop
}

type oldRecording struct {
	id, pageURL string
	moments     int
	frames      map[int64]string
}

func (o oldServer) fill() oldData {
	o.key = fmt.Sprint(o.post("keys", jsonObject{"tenant": "upgraded"})["key"])
	data := oldData{
		key:       o.key,
		api:       newSite("upgrade-api.example", blank),
		elsewhere: newSite("upgrade-elsewhere.example", blank),
		secret:    "token-" + rand.Text(),
		open:      oldPolicyGroup{name: "open", shop: newTestShop("upgrade-open")},
		fenced:    oldPolicyGroup{name: "fenced", hasAllowList: true, shop: newTestShop("upgrade-fenced")},
	}
	o.raw(http.MethodPut, "secrets/TOKEN", jsonObject{"value": data.secret, "hosts": []string{data.api.url}})
	o.storeVolume()
	data.recording = o.storeRecording()

	o.storeSandbox(&data.open, data.api, jsonObject{})
	o.storeProfile(&data.open, jsonObject{})

	o.storeSandbox(&data.fenced, data.api, jsonObject{"network": jsonObject{"allow": []string{data.api.url}}})
	// Sealed cookies are stored in another way, so each profile has one kind.
	o.storeProfile(&data.fenced, jsonObject{
		"network": jsonObject{"allow": []string{data.fenced.shop.url}},
		"cookies": "sealed",
	})
	return data
}

func (o oldServer) storeVolume() {
	o.post("volumes", jsonObject{"name": "notes", "size_mb": 16})
	id := o.create(jsonObject{"template": "base", "volumes": []jsonObject{{"name": "notes"}}})
	o.sh(id, "echo on the volume > /mnt/notes/file")
	o.raw(http.MethodDelete, "sandboxes/"+id, nil)
}

// storeSandbox leaves a hibernated sandbox and a snapshot of it. Both have a file, a variable, the secret,
// and a process that writes what it remembers to the file "answer" once there is a file "ask".
func (o oldServer) storeSandbox(group *oldPolicyGroup, api *site, request jsonObject) {
	request["template"] = "base"
	request["secrets"] = []string{"TOKEN"}
	request["env"] = jsonObject{"KEPT": "in a variable"}
	id := o.create(request)
	o.post("sandboxes/"+id+"/commands", jsonObject{
		"cmd":   "read -r words; touch started; until [ -e ask ]; do sleep 0.1; done; echo $words > answer",
		"stdin": "in memory\n",
	})
	o.sh(id, "echo on the disk > file; until [ -e started ]; do sleep 0.1; done")
	o.sh(id, "curl -fsS "+api.url)
	// The log gets a refusal too, or with no allow list, a failed lookup.
	o.sh(id, "! curl -fsS https://upgrade-unknown.example")
	group.sandboxID = id
	group.snapshotID = fmt.Sprint(o.post("sandboxes/"+id+"/snapshots", jsonObject{})["id"])
	o.post("sandboxes/"+id+"/hibernate", jsonObject{})
	for _, entry := range o.list("sandboxes/" + id + "/egress") {
		verdict := "denied"
		if entry["allowed"] == true {
			verdict = "allowed"
		}
		line := fmt.Sprintf("%s %s:%v %s", verdict, entry["host"], entry["port"], entry["reason"])
		group.verdicts = append(group.verdicts, line)
	}
}

// storeProfile leaves a profile that has logged in by form, and a hibernated fork of it.
func (o oldServer) storeProfile(group *oldPolicyGroup, request jsonObject) {
	request["reason"] = "a test"
	request["start_url"] = group.shop.url + "/orders"
	request["check"] = jsonObject{"login_url": "/login", "selector": "#orders", "max_age_seconds": 0}
	request["login"] = jsonObject{"url": group.shop.url + "/login", "user": demoshop.User, "password": demoshop.Password}
	o.raw(http.MethodPut, "profiles/"+group.name, request)
	group.profileForkID = o.create(jsonObject{"profile": group.name})
	o.post("sandboxes/"+group.profileForkID+"/hibernate", jsonObject{})
}

// storeRecording records a sandbox that shows a blue page, runs a command and is deleted.
func (o oldServer) storeRecording() oldRecording {
	page := newSite("upgrade-blue.example", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<html style="background: blue">`)
	})
	created := o.post("sandboxes", jsonObject{"record": true})
	id := fmt.Sprint(created["id"])
	recording := oldRecording{id: fmt.Sprint(created["recording_id"]), pageURL: page.url}
	o.post("sandboxes/"+id+"/browser/navigate", jsonObject{"url": page.url})
	fixture.Eventually(o.t, "the recording has a blue frame", func() bool {
		o.readRecording(&recording)
		for _, frame := range recording.frames {
			if colourOf(o.t, []byte(frame)) == "blue" {
				return true
			}
		}
		return false
	})
	o.sh(id, "echo recorded")
	o.raw(http.MethodDelete, "sandboxes/"+id, nil)
	o.readRecording(&recording)
	return recording
}

func (o oldServer) readRecording(recording *oldRecording) {
	timeline := o.list("recordings/" + recording.id + "/timeline")
	recording.moments = len(timeline)
	recording.frames = map[int64]string{}
	for _, moment := range timeline {
		if number, isFrame := moment["frame"].(float64); isFrame {
			path := fmt.Sprintf("recordings/%s/frames/%d", recording.id, int64(number))
			recording.frames[int64(number)] = o.raw(http.MethodGet, path, nil)
		}
	}
}
