package httpapi

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"
)

const referencePath = "../../../docs/reference/api.md"

const referenceIntro = `# HTTP API reference

<!-- Generated from the OpenAPI document by: make docs -->

This page lists every [route](#routes) and [type](#types). A server gives the same as OpenAPI, at ~GET /openapi.json~.
[The API guide](../guides/api.md) explains keys, errors, retries and streams.

- A request carries ~Authorization: Bearer KEY~, unless its route says otherwise.
- A body is JSON, unless a media type is given.
- A failure has a 4xx or 5xx status, and an [ErrorBody](#errorbody).
`

var updateReference = flag.Bool("update", false, "rewrite "+referencePath)

func TestReference(t *testing.T) {
	want := renderReference(newTestServer().huma.OpenAPI())
	if *updateReference {
		if err := os.WriteFile(referencePath, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	if string(got) != want {
		t.Errorf("%s is out of date; run: make docs", referencePath)
	}
}

func renderReference(document *huma.OpenAPI) string {
	var page strings.Builder
	page.WriteString(strings.ReplaceAll(referenceIntro, "~", "`"))

	page.WriteString("\n## Routes\n")
	for _, path := range slices.Sorted(maps.Keys(document.Paths)) {
		item := document.Paths[path]
		for _, op := range []*huma.Operation{item.Get, item.Post, item.Put, item.Patch, item.Delete} {
			if op != nil {
				renderRoute(&page, op)
			}
		}
	}

	page.WriteString("\n## Types\n")
	schemas := document.Components.Schemas.Map()
	for _, name := range slices.Sorted(maps.Keys(schemas)) {
		renderType(&page, name, schemas[name])
	}
	return page.String()
}

func renderRoute(page *strings.Builder, op *huma.Operation) {
	fmt.Fprintf(page, "\n### `%s %s`\n\n", op.Method, op.Path)
	sentences := []string{strings.TrimSuffix(op.Summary, ".") + "."}
	if op.Description != "" {
		sentences = append(sentences, op.Description)
	}
	if len(op.Security) > 0 && len(op.Security[0]) == 0 {
		sentences = append(sentences, "Needs no key.")
	}
	page.WriteString(tableText(strings.Join(sentences, " ")) + "\n\n")

	for _, parameter := range op.Parameters {
		// The guide explains the one header, Idempotency-Key, which every POST takes.
		if parameter.In == "query" {
			line := fmt.Sprintf("- `?%s=`: %s. %s", parameter.Name, typeName(parameter.Schema),
				fieldNotes(parameter.Schema, parameter.Required))
			page.WriteString(strings.TrimSpace(line) + "\n")
		}
	}
	if op.RequestBody != nil {
		fmt.Fprintf(page, "- Body: %s\n", contentName(op.RequestBody.Content))
	}
	if op.Responses["101"] != nil {
		page.WriteString("- Reply 101: a WebSocket\n")
		return
	}
	for _, status := range slices.Sorted(maps.Keys(op.Responses)) {
		if !strings.HasSuffix(status, "XX") {
			fmt.Fprintf(page, "- Reply %s: %s\n", status, contentName(op.Responses[status].Content))
		}
	}
}

func renderType(page *strings.Builder, name string, schema *huma.Schema) {
	fmt.Fprintf(page, "\n### %s\n\n", name)
	if len(schema.Properties) == 0 {
		fmt.Fprintf(page, "%s.\n", typeName(schema))
		return
	}
	page.WriteString("| Field | Type | Notes |\n|---|---|---|\n")
	for _, field := range slices.Sorted(maps.Keys(schema.Properties)) {
		property := schema.Properties[field]
		notes := fieldNotes(property, slices.Contains(schema.Required, field))
		fmt.Fprintf(page, "| `%s` | %s | %s |\n", field, typeName(property), notes)
	}
}

func contentName(content map[string]*huma.MediaType) string {
	if len(content) == 0 {
		return "no body"
	}
	var names []string
	for _, media := range slices.Sorted(maps.Keys(content)) {
		schema := content[media].Schema
		switch media {
		case "application/json":
			names = append(names, typeName(schema))
		case "text/event-stream":
			names = append(names, "`text/event-stream`"+eventNames(schema))
		case "multipart/form-data":
			names = append(names, "`multipart/form-data`, as "+typeName(schema))
		default:
			names = append(names, "`"+media+"`")
		}
	}
	return strings.Join(names, "; or ")
}

// eventNames lists the events of a schema that eventsOf made.
func eventNames(stream *huma.Schema) string {
	var events []string
	for _, event := range stream.OneOf {
		name := event.Properties["event"].Enum[0]
		data := event.Properties["data"].Extensions["contentSchema"].(*huma.Schema)
		events = append(events, fmt.Sprintf("`%s` (%s)", name, typeName(data)))
	}
	if len(events) == 0 {
		return ""
	}
	return ", with the events " + strings.Join(events, ", ")
}

func typeName(schema *huma.Schema) string {
	if schema == nil {
		return "any"
	}
	if name, found := strings.CutPrefix(schema.Ref, "#/components/schemas/"); found {
		return fmt.Sprintf("[%s](#%s)", name, strings.ToLower(name))
	}
	var choices []string
	for _, choice := range slices.Concat(schema.OneOf, schema.AnyOf) {
		choices = append(choices, typeName(choice))
	}
	for _, value := range schema.Enum {
		choices = append(choices, fmt.Sprintf("`%v`", value))
	}
	var fields []string
	for _, field := range slices.Sorted(maps.Keys(schema.Properties)) {
		fields = append(fields, fmt.Sprintf("`%s` (%s)", field, typeName(schema.Properties[field])))
	}
	values, isMap := schema.AdditionalProperties.(*huma.Schema)
	switch {
	case len(choices) > 0:
		return strings.Join(choices, " or ")
	case len(fields) > 0:
		return "object with " + strings.Join(fields, ", ")
	case isMap:
		return "map of " + typeName(values)
	case schema.Type == huma.TypeArray:
		return "array of " + typeName(schema.Items)
	case schema.Format == "date-time":
		return "time"
	case schema.ContentEncoding == "base64":
		return "base64"
	case schema.Type == "":
		return "any"
	}
	return schema.Type
}

func fieldNotes(schema *huma.Schema, required bool) string {
	var notes []string
	if required {
		notes = append(notes, "Required.")
	}
	if schema.Description != "" {
		notes = append(notes, strings.TrimSuffix(tableText(schema.Description), ".")+".")
	}
	if schema.Minimum != nil {
		notes = append(notes, fmt.Sprintf("Minimum: %.0f.", *schema.Minimum))
	}
	if schema.Maximum != nil {
		notes = append(notes, fmt.Sprintf("Maximum: %.0f.", *schema.Maximum))
	}
	if schema.MaxLength != nil {
		notes = append(notes, fmt.Sprintf("At most %d characters.", *schema.MaxLength))
	}
	if schema.MaxItems != nil {
		notes = append(notes, fmt.Sprintf("At most %d items.", *schema.MaxItems))
	}
	if schema.Default != nil {
		notes = append(notes, fmt.Sprintf("Default: `%v`.", schema.Default))
	}
	return strings.Join(notes, " ")
}

// tableText keeps a description from being read as Markdown.
var tableText = strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`, "\n", " ").Replace
