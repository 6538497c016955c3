package specfile

import (
	"fmt"
	"testing"
)

func TestColonsBetweenBraces(t *testing.T) {
	var file File
	const spec = `{image: registry.example:5000/app:1.10, env: {AT: 12:30:05, "QUOTED":1},
network: {allow: [api.example:8443, https://shop.example:444/a, 10.0.0.1:80], deny: ads.example:1}}`
	if err := file.read([]byte(spec)); err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(file.Spec.Image, " ", file.Spec.Env, " ", file.Spec.Network.Allow, " ", file.Spec.Network.Deny)
	const want = "registry.example:5000/app:1.10 map[AT:12:30:05 QUOTED:1] [api.example:8443 https://shop.example:444/a 10.0.0.1:80] [ads.example:1]"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
