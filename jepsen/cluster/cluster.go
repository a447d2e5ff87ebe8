// Package cluster runs real `tideline serve` processes, with the means to harm them.
package cluster

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"tideline/jepsen/client"
)

// Grace is how long the holds of a session without a lease outlast its connection.
const Grace = 3 * time.Second

// Who has each of the network's spare addresses.
const (
	bystanderSpare = iota
	proxySpare
)

// Config describes a cluster.
type Config struct {
	Size     int
	Lessees  int    // the first so many nodes have --leader-lease
	Folder   string // absolute
	Tideline string // the program
	Network  Network

	ClockShim string // clock_offset.so, or "" for true clocks
	DiskShim  string // disk_faults.so, or "" for sound disks
	Sabotage  string // the safety mechanism to remove, or ""

	// Fail is told of each node that ends without cause.
	Fail func(error)
}

// Cluster is a set of nodes.
type Cluster struct {
	ID         string
	Nodes      []*Node
	Proxy      *Node // `tideline proxy`, beside the clients
	Network    Network
	Addresses  []string // where the nodes listen
	Advertised []string

	config Config
}

// Start returns once the cluster has a leader.
func Start(config Config) (*Cluster, error) {
	c := &Cluster{Network: config.Network, config: config}
	for i := 0; i < config.Size; i++ {
		listen, advertise := config.Network.Addresses(i)
		c.Addresses = append(c.Addresses, listen)
		c.Advertised = append(c.Advertised, advertise)
	}
	for i := 0; i < config.Size; i++ {
		if err := c.startNode(i); err != nil {
			c.Stop()
			return nil, err
		}
	}
	var status client.Status
	for status.Cluster == "" {
		leader, found := c.Leader(30 * time.Second)
		if !found {
			c.Stop()
			return nil, fmt.Errorf("the cluster did not form; see the logs in %s", config.Folder)
		}
		if c.Nodes[leader].Call(&status, "status") == nil && status.Cluster == "" {
			c.Stop()
			return nil, fmt.Errorf("the leader's status names no cluster")
		}
	}
	c.ID = status.Cluster
	if err := c.startProxy(); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) startProxy() error {
	listen := c.Network.Spare(proxySpare)
	proxy := &Node{
		Name: "proxy", Address: listen, PG: pgAddress(listen),
		folder: filepath.Join(c.config.Folder, "proxy"), fail: c.config.Fail,
	}
	proxy.command = []string{"env", "TIDELINE_SABOTAGE=" + c.config.Sabotage, c.config.Tideline, "proxy",
		"--connect", strings.Join(c.Advertised, ","), "--cluster", c.ID, "--listen", listen, "--pg", proxy.PG}
	if err := os.MkdirAll(proxy.folder, 0o755); err != nil {
		return err
	}
	if err := proxy.Start(); err != nil {
		return err
	}
	c.Proxy = proxy
	return nil
}

func (c *Cluster) startNode(i int) error {
	node, err := newNode(c.config, fmt.Sprint("n", i), c.Addresses[i], c.Advertised[i], c.Network.Launcher(i))
	if err != nil {
		return err
	}
	node.command = append(node.command, "--peers", strings.Join(c.Advertised, ","))
	if i < c.config.Lessees {
		node.command = append(node.command, "--leader-lease")
	}
	if err := node.Start(); err != nil {
		return err
	}
	c.Nodes = append(c.Nodes, node)
	return nil
}

func newNode(config Config, name, listen, advertise string, launcher []string) (*Node, error) {
	node := &Node{
		Name: name, Address: listen, PG: pgAddress(listen), Advertised: advertise,
		folder: filepath.Join(config.Folder, name), program: config.Tideline, fail: config.Fail,
	}
	node.command = append(launcher, "env",
		"LD_PRELOAD="+strings.TrimSpace(config.DiskShim+" "+config.ClockShim),
		"TIDELINE_SABOTAGE="+config.Sabotage,
		"TIDELINE_DISK_FAULT="+node.path("disk"),
		"TIDELINE_CLOCK_OFFSET="+node.path("clock"),
		config.Tideline, "serve", "--data", node.path("data"), "--listen", listen, "--advertise", advertise,
		"--pg", node.PG, "--hold-grace-ms", fmt.Sprint(Grace.Milliseconds()),
		"--snapshot-entries", "256") // so that a node which was away often needs a snapshot
	if launcher != nil {
		node.command = append(node.command, "--insecure") // a namespace's address is not loopback
	}
	if err := os.MkdirAll(node.folder, 0o755); err != nil {
		return nil, err
	}
	return node, node.SetClock(0)
}

// pgAddress is 100 ports above the RPC port.
func pgAddress(listen string) string {
	address := netip.MustParseAddrPort(listen)
	return netip.AddrPortFrom(address.Addr(), address.Port()+100).String()
}

// Gateways lists where clients can connect.
func (c *Cluster) Gateways() []client.Gateway {
	var gateways []client.Gateway
	for _, node := range c.Nodes {
		gateways = append(gateways, node.Gateway())
	}
	return append(gateways, c.Proxy.Gateway())
}

// Gateway is the node as its clients know it.
func (n *Node) Gateway() client.Gateway {
	return client.Gateway{Name: n.Name, Address: n.Address, PG: n.PG, Member: n.Advertised != "", RanSince: n.RanSince}
}

// Stop ends every process.
func (c *Cluster) Stop() {
	if c.Proxy != nil {
		c.Proxy.Stop()
	}
	for _, node := range c.Nodes {
		node.Stop()
	}
}

// RemoveData deletes the data directories, and keeps the logs.
func (c *Cluster) RemoveData() error {
	for _, node := range c.Nodes {
		if err := node.removeData(); err != nil {
			return err
		}
	}
	return nil
}

// Leader finds a node that leads.
func (c *Cluster) Leader(patience time.Duration) (index int, found bool) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		for i, node := range c.Nodes {
			if node.Leads() {
				return i, true
			}
		}
		time.Sleep(20 * time.Millisecond)
	}
	return 0, false
}

// Leads says whether the node is the leader, and serves.
func (n *Node) Leads() bool {
	var status client.Status
	return n.Call(&status, "status") == nil && status.Leads() && n.Call(nil, "ping") == nil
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
