package cluster

// Links says which messages are lost: those from node i to node j if Links[i][j].
type Links [][]bool

// Network joins the nodes, and can part them. Clients always reach every node.
type Network interface {
	// Addresses gives where a node listens, and where its peers reach it.
	Addresses(node int) (listen, advertise string)

	// Spare is one more address, at which a node without a launcher can listen.
	Spare() string

	// Launcher is the command, if any, under which a node must run.
	Launcher(node int) []string

	// Cut starts a partition.
	Cut(links Links) error

	// Heal ends it, and says whether it stopped any traffic.
	Heal() (bool, error)
}
