package internal

import (
	"slices"
	"strings"
	"testing"
)

// mayImport lists, for each group, what its packages may import besides each other. A name covers all below it.
// The groups are in order, lowest first, and none may import a later one.
var mayImport = []struct {
	group   string
	imports []string
}{
	{"client", nil},
	{"core", nil},
	{"sys", nil},
	{"guest", nil},
	{"storage", []string{"core", "sys"}},
	{"network", []string{"core", "sys", "guest/proto", "storage/store"}},
	{"machine", []string{
		"core", "sys", "guest/proto", "guest/nic", "guest/ioctl", "storage/snapshot", "storage/volume",
		"network/gateway",
	}},
	{"browser", []string{"client", "core", "sys", "guest/proto", "network/gateway/jar", "machine/agentclient"}},
	{"host", []string{"core", "sys", "guest/proto", "storage", "network", "machine", "browser"}},
	{"profile", []string{"core", "sys", "guest/proto", "storage", "network", "machine", "browser", "host"}},
	{"fleet", []string{"core", "sys", "storage", "host", "profile"}},
	{"server", []string{
		"client", "core", "sys", "guest/proto", "storage", "network", "machine", "browser", "host", "profile", "fleet",
	}},
	{"cli", []string{"client", "core", "sys"}},
}

// exceptions are imports that one package may have beyond its group's.
var exceptions = map[string][]string{
	// The commands serve, check cookie files and policies before sending them, and read a container image's name.
	"cli": {"server", "browser/cookies", "network/gateway", "machine/image/oci"},
	// A cookie import's report and a blocked host's remedy are worded as the server words them.
	"cli/launch": {"browser/cookies"},
	"cli/task":   {"network/egress"},
	// The doctor probes the drivers of the machine that it runs on.
	"cli/doctor": {"machine", "server/hostsetup"},
	// Importing from the user's Chrome reads a browser as the guest's agent does.
	"cli/userchrome": {"browser/cookies", "guest/proto", "guest/login"},
	// The drivers' contract is a test suite.
	"machine/machinetest": {"e2e/fixture"},
}

func isOurs(importPath string) bool { return strings.HasPrefix(importPath, "cubby/") }

// shortName is an import path as the tables above write it.
func shortName(importPath string) string {
	return strings.TrimPrefix(strings.TrimPrefix(importPath, "cubby/"), "internal/")
}

func covers(names []string, name string) bool {
	return slices.ContainsFunc(names, func(parent string) bool { return strings.HasPrefix(name+"/", parent+"/") })
}

func TestImportDirection(t *testing.T) {
	allowed := map[string][]string{}
	for _, rule := range mayImport {
		for _, name := range rule.imports {
			group, _, _ := strings.Cut(name, "/")
			if allowed[group] == nil {
				t.Errorf("%s may import %s, which is not in a lower group", rule.group, name)
			}
		}
		allowed[rule.group] = append(rule.imports, rule.group)
	}
	for path, p := range listPackages(t) {
		if path != "cubby/client" && !strings.HasPrefix(path, "cubby/internal/") {
			continue
		}
		name := shortName(path)
		group, _, _ := strings.Cut(name, "/")
		if allowed[group] == nil {
			t.Errorf("%s is in no group", path)
		}
		for _, imported := range p.Imports {
			if isOurs(imported) && !covers(slices.Concat(allowed[group], exceptions[name]), shortName(imported)) {
				t.Errorf("%s imports %s", name, shortName(imported))
			}
		}
	}
}

// The agent runs from an initramfs, so a plain go install must link it statically.
func TestAgentNeedsNoLibc(t *testing.T) {
	dependencies := listPackages(t)["cubby/cmd/cubby-agent"].Deps
	if len(dependencies) == 0 {
		t.Fatal("the agent was not listed")
	}
	for _, dependency := range dependencies {
		needsLibc := slices.Contains([]string{"net", "os/user", "runtime/cgo"}, dependency)
		if needsLibc || isOurs(dependency) && !covers([]string{"guest"}, shortName(dependency)) {
			t.Errorf("the agent depends on %s", dependency)
		}
	}
}

func TestPackagesAreDocumentedAndPropertyTestsSeeded(t *testing.T) {
	const seeded = "cubby/e2e/fixture/seeded"
	for path, p := range listPackages(t) {
		if p.Doc == "" && len(p.GoFiles) > 0 {
			t.Errorf("%s has no doc comment", path)
		}
		imports := slices.Concat(p.TestImports, p.XTestImports)
		if slices.Contains(imports, "pgregory.net/rapid") && !slices.Contains(imports, seeded) {
			t.Errorf("%s has property tests, and does not import %s", path, seeded)
		}
	}
}
