package client

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/vmihailenco/msgpack/v5"

	"tideline/jepsen/history"
)

// Gateway is where a client can connect: a node, or a proxy.
type Gateway struct {
	Name        string
	Address, PG string
	Member      bool

	// RanSince says whether its process has been left running since that time.
	RanSince func(int64) bool
}

// Cluster is what its clients know of one cluster. They pool how far they have seen its log, so
// every leader is held to what any of them was told.
type Cluster struct {
	ID       string
	Gateways []Gateway
	Spread   *Spread // of the clients of this share

	*knowledge
	turn atomic.Uint32
}

type knowledge struct {
	mutex sync.Mutex
	seen  mark
	reign Reign
}

// NewCluster knows nothing yet.
func NewCluster(id string, gateways ...Gateway) *Cluster {
	return (&Cluster{ID: id, Gateways: gateways, knowledge: &knowledge{}}).Share()
}

// Share is for a group of clients that are dealt out to the gateways, and counted, by themselves.
func (c *Cluster) Share() *Cluster {
	return &Cluster{ID: c.ID, Gateways: c.Gateways, Spread: newSpread(c.Gateways), knowledge: c.knowledge}
}

// Deal gives each gateway's index in turn.
func (c *Cluster) Deal() int {
	return int(c.turn.Add(1)) % len(c.Gateways)
}

// mark is a place in the log.
type mark struct {
	_msgpack     struct{} `msgpack:",as_array"`
	Index, Epoch uint64
}

func (c *Cluster) see(seen mark) mark {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if seen.Index > c.seen.Index {
		c.seen = seen
	}
	return c.seen
}

// Dial connects to a gateway, which has yet to be greeted.
func (c *Cluster) Dial(gateway int) (*Conn, *Error) {
	return c.dial(gateway, c.note)
}

func (c *Cluster) dial(gateway int, notify func(string, msgpack.RawMessage) error) (*Conn, *Error) {
	visit := c.Visit(gateway)
	conn, err := Dial(c.Gateways[gateway].Address, notify)
	if err == nil {
		conn.Visit = visit
	}
	return conn, err
}

func (c *Cluster) note(method string, params msgpack.RawMessage) error {
	if method != "seen" {
		return fmt.Errorf("nothing asked for the notification %q", method)
	}
	var seen mark
	err := msgpack.Unmarshal(params, &seen)
	c.see(seen)
	return err
}

// Greet sends `hello` with these options and what is known, and returns the session's number.
func (c *Cluster) Greet(conn *Conn, options Options) (uint64, *Error) {
	var welcome struct {
		Session uint64 `msgpack:"session"`
		Cluster string `msgpack:"cluster"`
		Seen    mark   `msgpack:"seen"`
	}
	options["version"], options["application"] = 1, "jepsen"
	options["cluster"], options["seen"] = c.ID, c.see(mark{})
	if err := conn.Call(&welcome, "hello", options); err != nil {
		return 0, err
	}
	if welcome.Cluster != c.ID {
		return 0, &Error{
			Code: malformed, Message: fmt.Sprintf("cluster %s welcomed a client of %s", welcome.Cluster, c.ID),
		}
	}
	c.see(welcome.Seen)
	return welcome.Session, nil
}

// Elsewhere says whether an answer to `hello` sends the client on to another node.
func (e *Error) Elsewhere() bool {
	return e.Transient() || e.Code == history.WrongCluster
}
