package cluster

import "os"

// Impostor is an empty node that is to be a cluster of one at the addresses of a member. The caller
// starts it, and discards it.
func (c *Cluster) Impostor(member int) (*Node, error) {
	return newNode(c.config, "impostor", c.Addresses[member], c.Advertised[member], c.Network.Launcher(member))
}

// Bystander is the same at an address of its own, which no workload knows.
func (c *Cluster) Bystander() (*Node, error) {
	return newNode(c.config, "bystander", c.Network.Spare(bystanderSpare), c.Network.Spare(bystanderSpare), nil)
}

// Discard kills a node that has been started, and deletes its data.
func (n *Node) Discard() error {
	n.Kill()
	return n.removeData()
}

func (n *Node) removeData() error {
	if err := os.RemoveAll(n.path("copy")); err != nil {
		return err
	}
	return os.RemoveAll(n.path("data"))
}
