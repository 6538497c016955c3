package fakeapi

import (
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"

	"cubby/client"
)

// Path returns where a guest's path is on this machine.
func (s *Server) Path(guestPath string) string {
	if !path.IsAbs(guestPath) {
		guestPath = "/workspace/" + guestPath
	}
	return filepath.Join(s.Root, path.Clean(guestPath))
}

// Put writes a file in the guest.
func (s *Server) Put(guestPath, content string) {
	s.Must(os.MkdirAll(filepath.Dir(s.Path(guestPath)), 0o755))
	s.Must(os.WriteFile(s.Path(guestPath), []byte(content), 0o644))
}

func (s *Server) serveFiles(mux *http.ServeMux) {
	handle := func(method, route string, answer func(guestPath string, body io.Reader) (any, error)) {
		mux.HandleFunc(method+" "+Sandbox+route, func(w http.ResponseWriter, r *http.Request) {
			result, err := answer(r.URL.Query().Get("path"), r.Body)
			if err != nil {
				Refuse(http.StatusNotFound, client.CodeFileNotFound, err.Error())(w, r)
			} else if raw, ok := result.([]byte); ok {
				_, _ = w.Write(raw) // as in Reply
			} else {
				Reply(result)(w, r)
			}
		})
	}
	handle("GET", "/fs", func(p string, _ io.Reader) (any, error) { return os.ReadFile(s.Path(p)) })
	handle("POST", "/fs/dir", func(p string, _ io.Reader) (any, error) { return nil, os.MkdirAll(s.Path(p), 0o755) })
	handle("GET", "/fs/stat", func(p string, _ io.Reader) (any, error) { return describe(s.Path(p)) })
	handle("PUT", "/fs", func(p string, body io.Reader) (any, error) {
		content, err := io.ReadAll(body)
		s.Put(p, string(content))
		return client.WrittenFile{Path: p, Bytes: int64(len(content))}, err
	})
	handle("GET", "/fs/dir", func(p string, _ io.Reader) (any, error) {
		entries, err := os.ReadDir(s.Path(p))
		listing := client.Directory{Path: p}
		for _, entry := range entries {
			info, err := describe(filepath.Join(s.Path(p), entry.Name()))
			s.Must(err)
			listing.Entries = append(listing.Entries, info)
		}
		return listing, err
	})
}

func describe(file string) (client.FileInfo, error) {
	stat, err := os.Lstat(file)
	if err != nil {
		return client.FileInfo{}, err
	}
	// Every file has one time, as if all had happened within a second.
	info := client.FileInfo{
		Name: stat.Name(), IsDir: stat.IsDir(), Size: stat.Size(), Mode: strings.ToLower(stat.Mode().String()), MTime: 1,
	}
	if stat.Mode()&fs.ModeSymlink != 0 {
		info.Target, err = os.Readlink(file)
	}
	return info, err
}
