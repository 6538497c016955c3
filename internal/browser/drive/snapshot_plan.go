package drive

import "math"

// documentSize is a document's size, in elements. It leaves out shadow trees, so it is only an estimate.
type documentSize struct {
	// Part is the part that a call reads, or the whole document.
	Part, Document int
	// Process also counts the frames in the document that have its origin.
	Process int
}

// documentSizeScript returns a documentSize. It uses the prototypes' methods, since a form's fields hide the form's.
const documentSizeScript = `(part) => {
  const inDocument = (each) => Document.prototype.getElementsByTagName.call(each, "*").length;
  const withFrames = (view) => {
    try {
      return Array.from(view, withFrames).reduce((sum, count) => sum + count, inDocument(view.document));
    } catch {
      return 0;
    }
  };
  const whole = inDocument(document);
  const inPart = part ? Element.prototype.getElementsByTagName.call(part, "*").length + 1 : whole;
  return { part: inPart, document: whole, process: withFrames(window) };
}`

// fetchUnit is how much of an accessibility tree one command fetches.
type fetchUnit int

const (
	wholeTree fetchUnit = iota
	// allChildren is the children of one node. They may be the thousands of rows of a table.
	allChildren
	singleNode
)

// plan is how a snapshot gets its facts from the browser. All plans give the same text, at different costs.
type plan struct {
	unit fetchUnit
	// clickChecks is the most nodes that are checked for clicks one by one. For more, the whole process is checked.
	clickChecks int
}

// These are rough, and come from timing the plans against each other.
const (
	// bytesPerElement is what an element adds to a snapshot.
	bytesPerElement = 30
	// smallDocument is the number of elements whose whole tree costs as much as the round trips of any other plan.
	smallDocument = 300
	// hugeDocument is a number of elements whose whole tree is too large for one message.
	hugeDocument = 20_000
	// The costs are those of one node, in elements of a command that covers the whole document.
	allChildrenCost, singleNodeCost, clickCheckCost = 10, 20, 60
)

// cheapestPlan returns the plan whose cost follows what a snapshot returns, and not the size of its document.
func cheapestPlan(size documentSize, maxBytes int) plan {
	chosen := plan{unit: allChildren, clickChecks: max(size.Process-smallDocument, 0) / clickCheckCost}
	if size.Process > hugeDocument {
		chosen.clickChecks = math.MaxInt
	}
	shown := min(size.Part, maxBytes/bytesPerElement)
	switch {
	case size.Document <= min(smallDocument+allChildrenCost*shown, hugeDocument):
		chosen.unit = wholeTree
	case size.Part > singleNodeCost*shown:
		chosen.unit = singleNode
	}
	return chosen
}
