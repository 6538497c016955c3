package cli

import (
	"path"
	"strings"
	"testing"

	"cubby/client"
)

func TestParseMount(t *testing.T) {
	for text, want := range map[string]client.VolumeMount{
		"v":          {Name: "v"},
		"v:ro":       {Name: "v", ReadOnly: true},
		"v:/a b,c":   {Name: "v", MountPath: "/a b,c"},
		"v:/ro":      {Name: "v", MountPath: "/ro"},
		"v:/data:ro": {Name: "v", MountPath: "/data", ReadOnly: true},
		"ro":         {Name: "ro"},
		"ro:ro":      {Name: "ro", ReadOnly: true},
		// Refused.
		"": {}, ":ro": {}, ":/data": {}, "v:": {}, "v::ro": {}, "v:rw": {}, "v:ro:ro": {}, "v:ro:/data": {}, "v:/data:RO": {},
	} {
		if got, err := parseMount(text); got != want || (err == nil) != (want.Name != "") {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func FuzzParseMount(f *testing.F) {
	for _, seed := range []string{"v", "v:ro", "v:/data:ro", "ro:ro:ro", "./a:/b", "v:/a:/b", "::"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		mount, err := parseMount(text)
		if err != nil {
			return
		}
		if mount.Name == "" || strings.Contains(mount.Name+mount.MountPath, ":") || (mount.MountPath != "" && !path.IsAbs(mount.MountPath)) {
			t.Errorf("%q: accepted %+v", text, mount)
		}
		if again := formatMounts([]client.VolumeMount{mount}); again != text {
			t.Errorf("%q was read as %q", text, again)
		}
	})
}
