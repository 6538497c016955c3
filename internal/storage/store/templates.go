package store

import (
	"context"
	"database/sql"

	"cubby/internal/core"
)

const (
	templateColumns   = "tenant, name, base, image_id, browser, cpu, memory_mb, disk_mb, env, generation_id"
	generationColumns = "id, image_id, inputs, cpu, memory_mb, disk_mb, driver, isolation, agent_token, platform, config"
)

func templateFields(t *core.Template) []any {
	return []any{&t.Tenant, &t.Name, &t.Base, &t.ImageID, &t.Browser, &t.Size.CPU, &t.Size.MemoryMB, &t.Size.DiskMB, asJSON{&t.Env}, &t.GenerationID}
}

func generationFields(g *core.Generation) []any {
	return []any{&g.ID, &g.ImageID, &g.Inputs, &g.Size.CPU, &g.Size.MemoryMB, &g.Size.DiskMB, &g.Driver, &g.Isolation, &g.AgentToken, asJSON{&g.Platform}, asJSON{&g.Config}}
}

// PutTemplate adds or replaces a template, together with its new generation if it has one.
func (s *Store) PutTemplate(ctx context.Context, template core.Template, generation *core.Generation) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, deleteBakes, template.Tenant, template.Name)
		if err == nil {
			err = putTemplate(ctx, tx, template, generation)
		}
		if err == nil && s.host != "" {
			err = putBake(ctx, tx, s.host, template)
		}
		return err
	})
}

const deleteBakes = "DELETE FROM bakes WHERE tenant = $1 AND name = $2"

func putTemplate(ctx context.Context, tx *sql.Tx, template core.Template, generation *core.Generation) error {
	if generation != nil {
		if _, err := tx.ExecContext(ctx, insert("generations", generationColumns), generationFields(generation)...); err != nil {
			return err
		}
	}
	if _, err := tx.ExecContext(ctx, "DELETE FROM templates WHERE tenant = $1 AND name = $2", template.Tenant, template.Name); err != nil {
		return err
	}
	return requireRow(tx.ExecContext(ctx, insert("templates", templateColumns), templateFields(&template)...))
}

// Template returns one of a tenant's own templates.
func (s *Store) Template(ctx context.Context, tenant, name string) (core.Template, error) {
	return one(ctx, s.db, templateFields, "SELECT "+templateColumns+" FROM templates WHERE tenant = $1 AND name = $2", tenant, name)
}

// Templates returns a tenant's own templates by name.
func (s *Store) Templates(ctx context.Context, tenant string) ([]core.Template, error) {
	return all(ctx, s.db, templateFields, "SELECT "+templateColumns+" FROM templates WHERE tenant = $1 ORDER BY name", tenant)
}

// DeleteTemplate removes a template's record. Its generation stays while a sandbox uses it.
func (s *Store) DeleteTemplate(ctx context.Context, tenant, name string) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, deleteBakes, tenant, name); err != nil {
			return err
		}
		return requireRow(tx.ExecContext(ctx, "DELETE FROM templates WHERE tenant = $1 AND name = $2", tenant, name))
	})
}

// Generation returns a generation.
func (s *Store) Generation(ctx context.Context, id string) (core.Generation, error) {
	return one(ctx, s.db, generationFields, "SELECT "+generationColumns+" FROM generations WHERE id = $1", id)
}

const unusedGeneration = `id NOT IN (SELECT generation_id FROM templates UNION SELECT generation_id FROM bakes)
	AND NOT EXISTS (SELECT 1 FROM sandboxes WHERE generation_id = generations.id AND ended_at IS NULL)
	AND NOT EXISTS (SELECT 1 FROM sandboxes WHERE origin_generation_id = generations.id AND ended_at IS NULL)
	AND NOT EXISTS (SELECT 1 FROM snapshots WHERE generation_id = generations.id)`

// UnusedGenerations returns the generations that no template, sandbox or snapshot refers to.
func (s *Store) UnusedGenerations(ctx context.Context) ([]core.Generation, error) {
	return all(ctx, s.db, generationFields, "SELECT "+generationColumns+" FROM generations WHERE "+unusedGeneration)
}

// DeleteGeneration removes a generation's record. If it has come into use meanwhile, that is ErrConflict.
func (s *Store) DeleteGeneration(ctx context.Context, id string) error {
	return s.execIf(ctx, "DELETE FROM generations WHERE id = $1 AND "+unusedGeneration, id)
}

// FoldersToUpload returns the ids of the images and generations that the bucket lacks.
func (s *Store) FoldersToUpload(ctx context.Context) ([]string, error) {
	return all(ctx, s.db, asID, "SELECT id FROM (SELECT id FROM generations UNION SELECT image_id FROM generations) AS folders "+
		"WHERE NOT EXISTS (SELECT 1 FROM parcels WHERE id = folders.id AND sealed_manifest IS NOT NULL)")
}

// FolderIDs returns the ids of all the generations and images that a record names.
func (s *Store) FolderIDs(ctx context.Context) ([]string, error) {
	return all(ctx, s.db, asID,
		"SELECT id FROM generations UNION SELECT image_id FROM generations UNION SELECT image_id FROM templates")
}
