package client

import (
	"fmt"
	"sync"

	"github.com/vmihailenco/msgpack/v5"

	"tideline/jepsen/history"
)

// Cluster is what its clients know of one cluster. They pool how far they have seen its log, so
// every leader is held to what any of them was told.
type Cluster struct {
	ID        string
	Addresses []string

	mutex sync.Mutex
	seen  mark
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

// Dial connects to a node, which has yet to be greeted.
func (c *Cluster) Dial(address string) (*Conn, *Error) {
	return Dial(address, c.note)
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
