package records

import (
	"encoding/json"
	"fmt"
	"maps"

	"cubby/internal/core"
	"cubby/internal/sys/seal"
)

// envPurpose is part of the stored format: it selects the key that a record's variables are encrypted with.
const envPurpose = "variables"

// EncryptEnv adds environment variables to those that a record already holds, and returns the encrypted result.
func EncryptEnv(key seal.Key, encrypted []byte, added map[string]string) ([]byte, error) {
	if len(added) == 0 {
		return encrypted, nil
	}
	env, err := DecryptEnv(key, encrypted)
	if err != nil {
		return nil, err
	}
	maps.Copy(env, added)
	if err := core.ValidateEnv(env); err != nil {
		return nil, err
	}
	text, err := json.Marshal(env)
	if err != nil {
		return nil, fmt.Errorf("encode the sandbox's variables: %w", err)
	}
	return key.Seal(envPurpose, text), nil
}

// DecryptEnv returns a record's environment variables, in a map that is never nil.
func DecryptEnv(key seal.Key, encrypted []byte) (map[string]string, error) {
	env := map[string]string{}
	if len(encrypted) == 0 {
		return env, nil
	}
	text, err := key.Open(envPurpose, encrypted)
	if err != nil {
		return nil, fmt.Errorf("read the sandbox's variables: %w", err)
	}
	if err := json.Unmarshal(text, &env); err != nil {
		return nil, fmt.Errorf("decode the sandbox's variables: %w", err)
	}
	return env, nil
}
