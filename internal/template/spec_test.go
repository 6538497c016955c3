package template

import (
	"strings"
	"testing"

	"cubby/internal/sandbox"
)

func TestSpecIsValidated(t *testing.T) {
	good := Spec{Name: "app", Base: "base", Packages: []string{"g++", "libc6:amd64=2.41-1~deb13", "/tmp/own.deb"}, Run: []string{"true"}}
	if err := good.Validate(); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		spec Spec
		code sandbox.Code
		want string
	}{
		{Spec{Name: "../a"}, sandbox.CodeInvalid, "template name"},
		{Spec{Name: "browser"}, sandbox.CodeConflict, "Cubby's own"},
		{Spec{Name: "builds"}, sandbox.CodeConflict, "Cubby's own"},
		{Spec{Name: "a", Base: "base", Image: "alpine"}, sandbox.CodeInvalid, "only one"},
		{Spec{Name: "a", Image: "alpine", ImageTarball: "image"}, sandbox.CodeInvalid, "only one"},
		{Spec{Name: "a", Browser: "firefox"}, sandbox.CodeInvalid, "firefox"},
		{Spec{Name: "a", Packages: []string{"--force"}}, sandbox.CodeInvalid, "--force"},
		{Spec{Name: "a", Packages: []string{"jq;id"}}, sandbox.CodeInvalid, "jq;id"},
		{Spec{Name: "a", Packages: []string{"lib*"}}, sandbox.CodeInvalid, "lib*"},
		{Spec{Name: "a", Run: make([]string, maxSteps+1)}, sandbox.CodeTooLarge, "at most"},
		{Spec{Name: "a", Run: []string{"true", " \n"}}, sandbox.CodeInvalid, "run[1]"},
		{Spec{Name: "a", Run: []string{"login hunter2\x00"}}, sandbox.CodeInvalid, "run[0]"},
		{Spec{Name: "a", Env: map[string]string{"KEY=hunter2": ""}}, sandbox.CodeInvalid, "env"},
		{Spec{Name: "a", Network: sandbox.Network{Allow: []string{"not a host"}}}, sandbox.CodeInvalid, "not a host"},
	} {
		err := test.spec.Validate()
		if sandbox.CodeOf(err) != test.code || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", test.want, err)
		}
	}
}
