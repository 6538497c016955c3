package guest

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

// devTools is the agent's own conversation with the browser, over a pair of
// pipes. It lives wholly inside the guest, so it is unbroken in every copy.
type devTools struct {
	commands io.Writer
	// closed closes when the browser has hung up.
	closed chan struct{}

	writing sync.Mutex
	mu      sync.Mutex
	lastID  int
	waiting map[int]chan<- devToolsMessage
}

type devToolsMessage struct {
	ID        int             `json:"id,omitempty"`
	SessionID string          `json:"sessionId,omitempty"`
	Method    string          `json:"method,omitempty"`
	Params    json.RawMessage `json:"params,omitempty"`
	Result    json.RawMessage `json:"result,omitempty"`
	Error     *struct {
		Message string `json:"message"`
	} `json:"error,omitempty"`
}

type parameters map[string]any

func newDevTools(commands io.Writer) *devTools {
	return &devTools{commands: commands, closed: make(chan struct{}), waiting: map[int]chan<- devToolsMessage{}}
}

// read serves answers and events until the browser hangs up. Each message ends in a NUL.
func (d *devTools) read(answers io.Reader, onEvent func(devToolsMessage)) {
	defer close(d.closed)
	for input := bufio.NewReader(answers); ; {
		text, err := input.ReadBytes(0)
		if err != nil {
			return
		}
		var message devToolsMessage
		if json.Unmarshal(text[:len(text)-1], &message) != nil {
			continue
		}
		if message.Method != "" {
			onEvent(message)
			continue
		}
		if caller := d.claim(message.ID); caller != nil {
			caller <- message
		}
	}
}

func (d *devTools) claim(id int) chan<- devToolsMessage {
	d.mu.Lock()
	defer d.mu.Unlock()
	caller := d.waiting[id]
	delete(d.waiting, id)
	return caller
}

// send returns the command's id. The answer goes to caller, unless that is nil.
func (d *devTools) send(session, method string, params parameters, caller chan<- devToolsMessage) (int, error) {
	message := devToolsMessage{SessionID: session, Method: method}
	d.mu.Lock()
	d.lastID++
	if message.ID = d.lastID; caller != nil {
		d.waiting[message.ID] = caller
	}
	d.mu.Unlock()
	var err error
	if params != nil {
		message.Params, err = json.Marshal(params)
	}
	text, encodeErr := json.Marshal(message)
	if err = errors.Join(err, encodeErr); err == nil {
		d.writing.Lock()
		defer d.writing.Unlock()
		_, err = d.commands.Write(append(text, 0))
	}
	return message.ID, err
}

// tell sends a command to a target that may be gone by now, which is no matter.
func (d *devTools) tell(session, method string, params parameters) {
	_, _ = d.send(session, method, params, nil)
}

// ask sends the browser itself a command, and decodes the answer into result, unless that is nil.
func (d *devTools) ask(limit time.Duration, method string, params parameters, result any) error {
	answered := make(chan devToolsMessage, 1)
	id, err := d.send("", method, params, answered)
	defer d.claim(id)
	if err != nil {
		return err
	}
	select {
	case answer := <-answered:
		if answer.Error != nil {
			return fmt.Errorf("%s: %s", method, answer.Error.Message)
		}
		if result == nil {
			return nil
		}
		return json.Unmarshal(answer.Result, result)
	case <-d.closed:
		return fmt.Errorf("%s: the browser has ended", method)
	case <-time.After(limit):
		return fmt.Errorf("%s: no answer within %v", method, limit)
	}
}
