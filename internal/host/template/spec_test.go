package template

import (
	"strings"
	"testing"

	"cubby/internal/core"
)

func TestSpecIsValidated(t *testing.T) {
	good := Spec{Name: "app", Base: "base", Packages: []string{"g++", "libc6:amd64=2.41-1~deb13", "/tmp/own.deb"}, Run: []string{"true"}}
	if err := good.Validate(); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		spec Spec
		code core.Code
		want string
	}{
		{Spec{Name: "../a"}, core.CodeInvalid, "template name"},
		{Spec{Name: "browser"}, core.CodeConflict, "Cubby's own"},
		{Spec{Name: "builds"}, core.CodeConflict, "Cubby's own"},
		{Spec{Name: "a", Base: "base", Image: "alpine"}, core.CodeInvalid, "only one"},
		{Spec{Name: "a", Image: "alpine", ImageTarball: "image"}, core.CodeInvalid, "only one"},
		{Spec{Name: "a", Browser: "firefox"}, core.CodeInvalid, "firefox"},
		{Spec{Name: "a", Packages: []string{"--force"}}, core.CodeInvalid, "--force"},
		{Spec{Name: "a", Packages: []string{"jq;id"}}, core.CodeInvalid, "jq;id"},
		{Spec{Name: "a", Packages: []string{"lib*"}}, core.CodeInvalid, "lib*"},
		{Spec{Name: "a", Run: make([]string, maxSteps+1)}, core.CodeTooLarge, "at most"},
		{Spec{Name: "a", Run: []string{"true", " \n"}}, core.CodeInvalid, "run[1]"},
		{Spec{Name: "a", Run: []string{"login hunter2\x00"}}, core.CodeInvalid, "run[0]"},
		{Spec{Name: "a", Env: map[string]string{"KEY=hunter2": ""}}, core.CodeInvalid, "env"},
		{Spec{Name: "a", Network: core.Network{Allow: []string{"not a host"}}}, core.CodeInvalid, "not a host"},
	} {
		err := test.spec.Validate()
		if core.CodeOf(err) != test.code || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", test.want, err)
		}
	}
}
