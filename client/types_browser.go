package client

// Tab is one page of a sandbox's resident browser.
type Tab struct {
	ID      string `json:"id"`
	URL     string `json:"url"`
	Title   string `json:"title"`
	Current bool   `json:"current" doc:"Calls that name no tab use this tab."`
}

// Page is the state of a tab after a call.
type Page struct {
	Tab        string   `json:"tab"`
	URL        string   `json:"url"`
	Title      string   `json:"title"`
	Status     int      `json:"status,omitempty" doc:"The HTTP status, if the call loaded a document."`
	Dialogs    []string `json:"dialogs,omitempty" doc:"The text of each dialog that appeared during the call."`
	Downloads  []string `json:"downloads,omitempty" doc:"The ids of the downloads that the call started."`
	LoggedOut  bool     `json:"logged_out,omitempty" doc:"The tab is on the login page of the sandbox's profile, so do not trust the work done since the last call."`
	Writes     []Write  `json:"writes,omitempty" doc:"The first 20 writes that the sandbox made or was refused during the call, if it has write rules."`
	FieldValue string   `json:"field_value,omitempty" doc:"After type: what the field shows, if the page has reformatted the text."`
}

// InTab holds the options that every action on a page takes.
type InTab struct {
	Tab            string `json:"tab,omitempty" maxLength:"64" doc:"The tab's id. Default: the current tab."`
	TimeoutSeconds int    `json:"timeout_seconds,omitempty" minimum:"0" maximum:"3600" doc:"Time that is spent waiting for a person's approval does not count. Default: 60."`
}

// Element selects an element on a page. Set exactly one of its fields.
type Element struct {
	Ref      string `json:"ref,omitempty" maxLength:"64" doc:"The element's ref in an accessibility snapshot."`
	Selector string `json:"selector,omitempty" maxLength:"4096" doc:"A CSS selector. The call waits for a match."`
}

// NavigateRequest loads a page.
type NavigateRequest struct {
	URL    string `json:"url" minLength:"1" maxLength:"65536" doc:"An http or https URL. Without a scheme, https is assumed."`
	NewTab bool   `json:"new_tab,omitempty"`
	InTab
}

// ClickRequest clicks an element with the mouse.
type ClickRequest struct {
	Element
	AcceptDialogs bool `json:"accept_dialogs,omitempty" doc:"Answer a confirmation dialog with OK. Default: Cancel."`
	InTab
}

// TypeRequest replaces a field's text, or chooses the option of a select that has this label or value.
type TypeRequest struct {
	Element
	Text   string `json:"text" maxLength:"262144"`
	Submit bool   `json:"submit,omitempty" doc:"Press Enter after typing."`
	InTab
}

// PressRequest presses a key in whatever has the focus.
type PressRequest struct {
	Key string `json:"key" minLength:"1" maxLength:"64" doc:"Such as Enter, PageDown, a or Control+a."`
	InTab
}

// ChooseFilesRequest gives files of the sandbox, of any size, to a file input.
type ChooseFilesRequest struct {
	Element
	Paths []string `json:"paths" minItems:"1" maxItems:"100" doc:"Paths in the sandbox, either absolute or relative to /workspace."`
	InTab
}

// ScreenshotOptions are the query of a screenshot. The zero value asks for a PNG of what the current tab shows.
type ScreenshotOptions struct {
	Tab      string `query:"tab" maxLength:"64"`
	FullPage bool   `query:"full_page"`
	Selector string `query:"selector" maxLength:"4096" doc:"Capture only the first element that matches this CSS selector."`
	Format   string `query:"format" enum:"png,jpeg" doc:"Default: png."`
}

// PDFOptions are the query of a PDF.
type PDFOptions struct {
	Tab       string `query:"tab" maxLength:"64"`
	Paper     string `query:"paper" enum:"a4,letter" doc:"Default: a4."`
	Landscape bool   `query:"landscape"`
}

// ReadOptions are the query of a page's Markdown, or of its accessibility snapshot.
type ReadOptions struct {
	Tab      string `query:"tab" maxLength:"64"`
	Selector string `query:"selector" maxLength:"4096" doc:"Read only the first element that matches this CSS selector."`
	MaxBytes int    `query:"max_bytes" minimum:"0" maximum:"1048576" doc:"Return only the start of the text, up to this size. That is quicker on a long page. Default: 1 MiB."`
}

// PageText is a page as Markdown, or as an accessibility snapshot. The page controls this text: do not trust it.
type PageText struct {
	Page
	Text      string `json:"text"`
	Truncated bool   `json:"truncated"`
}

// Download is a file that the resident browser has downloaded, or is downloading.
type Download struct {
	ID    string `json:"id" doc:"The browser's GUID for the download."`
	Name  string `json:"name" doc:"The name that the site suggested, made safe for use as a file name."`
	URL   string `json:"url"`
	State string `json:"state" enum:"in_progress,completed,failed"`
	Bytes int64  `json:"bytes"`
	Path  string `json:"path,omitempty" doc:"The file's path in the sandbox, once the download is complete."`
}

// Port is a TCP port of a sandbox.
type Port struct {
	Port      int    `json:"port"`
	Listening bool   `json:"listening"`
	ProxyURL  string `json:"proxy_url" doc:"A URL that reaches the port by HTTP or WebSocket. It carries a token that is valid only for this port."`
}
