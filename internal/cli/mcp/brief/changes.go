package brief

import (
	"slices"
	"strings"
	"time"

	"github.com/sergi/go-diff/diffmatchpatch"
)

// diffLimit bounds the search for the fewest changes. After it, the list is longer but still right.
const diffLimit = 100 * time.Millisecond

// outOfSight is the kind of the first line that a cut snapshot lacks at its end.
const outOfSight = diffmatchpatch.DiffInsert + 1

// signs has the start of each kind of line in a list of changes.
var signs = map[diffmatchpatch.Operation]string{
	diffmatchpatch.DiffEqual: "  ", diffmatchpatch.DiffInsert: "+ ", diffmatchpatch.DiffDelete: "x ", outOfSight: "? ",
}

// edit is one line of either snapshot, or of both.
type edit struct {
	diffmatchpatch.Operation
	text string
}

// Changes lists the lines that only after has, marked "+", and those that only before has, marked "x".
// A few unchanged lines tell where they are, and "…" stands for the others. It returns "" if nothing has changed.
//
// If isCut is set, after is only the start of its page. The lines that it lacks at its end may then be gone, or only
// lie beyond the cut. The first of them is marked "?", and stands for them all.
func Changes(before, after string, isCut bool) string {
	edits := diffLines(before, after)
	if isCut {
		edits = doubtFinalDeletions(edits)
	}
	isShown := make([]bool, len(edits))
	// ancestors has the positions of the lines that the current line is indented under.
	var ancestors []int
	for i, each := range edits {
		for len(ancestors) > 0 && indentOf(edits[ancestors[len(ancestors)-1]].text) >= indentOf(each.text) {
			ancestors = ancestors[:len(ancestors)-1]
		}
		if each.Operation != diffmatchpatch.DiffEqual {
			isShown[i], isShown[max(i-1, 0)] = true, true
			if len(ancestors) > 0 {
				// A row's first cell is what tells it from the other rows.
				parent := ancestors[len(ancestors)-1]
				isShown[parent], isShown[parent+1] = true, true
			}
		}
		ancestors = append(ancestors, i)
	}

	var out strings.Builder
	for i, each := range edits {
		if !isShown[i] {
			continue
		}
		if out.Len() > 0 && !isShown[i-1] {
			out.WriteString("…\n")
		}
		out.WriteString(signs[each.Operation] + each.text)
	}
	return out.String()
}

func diffLines(before, after string) (edits []edit) {
	differ := diffmatchpatch.New()
	differ.DiffTimeout = diffLimit
	old, current, lines := differ.DiffLinesToRunes(before, after)
	for _, run := range differ.DiffCharsToLines(differ.DiffMainRunes(old, current, false), lines) {
		for text := range strings.Lines(run.Text) {
			edits = append(edits, edit{run.Type, text})
		}
	}
	return edits
}

// doubtFinalDeletions replaces the deleted lines that follow the last unchanged line with one that is outOfSight.
func doubtFinalDeletions(edits []edit) []edit {
	end := len(edits)
	for end > 0 && edits[end-1].Operation != diffmatchpatch.DiffEqual {
		end--
	}
	isDeletion := func(each edit) bool { return each.Operation == diffmatchpatch.DiffDelete }
	if first := slices.IndexFunc(edits[end:], isDeletion); first >= 0 {
		edits[end+first].Operation = outOfSight
	}
	return slices.Concat(edits[:end], slices.DeleteFunc(edits[end:], isDeletion))
}
