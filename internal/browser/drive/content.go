package drive

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"

	cdpruntime "github.com/chromedp/cdproto/runtime"

	"cubby/internal/browser"
	"cubby/internal/browser/cdpcall"
	"cubby/internal/browser/markdown"
	"cubby/internal/browser/outline"
)

var (
	//go:embed content/walk.js
	walkScript string
	//go:embed content/layout.js
	layoutScript string
	//go:embed content/generated.js
	generatedScript string
	//go:embed content/controls.js
	controlsScript string
	//go:embed content/math.js
	mathScript string
	//go:embed content/writer.js
	writerScript string
	//go:embed content/tables.js
	tablesScript string

	// walkCall is an expression that runs walk.js with its modules, and with the arguments in "given".
	walkCall = fmt.Sprintf(
		"(%s)({layout: %s, generated: %s, controls: %s, math: %s, writer: %s, tables: %s}, ...given)",
		walkScript, layoutScript, generatedScript, controlsScript, mathScript, writerScript, tablesScript)
	// contentScript returns the pieces of a document's Markdown.
	contentScript = "(...given) => { const { pieces, truncated } = " + walkCall + "; return { pieces, truncated } }"
	// notesScript returns the notes on a document's nodes, each as [node, words] or [node, words, other node].
	// The browser sends a text node with its text, so notes on long texts are left out.
	notesScript = fmt.Sprintf(
		"(...given) => %s.notes.filter((note) => !note.some((each) => each.data?.length > %d)).slice(0, %d)",
		walkCall, maxNotedCharacters, maxNotes)
)

const (
	maxNotes           = 20_000
	maxNotedCharacters = 2000
)

// serialized is a value in the DevTools protocol's deep serialization, which alone gives many nodes' ids in one call.
type serialized struct {
	Value json.RawMessage
	// WeakLocalObjectReference is equal in all occurrences of a node. Only the first occurrence has a Value.
	WeakLocalObjectReference int
}

// noteList is the result of notesScript.
type noteList struct {
	Result struct {
		DeepSerializedValue struct {
			Value []struct{ Value []serialized }
		}
	}
}

// beginNotes asks what the layout shows about the nodes, such as that a text is raised or struck out.
// If last refers to a node, the notes may end there. The caller has entered the frame's World.
func (f *frame) beginNotes(part, last object) cdpcall.Pending[noteList] {
	arguments, err := encodeArguments(part.orNull(), last.orNull(), maxTextBytes, markdown.MaxPieces)
	if err != nil {
		return func(context.Context) (noteList, error) { return noteList{}, err }
	}
	callForNotes := cdpcall.Returning[noteList](cdpruntime.CallFunctionOn)
	return cdpcall.Begin(f, callForNotes, cdpruntime.CallFunctionOnParams{
		FunctionDeclaration: notesScript,
		ExecutionContextID:  f.world,
		Arguments:           arguments,
		SerializationOptions: &cdpruntime.SerializationOptions{
			Serialization: cdpruntime.SerializationOptionsSerializationDeep,
			MaxDepth:      new(int64(3)),
		},
	})
}

// addNotes waits for the result of beginNotes, and adds it to a tree.
func addNotes(ctx context.Context, tree *outline.Tree, pending cdpcall.Pending[noteList]) error {
	answer, err := pending(ctx)
	if browser.IsTooLarge(err) {
		tree.Truncated = true
		return nil
	}
	if err != nil {
		return fmt.Errorf("read the layout: %w", err)
	}

	ids := map[int]int{}
	idOf := func(node serialized) int {
		var described struct{ BackendNodeID int }
		if json.Unmarshal(node.Value, &described) != nil {
			return ids[node.WeakLocalObjectReference]
		}
		ids[node.WeakLocalObjectReference] = described.BackendNodeID
		return described.BackendNodeID
	}
	notes := answer.Result.DeepSerializedValue.Value
	tree.Truncated = tree.Truncated || len(notes) >= maxNotes
	for _, note := range notes {
		var words string
		if len(note.Value) < 2 || json.Unmarshal(note.Value[1].Value, &words) != nil {
			continue
		}
		node, other := idOf(note.Value[0]), 0
		if len(note.Value) > 2 {
			other = idOf(note.Value[2])
		}
		tree.Note(node, words, other)
	}
	return nil
}
