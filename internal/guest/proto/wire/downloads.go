package wire

// DownloadsDir is where the resident browser's downloads land.
// Its parent is root's, so the browser cannot swap it for a link.
const DownloadsDir = "/downloads"

// DownloadState is how far a download has come.
type DownloadState string

// The states.
const (
	Downloading    DownloadState = "in_progress"
	Downloaded     DownloadState = "completed"
	DownloadFailed DownloadState = "failed"
)

// Download is one of the resident browser's.
type Download struct {
	ID    string        `json:"id"`
	Name  string        `json:"name"`
	URL   string        `json:"url"`
	State DownloadState `json:"state"`
	Bytes int64         `json:"bytes"`
	// Path is set once it is whole.
	Path string `json:"path,omitempty"`
}
