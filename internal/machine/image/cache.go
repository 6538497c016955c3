package image

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"cubby/internal/sys/disk"
)

// Cache keeps built images between data folders. Deleting it loses only time.
type Cache struct{ Dir string }

func (c Cache) images() string { return filepath.Join(c.Dir, "images") }

// Find returns the recipe's image if it has been built.
func (c Cache) Find(recipe Recipe) (Image, error) {
	return Open(filepath.Join(c.images(), recipe.ID()))
}

// Get returns the recipe's image, building it unless it is there. Several
// processes may ask at once; one builds.
func (c Cache) Get(ctx context.Context, recipe Recipe, progress func(string)) (Image, error) {
	if image, err := c.Find(recipe); err == nil {
		return image, nil
	}
	lock, err := c.lock(ctx, recipe, progress)
	if err != nil {
		return Image{}, err
	}
	defer lock.Close()
	if image, err := c.Find(recipe); err == nil {
		return image, nil
	}
	if err := c.removeAll(recipe); err != nil {
		return Image{}, err
	}
	dir := filepath.Join(c.images(), recipe.ID())
	if err := buildDebian(ctx, recipe, dir+".partial", progress); err != nil {
		return Image{}, errors.Join(fmt.Errorf("build the %s image: %w", recipe.Name, err), os.RemoveAll(dir+".partial"))
	}
	if err := errors.Join(os.Rename(dir+".partial", dir), disk.Sync(c.images())); err != nil {
		return Image{}, err
	}
	return Open(dir)
}

// Forget makes the next Get build again, with Debian's current packages.
func (c Cache) Forget(ctx context.Context, recipe Recipe) error {
	lock, err := c.lock(ctx, recipe, func(string) {})
	if err != nil {
		return err
	}
	defer lock.Close()
	return c.removeAll(recipe)
}

// removeAll also removes broken builds, and those of the recipe's earlier forms.
func (c Cache) removeAll(recipe Recipe) error {
	entries, err := os.ReadDir(c.images())
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), recipe.Name+"-") {
			err = errors.Join(err, os.RemoveAll(filepath.Join(c.images(), entry.Name())))
		}
	}
	return err
}

func (c Cache) lock(ctx context.Context, recipe Recipe, progress func(string)) (*os.File, error) {
	if err := os.MkdirAll(c.images(), 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(c.images(), recipe.Name+".lock"), os.O_RDONLY|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	for first := true; ; first = false {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errors.Join(err, file.Close())
		}
		if first {
			progress("Waiting for another Cubby process that is building the " + recipe.Name + " image")
		}
		select {
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), file.Close())
		case <-time.After(250 * time.Millisecond):
		}
	}
}
