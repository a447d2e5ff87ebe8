package cluster

// Links says which messages are lost: those from node i to node j if Links[i][j].
type Links [][]bool

// Traffic is what a partition stops.
type Traffic int

// Nodes talk to each other as Raft's peers, and as gateways over their links to the leader.
const (
	AllTraffic Traffic = iota
	PeerTraffic
)

// The first bytes of each kind of connection.
const (
	peerPreamble = "\xC1TL\x01"
	linkPreface  = "\xC0G\n"
)

// Network joins the nodes, and can part them. Clients and proxies always reach every node.
type Network interface {
	// Addresses gives where a node listens, and where its peers reach it.
	Addresses(node int) (listen, advertise string)

	// Spare gives more addresses, at which a process without a launcher can listen.
	Spare(index int) string

	// Launcher is the command, if any, under which a node must run.
	Launcher(node int) []string

	// Cut starts a partition.
	Cut(links Links, traffic Traffic) error

	// Heal ends it, and says what it stopped.
	Heal() (Stopped, error)
}

// Stopped says whether a partition met any traffic of each kind.
type Stopped struct{ Peers, Links bool }
