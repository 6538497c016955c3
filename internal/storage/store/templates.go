package store

import (
	"context"

	"cubby/internal/core"
)

// sizeRow has the columns that templates, generations and sandboxes share.
type sizeRow struct {
	CPU      column `db:"cpu"`
	MemoryMB column `db:"memory_mb"`
	DiskMB   column `db:"disk_mb"`
}

func bindSize(_ columnKey, s *core.Size) sizeRow {
	return sizeRow{
		CPU:      plain(&s.CPU),
		MemoryMB: plain(&s.MemoryMB),
		DiskMB:   plain(&s.DiskMB),
	}
}

type templateRow struct {
	sizeRow
	Tenant       column `db:"tenant"`
	Name         column `db:"name"`
	Base         column `db:"base"`
	ImageID      column `db:"image_id"`
	Browser      column `db:"browser"`
	Env          column `db:"env"`
	GenerationID column `db:"generation_id"`
}

func bindTemplate(key columnKey, t *core.Template) templateRow {
	return templateRow{
		sizeRow:      bindSize(key, &t.Size),
		Tenant:       plain(&t.Tenant),
		Name:         plain(&t.Name),
		Base:         plain(&t.Base),
		ImageID:      plain(&t.ImageID),
		Browser:      plain(&t.Browser),
		Env:          asJSON(&t.Env),
		GenerationID: plain(&t.GenerationID),
	}
}

type generationRow struct {
	sizeRow
	ID         column `db:"id"`
	ImageID    column `db:"image_id"`
	Inputs     column `db:"inputs"`
	Driver     column `db:"driver"`
	Isolation  column `db:"isolation"`
	Platform   column `db:"platform"`
	AgentToken column `db:"agent_token"`
	Config     column `db:"config"`
}

func bindGeneration(key columnKey, g *core.Generation) generationRow {
	return generationRow{
		sizeRow:    bindSize(key, &g.Size),
		ID:         plain(&g.ID),
		ImageID:    plain(&g.ImageID),
		Inputs:     plain(&g.Inputs),
		Driver:     plain(&g.Driver),
		Isolation:  plain(&g.Isolation),
		Platform:   asJSON(&g.Platform),
		AgentToken: plain(&g.AgentToken),
		Config:     asJSON(&g.Config),
	}
}

var (
	templateTable   = newTable("templates", bindTemplate)
	generationTable = newTable("generations", bindGeneration)
)

// TemplateStore keeps templates, their generations, and which generation each host uses.
type TemplateStore struct{ *database }

// Put adds or replaces a template, together with its new generation if one is given.
// In a fleet, this host's bake replaces those of all hosts.
func (s TemplateStore) Put(ctx context.Context, template core.Template, generation *core.Generation) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		if err := deleteBakes(ctx, tx, template.Tenant, template.Name); err != nil {
			return err
		}
		if err := putTemplate(ctx, tx, template, generation); err != nil {
			return err
		}
		if s.host == "" {
			return nil
		}
		return putBake(ctx, tx, s.host, template)
	})
}

const deleteTemplate = "DELETE FROM templates WHERE tenant = $1 AND name = $2"

func putTemplate(ctx context.Context, tx querier, template core.Template, generation *core.Generation) error {
	if generation != nil {
		if err := tx.insert(ctx, "generations", bindGeneration(tx.key, generation)); err != nil {
			return err
		}
	}
	if err := tx.exec(ctx, deleteTemplate, template.Tenant, template.Name); err != nil {
		return err
	}
	return tx.insert(ctx, "templates", bindTemplate(tx.key, &template))
}

// Get returns one of a tenant's own templates.
func (s TemplateStore) Get(ctx context.Context, tenant, name string) (core.Template, error) {
	return templateTable.get(ctx, s.reader(), "WHERE tenant = $1 AND name = $2", tenant, name)
}

// List returns a tenant's own templates, by name.
func (s TemplateStore) List(ctx context.Context, tenant string) ([]core.Template, error) {
	return templateTable.list(ctx, s.reader(), "WHERE tenant = $1 ORDER BY name", tenant)
}

// Delete removes a template's record. Its generation stays while a sandbox uses it.
func (s TemplateStore) Delete(ctx context.Context, tenant, name string) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		if err := deleteBakes(ctx, tx, tenant, name); err != nil {
			return err
		}
		return tx.execOne(ctx, deleteTemplate, tenant, name)
	})
}

// Generation returns a template's generation by its id.
func (s TemplateStore) Generation(ctx context.Context, id string) (core.Generation, error) {
	return generationTable.get(ctx, s.reader(), "WHERE id = $1", id)
}

const isUnusedGeneration = `id NOT IN (SELECT generation_id FROM templates UNION SELECT generation_id FROM bakes)
	AND NOT EXISTS (SELECT 1 FROM sandboxes WHERE generation_id = generations.id AND ended_at IS NULL)
	AND NOT EXISTS (SELECT 1 FROM sandboxes WHERE origin_generation_id = generations.id AND ended_at IS NULL)
	AND NOT EXISTS (SELECT 1 FROM snapshots WHERE generation_id = generations.id)`

// UnusedGenerations returns the generations that no template, sandbox or snapshot refers to.
func (s TemplateStore) UnusedGenerations(ctx context.Context) ([]core.Generation, error) {
	return generationTable.list(ctx, s.reader(), "WHERE "+isUnusedGeneration)
}

// DeleteGeneration removes a generation's record. If it is in use or gone by now, the error is ErrConflict.
func (s TemplateStore) DeleteGeneration(ctx context.Context, id string) error {
	return s.execIf(ctx, "DELETE FROM generations WHERE id = $1 AND "+isUnusedGeneration, id)
}

// FolderIDs returns the ids of all the generations and images that a record names.
func (s TemplateStore) FolderIDs(ctx context.Context) ([]string, error) {
	return list[string](ctx, s.reader(),
		"SELECT id FROM generations UNION SELECT image_id FROM generations UNION SELECT image_id FROM templates")
}
