package guest

import (
	"bytes"
	"strings"
	"testing"

	"cubby/internal/guest/proto/devtools"
)

// FuzzDevTools feeds the agent whatever a compromised browser might send.
func FuzzDevTools(f *testing.F) {
	f.Add(`{"method": "Target.attachedToTarget", "params": {"sessionId": "s", "targetInfo": {"type": "page"}}}`)
	f.Add(`{"id": 1, "result": {}}` + "\x00" + `{"id": 1}`)
	f.Add(`{"method": "Target.attachedToTarget", "params": 5}` + "\x00\x00[")
	f.Add(`{"method": "Target.detachedFromTarget", "params": {}}`)
	f.Fuzz(func(t *testing.T, said string) {
		if strings.Contains(said, "Dialog") {
			t.Skip("a dialog would be watched for after the test")
		}
		var sent bytes.Buffer
		tools := devtools.New(devtools.WriteTo(&sent))
		tools.Root().Listen((&pageGuard{tools: tools, visited: func(string) {}}).onEvent)
		const attached = `{"method": "Target.attachedToTarget", "params": {"sessionId": "last", "targetInfo": {"type": "unheard of"}}}`
		devtools.ReadFrom(strings.NewReader(said+"\x00"+attached+"\x00"), func(text []byte) {
			tools.Owns(text)
			tools.Deliver(text)
		})
		// Whatever came before, no target is left waiting for the agent.
		if !strings.HasSuffix(sent.String(), `"sessionId":"last","method":"Runtime.runIfWaitingForDebugger"}`+"\x00") {
			t.Errorf("the agent sent %q", &sent)
		}
	})
}
