package oci

import (
	"archive/tar"
	"path"
	"strings"
)

// inode is a file of any type. Hard links share an inode.
type inode struct {
	kind         byte // a tar type flag
	isLinked     bool // has had a second name
	mode         uint16
	uid, gid     uint32
	major, minor uint32
	modified     int64
	offset, size int64  // where its contents are in the scratch file
	target       string // of a symbolic link
	capabilities string
}

// impliedDirectory stands for a folder that has contents but no entry of its own.
var impliedDirectory = &inode{kind: tar.TypeDir, mode: 0o755}

// node is one name in the tree.
type node struct {
	*inode
	parent    *node
	children  map[string]*node
	pathBytes int
	// touchedIn is the last layer that wrote this node, or something below it.
	touchedIn int
	// clearedIn is the last layer that hid the earlier layers' entries below this node.
	clearedIn int
}

func (n *node) isDir() bool { return n.kind == tar.TypeDir }

// tree is the file system that the layers so far add up to.
type tree struct {
	root                *node
	layer               int // from 1
	nodes, names, steps *budget
}

func newTree() *tree {
	root := &node{inode: impliedDirectory}
	root.parent = root // ".." stops here, as in a chroot
	const message = "the image has too many entries (over %d files, or paths that are too long or too deep); " +
		"remove what it does not need"
	return &tree{
		root:  root,
		nodes: newBudget(maxEntries, message, maxEntries),
		names: newBudget(maxNameMemory, message, maxEntries),
		steps: newBudget(maxSteps, message, maxEntries),
	}
}

// follow resolves name, through symbolic links, without ever leaving the root. With create, it makes
// each element a folder. Without create, it returns nil if an element is missing.
func (t *tree) follow(name string, create bool) (*node, error) {
	current, rest, hops := t.root, name, 0
	for rest != "" {
		if err := t.steps.spend(1); err != nil {
			return nil, err
		}
		var element string
		element, rest, _ = strings.Cut(rest, "/")
		switch child := current.children[element]; {
		case element == "" || element == ".":
		case element == "..":
			current = current.parent
		case child != nil && child.kind == tar.TypeSymlink:
			hops++
			if hops > maxSymlinkHops {
				return nil, invalid("the image has a loop of symbolic links at %.200q; rebuild it without", name)
			}
			if path.IsAbs(child.target) {
				current = t.root
			}
			rest = child.target + "/" + rest
		case child != nil && (child.isDir() || !create):
			current = child
		case !create:
			return nil, nil
		default:
			var err error
			current, err = t.attach(current, element, impliedDirectory)
			if err != nil {
				return nil, err
			}
		}
	}
	return current, nil
}

// put writes file at name. A folder that is put over a folder keeps the contents. Anything else is replaced.
func (t *tree) put(name string, file *inode) error {
	dir, base := path.Split(name)
	parent, err := t.follow(dir, true)
	if err != nil {
		return err
	}
	if err := t.names.spend(int64(len(file.target))); err != nil {
		return err
	}
	if existing := parent.children[base]; existing != nil && existing.isDir() && file.kind == tar.TypeDir {
		existing.inode = file
		t.touch(existing)
		return nil
	}
	_, err = t.attach(parent, base, file)
	return err
}

func (t *tree) attach(parent *node, name string, file *inode) (*node, error) {
	child := &node{inode: file, parent: parent, pathBytes: parent.pathBytes + 1 + len(name)}
	if len(name) > maxNameBytes || child.pathBytes > maxPathBytes {
		return nil, invalid("the image has a path that is too long for Linux, at %.200q; shorten it", name)
	}
	if err := t.nodes.spend(1); err != nil {
		return nil, err
	}
	if err := t.names.spend(int64(child.pathBytes)); err != nil {
		return nil, err
	}
	if parent.children == nil {
		parent.children = map[string]*node{}
	}
	parent.children[strings.Clone(name)] = child // a slice would keep the whole header alive
	t.touch(child)
	return child, nil
}

// touch marks a node and its parents as written by the current layer.
func (t *tree) touch(n *node) {
	for ; n.touchedIn != t.layer; n = n.parent {
		n.touchedIn = t.layer
	}
}

// link makes name a hard link to the file that is now at target, even if a later entry replaces target.
func (t *tree) link(name, target string) error {
	dir, base := path.Split(target)
	parent, err := t.follow(dir, false)
	if err != nil {
		return err
	}
	if parent == nil || parent.children[base] == nil || parent.children[base].isDir() {
		return invalid("the image is damaged: %.200q is a hard link to %.200q, which is missing or a folder; "+
			"rebuild it", name, target)
	}
	original := parent.children[base]
	original.isLinked = true
	return t.put(name, original.inode)
}

// hide removes the earlier layers' entries at name. As the OCI specification requires,
// a whiteout does not affect its own layer's entries, wherever they come in the tar.
func (t *tree) hide(parent *node, name string) {
	switch child := parent.children[name]; {
	case child == nil:
	case child.touchedIn == t.layer:
		t.hideChildren(child)
	default:
		delete(parent.children, name)
	}
}

func (t *tree) hideChildren(dir *node) {
	if dir.clearedIn == t.layer {
		return
	}
	dir.clearedIn = t.layer
	for name := range dir.children {
		t.hide(dir, name)
	}
}
