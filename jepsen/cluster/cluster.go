// Package cluster runs real `tideline serve` processes, with the means to harm them.
package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"tideline/jepsen/client"
)

// Config describes a cluster.
type Config struct {
	Size     int
	Folder   string // absolute
	Tideline string // the program
	Network  Network

	Faketime string // libfaketime, or "" for true clocks
	DiskShim string // disk_faults.so, or "" for sound disks
	Sabotage string // the safety mechanism to remove, or ""

	// Fail is told of each node that ends without cause.
	Fail func(error)
}

// Cluster is a set of nodes.
type Cluster struct {
	Nodes      []*Node
	Network    Network
	Addresses  []string // where the nodes listen
	Advertised []string
}

// Start returns once the cluster has a leader.
func Start(config Config) (*Cluster, error) {
	c := &Cluster{Network: config.Network}
	for i := 0; i < config.Size; i++ {
		listen, advertise := config.Network.Addresses(i)
		c.Addresses = append(c.Addresses, listen)
		c.Advertised = append(c.Advertised, advertise)
	}
	for i := 0; i < config.Size; i++ {
		if err := c.startNode(config, i); err != nil {
			c.Stop()
			return nil, err
		}
	}
	if _, found := c.Leader(30 * time.Second); !found {
		c.Stop()
		return nil, fmt.Errorf("the cluster did not form; see the logs in %s", config.Folder)
	}
	return c, nil
}

func (c *Cluster) startNode(config Config, i int) error {
	name := fmt.Sprint("n", i)
	node := &Node{
		Name: name, Address: c.Addresses[i], Advertised: c.Advertised[i],
		folder: filepath.Join(config.Folder, name), fail: config.Fail,
	}
	node.command = append(config.Network.Launcher(i), "env")
	node.command = append(node.command, environment(config, node)...)
	node.command = append(node.command, config.Tideline, "serve", "--data", node.path("data"),
		"--listen", c.Addresses[i], "--advertise", c.Advertised[i],
		"--peers", strings.Join(c.Advertised, ","),
		"--snapshot-entries", "256") // so that a node which was away often needs a snapshot
	err := os.Mkdir(node.folder, 0o755)
	if err == nil {
		err = node.SetClock(0)
	}
	if err == nil {
		err = node.Start()
	}
	if err == nil {
		c.Nodes = append(c.Nodes, node)
	}
	return err
}

func environment(config Config, node *Node) []string {
	return []string{
		"LD_PRELOAD=" + strings.TrimSpace(config.DiskShim+" "+config.Faketime),
		"TIDELINE_SABOTAGE=" + config.Sabotage,
		"TIDELINE_DISK_FAULT=" + node.path("disk"),
		"FAKETIME_TIMESTAMP_FILE=" + node.path("clock"),
		"FAKETIME_NO_CACHE=1",
		"FAKETIME_DONT_FAKE_MONOTONIC=1",
	}
}

// Stop ends every node.
func (c *Cluster) Stop() {
	for _, node := range c.Nodes {
		node.Stop()
	}
}

// RemoveData deletes the data directories, and keeps the logs.
func (c *Cluster) RemoveData() error {
	for _, node := range c.Nodes {
		if err := os.RemoveAll(node.path("data")); err != nil {
			return err
		}
	}
	return nil
}

// Leader finds a node that serves.
func (c *Cluster) Leader(patience time.Duration) (index int, found bool) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		for i, node := range c.Nodes {
			if node.Call(nil, "ping") == nil {
				return i, true
			}
		}
		time.Sleep(20 * time.Millisecond)
	}
	return 0, false
}

// Call makes one request on a connection of its own.
func (n *Node) Call(result any, method string, params ...any) *client.Error {
	conn, err := client.Dial(n.Address, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Call(result, method, params...)
}
