package store

import (
	"context"
	"errors"

	"cubby/internal/core"
)

// Bake is the generation of a template that one host of a fleet uses. A single host records no bakes.
type Bake struct {
	Host         string `db:"host"`
	Base         string `db:"base"`
	ImageID      string `db:"image_id"`
	GenerationID string `db:"generation_id"`
}

// Bakes returns a template's bakes, by host.
func (s TemplateStore) Bakes(ctx context.Context, tenant, name string) ([]Bake, error) {
	const query = "SELECT host, base, image_id, generation_id FROM bakes WHERE tenant = $1 AND name = $2 ORDER BY host"
	return list[Bake](ctx, s.reader(), query, tenant, name)
}

// PutBake records which generation of a template this host uses, and adds that generation if it is given.
// If a tenant's template has been rebuilt or deleted meanwhile, the error is ErrConflict.
func (s TemplateStore) PutBake(ctx context.Context, template core.Template, generation *core.Generation) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		if template.Tenant != "" {
			stored, err := templateTable.get(ctx, tx, "WHERE tenant = $1 AND name = $2", template.Tenant, template.Name)
			if errors.Is(err, ErrNotFound) {
				return ErrConflict
			}
			if err != nil {
				return err
			}
			if stored.ImageID != template.ImageID {
				return ErrConflict
			}
		}
		if generation != nil {
			if err := putTemplate(ctx, tx, template, generation); err != nil {
				return err
			}
		}
		return putBake(ctx, tx, s.host, template)
	})
}

func putBake(ctx context.Context, tx querier, host string, template core.Template) error {
	const statement = `INSERT INTO bakes (host, tenant, name, base, image_id, generation_id)
		VALUES (:host, :tenant, :name, :base, :image_id, :generation_id)
		ON CONFLICT (tenant, name, host) DO UPDATE SET base = :base, image_id = :image_id, generation_id = :generation_id`
	return tx.execNamed(ctx, statement, struct {
		templateRow
		Host string `db:"host"`
	}{bindTemplate(tx.key, &template), host})
}

func deleteBakes(ctx context.Context, tx querier, tenant, name string) error {
	return tx.exec(ctx, "DELETE FROM bakes WHERE tenant = $1 AND name = $2", tenant, name)
}

// IsUploadPending reports whether another host uses an image or a generation, and so will upload it.
func (s TemplateStore) IsUploadPending(ctx context.Context, id string) (bool, error) {
	return s.reader().exists(ctx, "SELECT 1 FROM bakes WHERE host <> $1 AND $2 IN (image_id, generation_id)", s.host, id)
}
