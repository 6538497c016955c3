package wire

// DownloadsDir is where the resident browser's downloads land.
// Its parent folder belongs to root, so the browser cannot swap it for a link.
const DownloadsDir = "/downloads"

// DownloadState is how far a download has come.
type DownloadState string

// The states.
const (
	Downloading    DownloadState = "in_progress"
	Downloaded     DownloadState = "completed"
	DownloadFailed DownloadState = "failed"
)

// Download is a file that the resident browser has downloaded, or has tried to.
type Download struct {
	ID    string        `json:"id"`
	Name  string        `json:"name"`
	URL   string        `json:"url"`
	State DownloadState `json:"state"`
	Bytes int64         `json:"bytes"`
	// Path is set once the download is complete.
	Path string `json:"path,omitempty"`
}
