package profile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// explainNotFound turns store.ErrNotFound into the API's error for a missing profile.
func explainNotFound(name string, err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return core.Errorf(core.CodeProfileNotFound,
			"there is no profile %.80q; see yours with: cubby profile list", name)
	}
	return err
}

func (s *services) profileNamed(ctx context.Context, tenant, name string) (core.Profile, error) {
	p, err := s.store.Profiles.Get(ctx, tenant, name)
	return p, explainNotFound(name, err)
}

// profileOf returns the profile that a sandbox or a snapshot is bound to.
func (s *services) profileOf(ctx context.Context, binding core.Binding) (core.Profile, error) {
	p, err := s.store.Profiles.ByID(ctx, binding.ProfileID)
	return p, explainNotFound(binding.Profile, err)
}

// currentLogin returns a profile's current generation. If there is none, the result has no ID.
func (s *services) currentLogin(ctx context.Context, p core.Profile) (core.Login, error) {
	login, err := s.store.Logins.Current(ctx, p.ID)
	if errors.Is(err, store.ErrNotFound) {
		return core.Login{}, nil
	}
	if err != nil {
		return core.Login{}, fmt.Errorf("read the profile's current generation: %w", err)
	}
	return login, nil
}

// generations returns a profile's generations, oldest first.
func (s *services) generations(ctx context.Context, profileID string) ([]core.Login, error) {
	logins, err := s.store.Logins.List(ctx, profileID)
	if err != nil {
		return nil, fmt.Errorf("list the profile's generations: %w", err)
	}
	return logins, nil
}

// amend edits a stored profile, and returns the result. It does not tell the gateways of the profile's forks.
func (s *services) amend(ctx context.Context, profileID string, edit func(*core.Profile)) (core.Profile, error) {
	return s.store.Profiles.Change(ctx, profileID, store.ProfileChange{Amend: edit})
}

// sealJSON encrypts a value, so that it can be decrypted only as the same kind of value of the same record.
func (s *services) sealJSON(kind, id string, value any) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("encode a profile's %s: %w", kind, err)
	}
	return s.key.Seal(kind+" "+id, text), nil
}

// openJSON reverses sealJSON.
func (s *services) openJSON(kind, id string, sealed []byte, value any) error {
	text, err := s.key.Open(kind+" "+id, sealed)
	if err != nil {
		return fmt.Errorf("read a profile's %s: %w", kind, err)
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("read a profile's %s: %w", kind, err)
	}
	return nil
}

func (s *services) recipeOf(p core.Profile) (Recipe, error) {
	var recipe Recipe
	err := s.openJSON("recipe", p.ID, p.SealedRecipe, &recipe)
	return recipe, err
}
