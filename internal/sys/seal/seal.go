// Package seal holds the key that encrypts what Cubby stores of a sandbox.
//
// The key lives outside the data folder, so that a copy of that folder gives up
// no snapshot. Each use derives a key of its own from it.
package seal

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"cubby/internal/sys/disk"
)

const (
	minKeyBytes, maxKeyBytes = 32, 4096
	valueVersion             = 1
	saltSize                 = 16
)

// Key is the installation's secret.
type Key struct{ secret []byte }

// Parse takes the content of a key file: any secret of at least 32 bytes. What
// an editor adds around a text (a byte order mark, line ends) is no part of it.
func Parse(content []byte) (Key, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	text = bytes.TrimSpace(text)
	if err != nil || len(text) < minKeyBytes || len(content) > maxKeyBytes {
		return Key{}, fmt.Errorf("a key file holds a secret of %d to %d bytes; make one with: openssl rand -hex 32",
			minKeyBytes, maxKeyBytes)
	}
	secret, err := hkdf.Extract(sha256.New, text, []byte("cubby key 1"))
	return Key{secret}, err
}

// Load reads a key file. If there is none, the error matches fs.ErrNotExist.
func Load(path string) (Key, error) {
	file, err := os.Open(path)
	if err != nil {
		return Key{}, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxKeyBytes+1))
	if err != nil {
		return Key{}, err
	}
	key, err := Parse(content)
	if err != nil {
		return Key{}, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

// Create makes a key file. If another process makes the file first, Create returns that process's key.
func Create(path string) (Key, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return Key{}, err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".key-*")
	if err != nil {
		return Key{}, err
	}
	defer func() { _ = os.Remove(draft.Name()) }() // a draft that is left does no harm
	if err := disk.WriteAndClose(draft, []byte(rand.Text()+rand.Text()+"\n")); err != nil {
		return Key{}, err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return Key{}, err
	}
	if err := disk.Sync(filepath.Dir(path)); err != nil {
		return Key{}, err
	}
	return Load(path)
}

// ID tells keys apart, and is no secret.
func (k Key) ID() string { return hex.EncodeToString(k.derive("id", nil)[:8]) }

// Derive returns a secret that is for one purpose, and the same whenever the key is.
func (k Key) Derive(purpose string) []byte { return k.derive("derived "+purpose, nil) }

func (k Key) derive(purpose string, salt []byte) []byte {
	derived, err := hkdf.Expand(sha256.New, k.secret, purpose+"\x00"+string(salt), 32)
	if err != nil {
		panic(err) // only for a length that SHA-256 cannot give
	}
	return derived
}

// Cipher returns AES-256-GCM under a key for this purpose and salt alone.
func (k Key) Cipher(purpose string, salt []byte) cipher.AEAD {
	block, err := aes.NewCipher(k.derive(purpose, salt))
	if err != nil {
		panic(err) // only for a key of the wrong size
	}
	aead, err := cipher.NewGCM(block)
	if err != nil {
		panic(err) // only for a cipher other than AES
	}
	return aead
}

// Seal encrypts a small value.
func (k Key) Seal(purpose string, value []byte) []byte {
	sealed := make([]byte, 1+saltSize)
	sealed[0] = valueVersion
	rand.Read(sealed[1:])
	aead := k.Cipher(purpose, sealed[1:])
	return aead.Seal(sealed, make([]byte, aead.NonceSize()), value, nil)
}

// Open decrypts what Seal returned for the same purpose.
func (k Key) Open(purpose string, sealed []byte) ([]byte, error) {
	if len(sealed) < 1+saltSize || sealed[0] != valueVersion {
		return nil, errors.New("it is damaged, or is in a newer format")
	}
	aead := k.Cipher(purpose, sealed[1:1+saltSize])
	value, err := aead.Open(nil, make([]byte, aead.NonceSize()), sealed[1+saltSize:], nil)
	if err != nil {
		return nil, errors.New("it is damaged, or was encrypted with another key")
	}
	return value, nil
}
