package fake

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"strings"

	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine"
)

// A volume's file starts with the length of a JSON object, and then that object, which has the volume's files.
// A new ext4 file system starts with zeros, and so reads as a volume with no files.
const lengthSize = 4

func absolute(name wire.Bytes) string {
	if path.IsAbs(string(name)) {
		return path.Clean(string(name))
	}
	return path.Join(wire.Workspace, string(name))
}

// locate returns the volume that has a path, and the path's name there. For the guest's own disk, volume is nil.
func (m *Machine) locate(name string) (volume *machine.Volume, inside string) {
	for i := range m.volumes {
		if rest, found := strings.CutPrefix(name+"/", m.volumes[i].MountPath+"/"); found {
			return &m.volumes[i], path.Clean("/" + rest)
		}
	}
	return nil, name
}

// filesAround returns all the files of the drive that has a path, and the path's name among them.
func (m *Machine) filesAround(name wire.Bytes) (files map[string][]byte, inside string, err error) {
	volume, inside := m.locate(absolute(name))
	m.mu.Lock()
	defer m.mu.Unlock()
	if volume == nil {
		return maps.Clone(m.guest.Files), inside, nil
	}
	files, err = readVolume(volume.Path)
	return files, inside, err
}

// editFiles changes the files of the drive that has a path.
func (m *Machine) editFiles(name wire.Bytes, edit func(files map[string][]byte, inside string)) error {
	volume, inside := m.locate(absolute(name))
	m.mu.Lock()
	defer m.mu.Unlock()
	if volume == nil {
		edit(m.guest.Files, inside)
		return nil
	}
	if volume.ReadOnly {
		return failf(wire.CauseInvalid, "%s: read-only file system", name)
	}
	files, err := readVolume(volume.Path)
	if err != nil {
		return err
	}
	edit(files, inside)
	return writeVolume(volume.Path, files)
}

func readVolume(volumePath string) (map[string][]byte, error) {
	file, err := os.Open(volumePath)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var length uint32
	if err := binary.Read(file, binary.BigEndian, &length); err != nil {
		return nil, fmt.Errorf("read a volume: %w", err)
	}
	files := map[string][]byte{}
	if length == 0 {
		return files, nil
	}
	text := make([]byte, length)
	if _, err := file.ReadAt(text, lengthSize); err != nil {
		return nil, fmt.Errorf("read a volume: %w", err)
	}
	return files, json.Unmarshal(text, &files)
}

func writeVolume(volumePath string, files map[string][]byte) error {
	text, err := json.Marshal(files)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(volumePath, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...))
	return errors.Join(err, file.Close())
}

func (m *Machine) content(name wire.Bytes) ([]byte, error) {
	files, inside, err := m.filesAround(name)
	if err != nil {
		return nil, err
	}
	content, exists := files[inside]
	if !exists {
		return nil, failf(wire.CauseNoFile, "%s: no such file or directory", name)
	}
	return content, nil
}

func describeFile(name string, content []byte) wire.File {
	return wire.File{Name: wire.Bytes(path.Base(name)), Size: int64(len(content)), Mode: 0o644}
}

func (m *Machine) statFile(c *call) error {
	content, err := m.content(c.Path)
	if err != nil {
		return err
	}
	return c.reply(describeFile(string(c.Path), content))
}

func (m *Machine) readFile(c *call) error {
	content, err := m.content(c.Path)
	if err != nil {
		return err
	}
	if err := c.reply(describeFile(string(c.Path), content)); err != nil {
		return err
	}
	return c.replyWithData(content)
}

func (m *Machine) writeFile(c *call) error {
	if err := c.reply(wire.Done{}); err != nil {
		return err
	}
	var content bytes.Buffer
	if _, err := c.ReceiveData(&content); err != nil {
		return err
	}
	err := m.editFiles(c.Path, func(files map[string][]byte, inside string) { files[inside] = content.Bytes() })
	if err != nil {
		return err
	}
	return c.reply(describeFile(string(c.Path), content.Bytes()))
}

// listFiles lists the files directly in a folder. A fake guest has no entries for folders.
func (m *Machine) listFiles(c *call) error {
	files, folder, err := m.filesAround(c.Path)
	if err != nil {
		return err
	}
	for name, content := range files {
		if path.Dir(name) != folder {
			continue
		}
		if err := c.reply(describeFile(name, content)); err != nil {
			return err
		}
	}
	return c.WriteFrame(wire.KindEnd, nil)
}

func (m *Machine) removeFile(c *call) error {
	if _, err := m.content(c.Path); err != nil {
		return err
	}
	err := m.editFiles(c.Path, func(files map[string][]byte, inside string) { delete(files, inside) })
	if err != nil {
		return err
	}
	return c.reply(wire.Done{})
}
