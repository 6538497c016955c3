package httpapi

import (
	"encoding/base64"
	"unicode/utf8"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/host/supervisor"
	"cubby/internal/machine/agentclient"
)

// encoding is how bytes travel in JSON.
type encoding string

const base64Encoding encoding = "base64"

func (e encoding) encode(data []byte) string {
	if e == base64Encoding {
		return base64.StdEncoding.EncodeToString(data)
	}
	return string(data)
}

func (e encoding) decode(text string) ([]byte, error) {
	if e != base64Encoding {
		return []byte(text), nil
	}
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, core.Errorf(core.CodeInvalid, "stdin is not base64, as encoding says: %v", err)
	}
	return data, nil
}

// textJoiner holds back the start of a character until its end arrives, so that no chunk splits one.
type textJoiner struct{ held []byte }

func (j *textJoiner) whole(data []byte) []byte {
	data = append(j.held, data...)
	end := len(data)
	for start := end - 1; start >= 0 && start > end-utf8.UTFMax; start-- {
		if utf8.RuneStart(data[start]) {
			if !utf8.FullRune(data[start:]) {
				end = start
			}
			break
		}
	}
	j.held = append([]byte(nil), data[end:]...)
	return data[:end]
}

// sendOutput relays a command's output, and closes it.
func (h commandHandlers) sendOutput(
	session *supervisor.Session, events *eventStream, output *agentclient.Output, as encoding, follow bool,
) error {
	defer output.Close()
	if err := events.send("start", client.StreamStart{ID: output.Command.ID}); err != nil {
		return err
	}
	names := map[bool]string{false: "stdout", true: "stderr"}
	joiners := map[bool]*textJoiner{false: {}, true: {}}
	var offset int64
	relay := func(chunk agentclient.Chunk) error {
		joiner, data := joiners[chunk.Stderr], chunk.Data
		offset = chunk.End
		if as != base64Encoding {
			data = joiner.whole(data)
		}
		if len(data) == 0 {
			return nil
		}
		return events.send(names[chunk.Stderr], client.StreamChunk{
			Chunk: as.encode(data), Offset: offset - int64(len(joiner.held)),
		})
	}
	exit, err := output.Each(relay)
	if err != nil {
		return err
	}
	if exit == nil && follow {
		return core.Errorf(core.CodeGuestFailed, "the sandbox ended the output without saying how the command ended")
	}
	if exit == nil {
		return events.send("done", none{})
	}
	h.recorder.CommandEnded(session.ID, output.Command.ID, *exit)
	for stderr, joiner := range joiners {
		if len(joiner.held) > 0 {
			if err := events.send(names[stderr], client.StreamChunk{Chunk: string(joiner.held), Offset: offset}); err != nil {
				return err
			}
		}
	}
	return events.send("exit", settledExit(session, *exit))
}
