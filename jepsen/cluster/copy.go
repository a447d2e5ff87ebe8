package cluster

import "os"

// These are for a node that is not running.

// CopyData keeps a copy of the data directory, as an operator would make it.
func (n *Node) CopyData() error {
	if err := os.RemoveAll(n.path("copy")); err != nil {
		return err
	}
	_, err := run("", "cp", "-a", n.path("data"), n.path("copy"))
	return err
}

// PutCopyBack lays the copy over the directory's own files, or else deletes those first.
func (n *Node) PutCopyBack(inPlace bool) error {
	if !inPlace {
		if err := os.RemoveAll(n.path("data")); err != nil {
			return err
		}
	}
	_, err := run("", "cp", "-aT", n.path("copy"), n.path("data"))
	return err
}

// Adopt declares that the directory was moved whole, which need not be true.
func (n *Node) Adopt() error {
	_, err := run("", n.program, "adopt", "--data", n.path("data"))
	return err
}
