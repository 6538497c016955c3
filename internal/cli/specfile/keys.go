package specfile

import (
	"slices"
	"strings"
	"unicode"

	"cubby/client"
	"cubby/internal/sys/yamlfile"
)

var (
	specKeys = []string{
		"name", "base", "image", "image_tarball", "browser", "cpu", "memory_mb", "disk_mb",
		"env", "packages", "files", "run", "network",
	}
	originKeys  = []string{"base", "image", "image_tarball"}
	networkKeys = []string{"allow", "deny"}
	browsers    = []string{"headless-shell", "full", "none"}
)

func (f *File) readKeys(root yamlfile.Value) error {
	if root.Kind() != yamlfile.Map {
		return yamlfile.ErrorAt(root.Line(), `a spec is a map of keys, but this is %s; `+
			`write lines like "base: browser", with a space after the colon`, root.Kind())
	}
	var origin *yamlfile.Field
	for _, current := range root.Fields() {
		if slices.Contains(networkKeys, current.Key) {
			return yamlfile.ErrorAt(current.Line, `the key %q belongs under "network"; indent it there`, current.Key)
		}
		if !slices.Contains(specKeys, current.Key) {
			return yamlfile.ErrorAt(current.Line, "unknown key %q; %s", current.Key, yamlfile.Suggest(current.Key, specKeys))
		}
		if current.Value.Kind() == yamlfile.Null {
			continue
		}
		if slices.Contains(originKeys, current.Key) {
			if origin != nil {
				return yamlfile.ErrorAt(current.Line, "%s: line %d already sets %s; keep only one of %s",
					current.Key, origin.Line, origin.Key, strings.Join(originKeys, ", "))
			}
			origin = &current
		}
		if err := f.readKey(current); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) readKey(current yamlfile.Field) (err error) {
	spec := &f.Spec
	switch current.Key {
	case "name":
		spec.Name, err = readWord(current, "invoices")
	case "base":
		spec.Base, err = readWord(current, "browser")
	case "image":
		spec.Image, err = readWord(current, "python:3.13-slim")
	case "image_tarball":
		f.ImageTarball, err = f.readTarball(current)
	case "browser":
		spec.Browser, err = readBrowser(current)
	case "cpu":
		spec.CPU, err = readCPU(current)
	case "memory_mb":
		spec.MemoryMB, err = readSize(current)
	case "disk_mb":
		spec.DiskMB, err = readSize(current)
	case "env":
		spec.Env, err = readEnv(current)
	case "packages":
		spec.Packages, err = readWords(current, "packages: [jq, curl]")
	case "files":
		err = f.readFiles(current)
	case "run":
		spec.Run, err = readRun(current)
	case "network":
		spec.Network, err = readNetwork(current)
	}
	return err
}

func readBrowser(f yamlfile.Field) (string, error) {
	typed, err := readWord(f, "full")
	if err != nil {
		return "", err
	}
	browser := strings.ToLower(typed)
	if !slices.Contains(browsers, browser) {
		return "", yamlfile.ErrorAt(f.Line, "browser: unknown browser %q; %s", typed, yamlfile.Suggest(typed, browsers))
	}
	return browser, nil
}

func readEnv(f yamlfile.Field) (map[string]string, error) {
	if f.Value.Kind() != yamlfile.Map {
		return nil, f.Mismatch("a map of variables", `"NAME: value", one on each indented line`)
	}
	env := map[string]string{}
	for _, variable := range f.Value.Fields() {
		name, content := variable.Key, variable.Value
		switch {
		case name == "" || strings.ContainsFunc(name, isNotInVariableName):
			return nil, yamlfile.ErrorAt(variable.Line,
				`env: %q cannot name a variable; write "NAME: value", with no space or "=" in the name`, name)
		case content.Kind() == yamlfile.List || content.Kind() == yamlfile.Map:
			return nil, yamlfile.ErrorAt(variable.Line,
				"env: YAML read the value of %s as %s; put it in single quotes", name, content.Kind())
		case strings.ContainsRune(content.Text(), 0):
			return nil, yamlfile.ErrorAt(variable.Line, "env: the value of %s holds a NUL character; remove it", name)
		}
		env[name] = content.Text()
	}
	return env, nil
}

func isNotInVariableName(r rune) bool {
	return r == '=' || unicode.IsSpace(r) || !unicode.IsPrint(r)
}

func readRun(f yamlfile.Field) ([]string, error) {
	var commands []string
	for _, item := range f.Value.Items() {
		switch {
		case item.Kind() == yamlfile.Map:
			return nil, yamlfile.ErrorAt(item.Line(),
				`run: YAML read this command as a map, because it holds ": " or starts with "{"; `+
					`put it in single quotes, or on its own line below "- |"`)
		case item.Kind() == yamlfile.List:
			return nil, yamlfile.ErrorAt(item.Line(),
				`run: YAML read this command as a list; write it as one shell command, in single quotes if it starts with "["`)
		case item.Kind() == yamlfile.Scalar && strings.TrimSpace(item.Text()) != "":
			commands = append(commands, item.Text())
		}
	}
	return commands, nil
}

func readNetwork(f yamlfile.Field) (*client.Network, error) {
	if f.Value.Kind() != yamlfile.Map {
		return nil, f.Mismatch("a map with allow or deny", "network: {allow: [packages.example]}")
	}
	network := &client.Network{}
	for _, rule := range f.Value.Fields() {
		var err error
		switch {
		case !slices.Contains(networkKeys, rule.Key):
			err = yamlfile.ErrorAt(rule.Line, "network: unknown key %q; %s", rule.Key, yamlfile.Suggest(rule.Key, networkKeys))
		case rule.Key == "allow" && rule.Value.Kind() == yamlfile.Null:
			// Guessing would either open the network or close it.
			err = yamlfile.ErrorAt(rule.Line,
				`network: allow has no value; write "allow: []" to allow nothing, or remove it to allow the public internet`)
		case rule.Key == "allow":
			network.Allow, err = readWords(rule, "allow: [packages.example, 'api.example:8443']")
		case rule.Value.Kind() != yamlfile.Null:
			network.Deny, err = readWords(rule, "deny: [ads.example]")
		}
		if err != nil {
			return nil, err
		}
	}
	return network, nil
}
