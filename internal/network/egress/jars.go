package egress

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"cubby/internal/core"
	"cubby/internal/network/gateway/jar"
	"cubby/internal/network/gateway/web"
	"cubby/internal/storage/store"
)

func jarPurpose(id string) string { return "jar " + id }

func basicPurpose(jarID string) string { return "basic " + jarID }

// AddJar encrypts and stores a cookie jar, with an HTTP Basic login unless basic is nil.
// CollectJars removes the jar unless a generation of the profile refers to it by then.
func (m *Manager) AddJar(
	ctx context.Context, profileID string, contents jar.Contents, basic *web.BasicLogin,
) (id string, err error) {
	id = core.NewID("jar")
	text, err := json.Marshal(contents)
	if err != nil {
		return "", fmt.Errorf("encode a profile's sealed cookies: %w", err)
	}
	var sealedBasic []byte
	if basic != nil {
		login, err := json.Marshal(basic)
		if err != nil {
			return "", fmt.Errorf("encode a profile's HTTP login: %w", err)
		}
		sealedBasic = m.Key.Seal(basicPurpose(id), login)
	}
	return id, m.Store.Jars.Add(ctx, profileID, id, m.Key.Seal(jarPurpose(id), text), sealedBasic)
}

// BasicLogin returns a jar's HTTP Basic login, or nil. The login never changes, so any host may read it.
func (m *Manager) BasicLogin(ctx context.Context, jarID string) (*web.BasicLogin, error) {
	sealed, err := m.Store.Jars.Basic(ctx, jarID)
	if err != nil || len(sealed) == 0 {
		return nil, err
	}
	text, err := m.Key.Open(basicPurpose(jarID), sealed)
	if err != nil {
		return nil, fmt.Errorf("read a profile's HTTP login: %w", err)
	}
	var login web.BasicLogin
	if json.Unmarshal(text, &login) != nil { // the decoder's error could quote the password
		return nil, errors.New("a profile's HTTP login is damaged")
	}
	return &login, nil
}

// Jar returns the jar with an id. All callers share one cached copy, which saves each change to the store.
func (m *Manager) Jar(ctx context.Context, id string) (*jar.Jar, error) {
	if cached, found := m.jars.Load(id); found {
		return cached.(*jar.Jar), nil
	}
	contents, err := m.readJar(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("read a profile's sealed cookies: %w", err)
	}
	save := func(changed jar.Contents) error { return m.saveJar(id, changed) }
	cached, _ := m.jars.LoadOrStore(id, jar.New(contents, save))
	return cached.(*jar.Jar), nil
}

func (m *Manager) readJar(ctx context.Context, id string) (jar.Contents, error) {
	sealed, err := m.Store.Jars.Get(ctx, id)
	if err != nil {
		return jar.Contents{}, err
	}
	text, err := m.Key.Open(jarPurpose(id), sealed)
	if err != nil {
		return jar.Contents{}, err
	}
	var contents jar.Contents
	if json.Unmarshal(text, &contents) != nil { // the decoder's error could quote a cookie
		return jar.Contents{}, errors.New("they are damaged")
	}
	return contents, nil
}

func (m *Manager) saveJar(id string, contents jar.Contents) error {
	text, err := json.Marshal(contents)
	if err != nil {
		return fmt.Errorf("encode a profile's sealed cookies: %w", err)
	}
	err = m.Store.Jars.Save(context.Background(), id, m.Key.Seal(jarPurpose(id), text))
	if errors.Is(err, store.ErrNotFound) {
		return nil // a reply arrived after the jar was deleted
	}
	return err
}

// ForgetJar drops a jar from the cache, so that its next use reads the store. Another host may have changed it.
func (m *Manager) ForgetJar(id string) { m.jars.Delete(id) }

// CollectJars removes a profile's jars that no generation refers to.
func (m *Manager) CollectJars(ctx context.Context, profileID string) error {
	ids, err := m.Store.Jars.DeleteUnused(ctx, profileID)
	for _, id := range ids {
		m.jars.Delete(id)
	}
	return err
}
