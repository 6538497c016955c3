package client

import "time"

// ExecRequest describes a command.
type ExecRequest struct {
	Cmd            string            `json:"cmd" minLength:"1" maxLength:"131000" doc:"One shell string, run as root."`
	TimeoutSeconds int               `json:"timeout_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"Default: 300; none for a background command."`
	Cwd            string            `json:"cwd,omitempty" maxLength:"4095" doc:"Default: /workspace."`
	Env            map[string]string `json:"env,omitempty" maxProperties:"256"`
	Stdin          string            `json:"stdin,omitempty"`
	Encoding       string            `json:"encoding,omitempty" enum:"utf-8,base64" doc:"The encoding of stdin and of the output. Only base64 carries bytes that are not UTF-8."`
}

// Exit says how a command ended.
type Exit struct {
	ExitCode   int    `json:"exit_code" doc:"124 after a timeout. After a signal, 128 plus the signal's number."`
	DurationMS int64  `json:"duration_ms"`
	TimedOut   bool   `json:"timed_out"`
	Truncated  bool   `json:"truncated" doc:"Some output was dropped."`
	LoggedOut  bool   `json:"logged_out,omitempty" doc:"A page was sent to the profile's login page while the command ran, so do not trust the command's work, whatever its exit code."`
	Login      string `json:"login,omitempty" enum:"valid,renewed,unchecked,required" doc:"With logged_out, if the caller waited for the command: the status of the sandbox's login now. If it is valid or renewed, the command can be run again."`
}

// ExecResult is a finished command with its output.
type ExecResult struct {
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
	Exit
}

// Command is a running or recently finished command.
type Command struct {
	ID        string    `json:"id"`
	Cmd       string    `json:"cmd" doc:"The first 1024 bytes of the command."`
	Status    string    `json:"status" enum:"running,exited"`
	StartedAt time.Time `json:"started_at"`
	Exit      *Exit     `json:"exit,omitempty"`
}

// StreamStart is the data of an output stream's first event, "start".
type StreamStart struct {
	ID string `json:"id" doc:"The command's id."`
}

// StreamChunk is the data of a "stdout" or "stderr" event.
type StreamChunk struct {
	Chunk  string `json:"chunk"`
	Offset int64  `json:"offset" doc:"Pass it as offset to resume after this chunk."`
}

// TerminalMessage is a text message on a terminal's WebSocket; binary messages
// carry the keys and the screen. Exactly one field is set.
type TerminalMessage struct {
	Resize *TerminalSize `json:"resize,omitempty"` // from the client
	Exit   *Exit         `json:"exit,omitempty"`   // from the server, last
	Error  *ErrorBody    `json:"error,omitempty"`  // from the server, last
}

// TerminalSize is a terminal's size in characters.
type TerminalSize struct {
	Rows uint16 `json:"rows"`
	Cols uint16 `json:"cols"`
}
