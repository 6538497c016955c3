package netpolicy

import (
	"context"

	"cubby/internal/core"
	"cubby/internal/host/records"
	"cubby/internal/network/egress"
	"cubby/internal/network/gateway"
)

// Request is the part of a create that bears on the new sandbox's network.
type Request struct {
	// Proxy and Secrets, if nil, are the snapshot's.
	Proxy   *egress.ProxyRequest
	Secrets []string
	Env     map[string]string
	Volumes []core.Attachment
}

// Plan gives a new sandbox's record its proxy and its secrets, and refuses a record whose network would be unsafe.
// From is the snapshot that the sandbox starts from, or the zero value.
func (s *Service) Plan(ctx context.Context, record *core.Sandbox, from core.Snapshot, request Request) (err error) {
	record.Proxy = from.Proxy
	if request.Proxy != nil {
		record.Proxy, err = s.config.Egress.SealProxy(ctx, record.Tenant, *request.Proxy)
		if err != nil {
			return err
		}
		if err := s.config.Egress.CheckOwnProxy(ctx, *record); err != nil {
			return err
		}
	}
	secrets := from.Secrets
	if request.Secrets != nil {
		secrets = request.Secrets
	}
	record.Secrets, err = core.CleanSecretNames(secrets, request.Env)
	if err != nil {
		return err
	}
	if _, err := gateway.ParsePolicy(record.Network); err != nil {
		return err
	}
	if err := s.config.Egress.RequireSecrets(ctx, record.Tenant, request.Secrets); err != nil {
		return err
	}
	// The server cannot read a volume, so it cannot learn which hosts the logins on a volume belong to.
	isBound := record.Network.StatesReach() || record.ProfileID != ""
	if !isBound && egress.HasBrowserVolume(request.Volumes) {
		return core.Errorf(core.CodeInvalid, "the browser's volume keeps logins, so say what this sandbox may reach: "+
			"--allow HOST (network.allow), or --open (network.open) for the public internet")
	}
	return s.CheckCredentials(*record)
}

// CheckCredentials refuses a sandbox with a credential, if its isolation would not keep the guest from the server.
func (s *Service) CheckCredentials(record core.Sandbox) error {
	env, err := records.DecryptEnv(s.config.Key, record.SealedEnv)
	if err != nil {
		return err
	}
	return s.config.Egress.MayHold(egress.CredentialIn(record, env), record.Isolation)
}

// CheckEnv is CheckCredentials for the environment variables of one command.
func (s *Service) CheckEnv(record core.Sandbox, env map[string]string) error {
	return s.config.Egress.MayHold(egress.CredentialInEnv(env), record.Isolation)
}
