package cli

import (
	"errors"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
)

// volumeList is the repeatable --volume flag.
type volumeList []client.VolumeMount

func (v *volumeList) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(v, "volume", "attach a volume, by default at /mnt/NAME (repeatable)")
	flags.Func("browser-volume", "keep the browser's profile, downloads and extensions on the volume `NAME`; "+
		"needs --allow, --open or --profile", v.addBrowserVolume)
}

func (v *volumeList) addBrowserVolume(name string) error {
	if strings.Contains(name, ":") {
		return errors.New("give only the volume's name; --volume takes a path")
	}
	return v.Set(name + ":" + client.BrowserHome)
}

func (v *volumeList) Type() string   { return "NAME[:PATH][:ro]" }
func (v *volumeList) String() string { return formatMounts(*v) }

func (v *volumeList) Set(text string) error {
	mount, err := parseMount(text)
	if err != nil {
		return err
	}
	*v = append(*v, mount)
	return nil
}

// parseMount parses NAME[:PATH][:ro]. The server decides which names and paths are allowed.
func parseMount(text string) (client.VolumeMount, error) {
	text, readOnly := strings.CutSuffix(text, ":ro")
	name, mountPath, hasPath := strings.Cut(text, ":")
	switch {
	case name == "":
		return client.VolumeMount{}, errors.New("name a volume; `cubby volume list` shows them")
	case strings.Contains(name, "/"):
		return client.VolumeMount{},
			errors.New("it takes a volume's name, not a local folder; `cubby volume create` makes one")
	case strings.Contains(mountPath, ":"):
		return client.VolumeMount{}, errors.New("only :ro may follow the path; use NAME[:PATH][:ro]")
	case hasPath && !path.IsAbs(mountPath):
		return client.VolumeMount{}, errors.New("the path must start with /; use NAME[:PATH][:ro]")
	}
	return client.VolumeMount{Name: name, MountPath: mountPath, ReadOnly: readOnly}, nil
}

// formatMounts writes mounts in the syntax of --volume.
func formatMounts(mounts []client.VolumeMount) string {
	texts := make([]string, len(mounts))
	for i, mount := range mounts {
		texts[i] = mount.Name
		if mount.MountPath != "" {
			texts[i] += ":" + mount.MountPath
		}
		if mount.ReadOnly {
			texts[i] += ":ro"
		}
	}
	return strings.Join(texts, ", ")
}
