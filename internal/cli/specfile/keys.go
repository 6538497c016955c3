package specfile

import (
	"slices"
	"strings"
	"unicode"

	"cubby/client"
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

func (f *File) readKeys(root *value) error {
	if root.kind != kindMap {
		return problemAt(root.line, `a spec is a map of keys, but this is %s; write lines like "base: browser", with a space after the colon`, root.kind)
	}
	var origin *field
	for _, current := range root.fields {
		if slices.Contains(networkKeys, current.key) {
			return problemAt(current.line, `the key %q belongs under "network"; indent it there`, current.key)
		}
		if !slices.Contains(specKeys, current.key) {
			return problemAt(current.line, "unknown key %q; %s", current.key, suggest(current.key, specKeys))
		}
		if current.value.kind == kindNull {
			continue
		}
		if slices.Contains(originKeys, current.key) {
			if origin != nil {
				return problemAt(current.line, "%s: line %d already sets %s; keep only one of %s",
					current.key, origin.line, origin.key, strings.Join(originKeys, ", "))
			}
			origin = &current
		}
		if err := f.readKey(current); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) readKey(current field) (err error) {
	spec := &f.Spec
	switch current.key {
	case "name":
		spec.Name, err = current.word("invoices")
	case "base":
		spec.Base, err = current.word("browser")
	case "image":
		spec.Image, err = current.word("python:3.13-slim")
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
		spec.Packages, err = current.words("packages: [jq, curl]")
	case "files":
		err = f.readFiles(current)
	case "run":
		spec.Run, err = readRun(current)
	case "network":
		spec.Network, err = readNetwork(current)
	}
	return err
}

func readBrowser(f field) (string, error) {
	typed, err := f.word("full")
	if err != nil {
		return "", err
	}
	browser := strings.ToLower(typed)
	if !slices.Contains(browsers, browser) {
		return "", problemAt(f.line, "browser: unknown browser %q; %s", typed, suggest(typed, browsers))
	}
	return browser, nil
}

func readEnv(f field) (map[string]string, error) {
	if f.value.kind != kindMap {
		return nil, f.mismatch("a map of variables", `"NAME: value", one on each indented line`)
	}
	env := map[string]string{}
	for _, variable := range f.value.fields {
		name, content := variable.key, variable.value
		switch {
		case name == "" || strings.ContainsFunc(name, isNotInVariableName):
			return nil, problemAt(variable.line, `env: %q cannot name a variable; write "NAME: value", with no space or "=" in the name`, name)
		case content.kind == kindList || content.kind == kindMap:
			return nil, problemAt(variable.line, "env: YAML read the value of %s as %s; put it in single quotes", name, content.kind)
		case strings.ContainsRune(content.text, 0):
			return nil, problemAt(variable.line, "env: the value of %s holds a NUL character; remove it", name)
		}
		env[name] = content.text
	}
	return env, nil
}

func isNotInVariableName(r rune) bool {
	return r == '=' || unicode.IsSpace(r) || !unicode.IsPrint(r)
}

func readRun(f field) ([]string, error) {
	var commands []string
	for _, item := range f.value.asItems() {
		switch {
		case item.kind == kindMap:
			return nil, problemAt(item.line, `run: YAML read this command as a map, because it holds ": " or starts with "{"; `+
				`put it in single quotes, or on its own line below "- |"`)
		case item.kind == kindList:
			return nil, problemAt(item.line, `run: YAML read this command as a list; write it as one shell command, in single quotes if it starts with "["`)
		case item.kind == kindText && strings.TrimSpace(item.text) != "":
			commands = append(commands, item.text)
		}
	}
	return commands, nil
}

func readNetwork(f field) (*client.Network, error) {
	if f.value.kind != kindMap {
		return nil, f.mismatch("a map with allow or deny", "network: {allow: [packages.example]}")
	}
	network := &client.Network{}
	for _, rule := range f.value.fields {
		var err error
		switch {
		case !slices.Contains(networkKeys, rule.key):
			err = problemAt(rule.line, "network: unknown key %q; %s", rule.key, suggest(rule.key, networkKeys))
		case rule.key == "allow" && rule.value.kind == kindNull:
			// Guessing would either open the network or close it.
			err = problemAt(rule.line, `network: allow has no value; write "allow: []" to allow nothing, or remove it to allow the public internet`)
		case rule.key == "allow":
			network.Allow, err = rule.words("allow: [packages.example, 'api.example:8443']")
		case rule.value.kind != kindNull:
			network.Deny, err = rule.words("deny: [ads.example]")
		}
		if err != nil {
			return nil, err
		}
	}
	return network, nil
}
