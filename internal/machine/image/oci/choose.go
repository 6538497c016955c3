package oci

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// candidate is a linux/amd64 image.
type candidate struct {
	configName string
	config     config
	layerNames []string
}

// chooser finds the one linux/amd64 image in a store.
type chooser struct {
	store     store
	documents *budget
	found     []candidate
	others    []string // the platforms of the images that were skipped
}

func newChooser(source store) *chooser {
	documents := newBudget(maxDocuments,
		"the image has more than %d manifests; use one for linux/amd64 alone", maxDocuments)
	return &chooser{store: source, documents: documents}
}

// openFunc is a store's openManifest or openBlob.
type openFunc func(ctx context.Context, name string) (io.ReadCloser, error)

// decode reads a JSON document of bounded size.
func (c *chooser) decode(ctx context.Context, open openFunc, name string, into any) error {
	if err := c.documents.spend(1); err != nil {
		return err
	}
	source, err := open(ctx, name)
	if err != nil {
		return err
	}
	limit := newBudget(maxDocumentBytes,
		"the image has a manifest or config larger than %s; rebuild it", formatSize(maxDocumentBytes))
	data, err := io.ReadAll(&meter{ctx: ctx, source: source, budget: limit})
	if err := errors.Join(err, source.Close()); err != nil {
		return explainRead(ctx, err)
	}
	if json.Unmarshal(data, into) != nil { // the decoder's message would quote what a registry sent
		return notAnImage("a manifest or config in it is malformed")
	}
	return nil
}

// visit collects the images at or below the named manifest.
func (c *chooser) visit(ctx context.Context, name string) error {
	var document manifest
	if err := c.decode(ctx, c.store.openManifest, name, &document); err != nil {
		return err
	}
	if document.Config != nil {
		if kind := document.Config.MediaType; kind != "" && !kind.IsConfig() {
			return nil // a signature, a chart or another artifact
		}
		var layerNames []string
		for _, part := range document.Layers {
			if strings.HasSuffix(string(part.MediaType), "json") {
				return nil // an attestation or a signature in the form of an image
			}
			layerNames = append(layerNames, c.store.nameOf(part.Digest))
		}
		return c.consider(ctx, c.store.nameOf(document.Config.Digest), layerNames)
	}
	for _, child := range c.suitable(document.Manifests) {
		if err := c.visit(ctx, c.store.nameOf(child.Digest)); err != nil {
			return err
		}
	}
	return nil
}

// suitable returns the entries of an index that may lead to a linux/amd64 image. Of several
// processor levels (amd64/v2, amd64/v3), it returns only the lowest.
func (c *chooser) suitable(entries []v1.Descriptor) []v1.Descriptor {
	entries = slices.DeleteFunc(entries, func(entry v1.Descriptor) bool {
		// docker save lists every platform, but holds only those that were pulled.
		return c.store.lacks(c.store.nameOf(entry.Digest)) || entry.Platform != nil && !c.accepts(*entry.Platform)
	})
	if len(entries) == 0 {
		return nil
	}
	level := func(entry v1.Descriptor) string {
		if entry.Platform == nil || entry.Platform.Variant == "" {
			return "v1"
		}
		return entry.Platform.Variant
	}
	byLevel := func(a, b v1.Descriptor) int { return strings.Compare(level(a), level(b)) }
	lowest := level(slices.MinFunc(entries, byLevel))
	return slices.DeleteFunc(entries, func(entry v1.Descriptor) bool { return level(entry) != lowest })
}

// accepts reports whether a platform is linux/amd64, or unstated. It notes other platforms for the error message.
func (c *chooser) accepts(platform v1.Platform) bool {
	isLinux := slices.Contains([]string{"", "linux"}, platform.OS)
	isAMD64 := slices.Contains([]string{"", "amd64", "x86_64"}, platform.Architecture)
	if isLinux && isAMD64 {
		return true
	}
	const mostNamed = 10
	name := platform.OS + "/" + platform.Architecture
	if name != "unknown/unknown" && len(c.others) < mostNamed && !slices.Contains(c.others, name) {
		c.others = append(c.others, name)
	}
	return false
}

// consider reads an image's config, and adds the image to found if its platform suits.
func (c *chooser) consider(ctx context.Context, configName string, layerNames []string) error {
	if len(c.found) > 0 && c.found[0].configName == configName {
		return nil // the same image under another tag
	}
	next := candidate{configName: configName, layerNames: layerNames}
	if err := c.decode(ctx, c.store.openBlob, configName, &next.config); err != nil {
		return err
	}
	if !c.accepts(next.config.Platform) {
		return nil
	}
	c.found = append(c.found, next)
	if len(c.found) > 1 {
		return invalid("there are several images for linux/amd64 in one archive or index; " +
			"save just one, as in docker save NAME:TAG")
	}
	return nil
}

// image returns the image that was found, or says why there is none to use.
func (c *chooser) image() (*Image, error) {
	switch {
	case len(c.found) == 0 && len(c.others) > 0:
		return nil, wrongPlatform(c.others...)
	case len(c.found) == 0:
		return nil, notAnImage("it holds no container image in a current format")
	}
	chosen := c.found[0]
	diffIDs := chosen.config.RootFS.DiffIDs
	switch count := len(chosen.layerNames); {
	case count == 0:
		return nil, notAnImage("it has no layers")
	case count > maxLayers:
		return nil, invalid("the image has %d layers, and the limit is %d; squash it", count, maxLayers)
	case count != len(diffIDs):
		return nil, invalid("the image is damaged: it has %d layers, but its config lists %d; rebuild it",
			count, len(diffIDs))
	}
	image := &Image{Env: map[string]string{}}
	for _, variable := range chosen.config.Config.Env {
		if name, value, ok := strings.Cut(variable, "="); ok && name != "" {
			image.Env[name] = value
		}
	}
	for i, name := range chosen.layerNames {
		open := func(ctx context.Context) (io.ReadCloser, error) { return c.store.openBlob(ctx, name) }
		image.layers = append(image.layers, layer{open: open, diffID: diffIDs[i]})
	}
	return image, nil
}
