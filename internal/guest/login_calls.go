package guest

import (
	"bytes"
	"encoding/json"
	"errors"

	"cubby/internal/guest/login"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/guest/proto/wire"
)

// explainLogin marks a missing browser as a conflict, and leaves other errors as they are.
func explainLogin(err error) error {
	if errors.Is(err, login.ErrNoBrowser) {
		return failf(wire.CauseConflict, "%v", err)
	}
	return err
}

func (a *agent) setLogin(c *call) error {
	var text bytes.Buffer
	if _, err := c.ReceiveData(&text); err != nil {
		return err
	}
	var state webstate.State
	if c.Login == nil || json.Unmarshal(text.Bytes(), &state) != nil {
		return failf(wire.CauseInvalid, "a login needs its values")
	}
	if err := a.login.Set(*c.Login, state); err != nil {
		return explainLogin(err)
	}
	a.addEnvironment(map[string]string{"CUBBY_STORAGE_STATE": wire.LoginFile})
	return c.reply(wire.Done{})
}

func (a *agent) readLogin(c *call) error {
	read := a.login.Read
	if c.Login != nil && c.Login.Peek {
		read = a.login.Peek
	}
	state, err := read()
	if err != nil {
		return explainLogin(err)
	}
	text, err := json.Marshal(state)
	if err != nil {
		return err
	}
	return c.SendData(bytes.NewReader(text), int64(len(text)))
}

func (a *agent) takeLogout(c *call) error {
	return c.reply(wire.LoginStatus{Tag: a.login.Tag(), LoggedOut: a.login.Logouts.Take()})
}

func (a *agent) awaitLogout(c *call) error {
	a.login.Logouts.Await(c.gone)
	return c.reply(wire.Done{})
}
