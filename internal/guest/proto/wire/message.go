package wire

import (
	"encoding/base64"
	"io/fs"
	"time"
)

// Op names a call.
type Op string

// The calls, with what follows the request from each side.
const (
	OpRefresh   Op = "refresh"   // agent: Refreshed
	OpFreeze    Op = "freeze"    // agent: Done, once the guest is fit to be captured
	OpConfigure Op = "configure" // agent: Done
	OpSettle    Op = "settle"    // agent: Done, once the guest is ready for a template's snapshot
	OpStart     Op = "start"     // server: stdin. agent: Command, then as OpFollow if Follow is set
	OpTerminal  Op = "terminal"  // server: data and TerminalSize messages. agent: as OpStart
	OpFollow    Op = "follow"    // agent: Command, output frames, then Exit or an end frame
	OpCommands  Op = "commands"  // agent: []Command
	OpKill      Op = "kill"      // agent: Done
	OpRead      Op = "read"      // agent: File, data
	OpWrite     Op = "write"     // agent: Done. server: data. agent: File
	OpStat      Op = "stat"      // agent: File
	OpList      Op = "list"      // agent: a File for each entry, an end frame
	OpMkdir     Op = "mkdir"     // agent: File
	OpRemove    Op = "remove"    // agent: Done
	OpExport    Op = "export"    // agent: an Entry for each file, with data if it is regular; an end frame

	OpConnect     Op = "connect"      // agent: Done. Then data both ways, to a port of the guest's loopback
	OpPorts       Op = "ports"        // agent: the ports that are listened on
	OpBrowsers    Op = "browsers"     // agent: the DevTools ports of all browsers, again at each change
	OpDownloads   Op = "downloads"    // agent: []Download
	OpSetLogin    Op = "set_login"    // server: a webstate.State as data. agent: Done
	OpReadLogin   Op = "read_login"   // agent: a webstate.State as data
	OpTakeLogout  Op = "take_logout"  // agent: LoginStatus
	OpAwaitLogout Op = "await_logout" // agent: Done, once OpTakeLogout would report a logout
)

// BrowserPort is where the resident browser accepts DevTools clients, on the guest's loopback.
const BrowserPort = 9222

// Workspace is where commands run and relative paths start.
const Workspace = "/workspace"

// BrowserProfile is the resident browser's user data folder.
const BrowserProfile = "/home/browser/profile"

// Request opens a call.
type Request struct {
	Version int    `json:"version"`
	Token   string `json:"token"`
	Op      Op     `json:"op"`

	Refresh *Refresh `json:"refresh,omitempty"`
	Freeze  *Freeze  `json:"freeze,omitempty"`
	Config  *Config  `json:"config,omitempty"`
	Start   *Start   `json:"start,omitempty"`
	Login   *Login   `json:"login,omitempty"`
	Port    uint16   `json:"port,omitempty"`
	// Watch marks a DevTools client that only watches: it answers no dialog, and starts no download.
	Watch bool `json:"watch,omitempty"`

	ID     string `json:"id,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	Follow bool   `json:"follow,omitempty"`

	Path      Bytes  `json:"path,omitempty"`
	Mode      uint32 `json:"mode,omitempty"` // 0 keeps a file's mode
	Size      int64  `json:"size,omitempty"` // of an upload, when known
	Recursive bool   `json:"recursive,omitempty"`
}

// Done is the reply that carries nothing.
type Done struct{}

// Refresh gives a guest its own identity and the current time, and ends a freeze.
type Refresh struct {
	UnixNano int64             `json:"unix_nano"`
	Seed     []byte            `json:"seed"`
	Token    string            `json:"token"` // replaces the credential
	Env      map[string]string `json:"env,omitempty"`
	// ResetConnections aborts connections whose other end died with a former server.
	ResetConnections bool `json:"reset_connections,omitempty"`
	// MachineID, if set, is 32 hexadecimal digits. A change of it marks a fork.
	MachineID string `json:"machine_id,omitempty"`
	// Volumes are in the order of their drives. A volume that is already mounted stays mounted.
	Volumes []Volume `json:"volumes,omitempty"`
	// Occasion, if set, has the user's hooks run, and is told to them.
	Occasion string `json:"occasion,omitempty"`
	// Browser, unless nil, replaces the browsers' settings.
	Browser *BrowserSettings `json:"browser,omitempty"`
}

// Refreshed is the reply to a refresh.
type Refreshed struct {
	// HookFailure says which hooks failed, if any did.
	HookFailure string `json:"hook_failure,omitempty"`
	// Stale are the connections that the guest's kernel has no way to reset, at most MaxStale.
	Stale []Connection `json:"stale,omitempty"`
}

// MaxStale is more than a gateway carries at once.
const MaxStale = 4096

// Connection is a TCP connection that crosses the link.
type Connection struct {
	GuestPort uint16  `json:"guest_port"`
	PeerIP    [4]byte `json:"peer_ip"`
	PeerPort  uint16  `json:"peer_port"`
}

// Volume is a drive to mount.
type Volume struct {
	Path     string `json:"path"`
	Size     int64  `json:"size"`
	ReadOnly bool   `json:"read_only,omitempty"`
}

// Freeze suspends a guest's processes until the next refresh.
type Freeze struct {
	// Checkpoint first puts cookies and cached writes on disk, for a start without the memory.
	Checkpoint bool `json:"checkpoint,omitempty"`
	// Final ends all commands first. With Checkpoint, it also closes the browser if its profile is on a volume.
	Final bool `json:"final,omitempty"`
	// Volumes leaves the volumes' drives as an unmount would.
	Volumes bool `json:"volumes,omitempty"`
	// Capture makes the freeze fail if the guest is in a state that its kernel cannot save.
	Capture bool `json:"capture,omitempty"`
	// HoldPages pauses the requests of the browsers' open tabs. In a copy, the pause lasts until Login.ReleasePages.
	HoldPages bool `json:"hold_pages,omitempty"`
	// StopRequests, with HoldPages, cancels the requests in flight, whose connections will not outlast the capture.
	StopRequests bool `json:"stop_requests,omitempty"`
	// Forget drops the commands that have finished.
	Forget bool `json:"forget,omitempty"`
}

// Config is what a template adds to a booted guest.
type Config struct {
	Env map[string]string `json:"env,omitempty"`
	// Browser is the resident browser's command line, without its profile and port.
	Browser []string `json:"browser,omitempty"`
}

// Start describes a command.
type Start struct {
	Cmd     string            `json:"cmd"`
	Cwd     string            `json:"cwd,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Timeout time.Duration     `json:"timeout,omitempty"`
	// KeepFirst, if set, drops what each stream writes beyond that many bytes.
	KeepFirst int64        `json:"keep_first,omitempty"`
	Terminal  TerminalSize `json:"terminal,omitzero"`
}

// TerminalSize is in characters.
type TerminalSize struct {
	Rows uint16 `json:"rows"`
	Cols uint16 `json:"cols"`
}

// Command is a command's state.
type Command struct {
	ID        string    `json:"id"`
	Cmd       string    `json:"cmd"`
	StartedAt time.Time `json:"started_at"`
	Exit      *Exit     `json:"exit,omitempty"`
	// Idle is the time since the command ended. It does not depend on the guest's wall clock.
	Idle time.Duration `json:"idle,omitempty"`
}

// Exit says how a command ended.
type Exit struct {
	Code      int           `json:"code"`
	Duration  time.Duration `json:"duration"`
	TimedOut  bool          `json:"timed_out,omitempty"`
	Truncated bool          `json:"truncated,omitempty"`
	// LoggedOut is set if a page was sent to the login page while the command ran.
	LoggedOut bool `json:"logged_out,omitempty"`
}

// Skip says that output before Offset is no longer kept.
type Skip struct {
	Offset int64 `json:"offset"`
}

// File describes a file.
type File struct {
	Name   Bytes       `json:"name"`
	Size   int64       `json:"size"`
	Mode   fs.FileMode `json:"mode"`
	MTime  int64       `json:"mtime"`
	Target Bytes       `json:"target,omitempty"`
}

// Entry is one file of an exported root. Its Name is its path from the root.
type Entry struct {
	File
	UID          uint32 `json:"uid,omitempty"`
	GID          uint32 `json:"gid,omitempty"`
	HardLink     bool   `json:"hard_link,omitempty"` // to Target; has no data
	Capabilities []byte `json:"capabilities,omitempty"`
}

// Bytes is a string that JSON carries unchanged even when it is not UTF-8.
type Bytes string

// MarshalText implements encoding.TextMarshaler.
func (b Bytes) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, []byte(b)), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *Bytes) UnmarshalText(text []byte) error {
	decoded, err := base64.StdEncoding.AppendDecode(nil, text)
	*b = Bytes(decoded)
	return err
}

// Cause classifies a Failure.
type Cause string

// The causes of failure.
const (
	CauseInvalid    Cause = "invalid"
	CauseNoFile     Cause = "no_file"
	CauseNoCommand  Cause = "no_command"
	CauseNoListener Cause = "no_listener"
	CauseConflict   Cause = "conflict"
	CauseDiskFull   Cause = "disk_full"
	CauseBusy       Cause = "busy"
	CauseRefused    Cause = "refused"
	CauseOther      Cause = "other"
)

// Failure is the agent's answer to a call that it could not carry out.
type Failure struct {
	Cause   Cause  `json:"cause"`
	Message string `json:"message"`
}

func (f *Failure) Error() string { return f.Message }
