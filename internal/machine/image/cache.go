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

// Cache holds built images, which several data folders can share. Deleting the cache costs only the time to rebuild.
type Cache struct{ Dir string }

func (c Cache) images() string { return filepath.Join(c.Dir, "images") }

// Find returns the recipe's image if it has been built.
func (c Cache) Find(recipe Recipe) (Image, error) {
	return Open(filepath.Join(c.images(), recipe.ID()))
}

// Get returns the recipe's image, and builds it first if the cache lacks it. If several processes ask at once, only
// one of them builds.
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
	partial := dir + ".partial"
	if err := buildDebian(ctx, recipe, partial, progress); err != nil {
		return Image{}, errors.Join(fmt.Errorf("build the %s image: %w", recipe.Name, err), os.RemoveAll(partial))
	}
	if err := os.Rename(partial, dir); err != nil {
		return Image{}, err
	}
	if err := disk.Sync(c.images()); err != nil {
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

// removeAll removes every build of a recipe, including broken builds and those of the recipe's earlier versions.
func (c Cache) removeAll(recipe Recipe) error {
	entries, err := os.ReadDir(c.images())
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), recipe.Name+"-") {
			err = errors.Join(err, os.RemoveAll(filepath.Join(c.images(), entry.Name())))
		}
	}
	return err
}

// lock takes the recipe's lock, which all processes share. Closing the file releases it.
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
