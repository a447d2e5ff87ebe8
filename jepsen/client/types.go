package client

import (
	"time"

	"tideline/jepsen/history"
)

const (
	// Patience is how long a node has to greet a client, or to give its status.
	Patience = time.Second

	// SessionPatience is how long it has for any other call. That is more than the 3 s for which a
	// gateway waits for a leader, so it can answer `unavailable` and keep the connection.
	SessionPatience = 4 * time.Second

	// Those 3 s, less the time that an answer may have been on its way.
	silenceBeforeClosing = 2 * time.Second

	// A gateway replaces a link that has brought nothing for this long.
	silenceBeforeRelinking = 500 * time.Millisecond
)

// Codes of the client's own, which no fault explains.
const (
	malformed = "malformed" // a message does not follow the protocol
	closed    = "closed"    // a gateway has closed a connection that it should have kept
)

// Error is the server's refusal, or the client's own.
type Error struct {
	Code    string `msgpack:"code"`
	Message string `msgpack:"message"`
}

func (e *Error) Error() string {
	return e.Code + ": " + e.Message
}

// Transient says whether a fault explains the error.
func (e *Error) Transient() bool {
	return history.IsTransient(e.Code)
}

// Lost says whether the connection has ended.
func (e *Error) Lost() bool {
	return e.Code == history.Disconnected || e.Code == history.Unreachable
}

// Final says whether the connection is of no more use. A node that is stopping says `not_leader`.
func (e *Error) Final() bool {
	return e.Lost() || e.Code == history.NotLeader || e.Code == closed
}

// Options is the last parameter of a request.
type Options map[string]any

// Timestamp is the protocol's T.
type Timestamp struct {
	_msgpack struct{} `msgpack:",as_array"`
	Domain   uint32
	Ticks    int64
}

// Selection is the result of `read` and `acquire`.
type Selection struct {
	Ts    Timestamp `msgpack:"ts"`
	Ready bool      `msgpack:"ready"`
	Hold  uint64    `msgpack:"hold"`
}

// Frontier is one element of the result of `frontiers` and `advance`.
type Frontier struct {
	Name  string     `msgpack:"name"`
	Since Timestamp  `msgpack:"since"`
	Upper *Timestamp `msgpack:"upper"`
}

// Stamped is the result of a statement that returns a timestamp.
type Stamped struct {
	Rows [1]struct {
		_msgpack struct{} `msgpack:",as_array"`
		Ticks    int64
		Domain   string
		Time     string
	} `msgpack:"rows"`
}

// StampedRead is the result of a read or a CREATE HOLD statement.
type StampedRead struct {
	Rows [1]struct {
		_msgpack struct{} `msgpack:",as_array"`
		Ticks    int64
		Domain   string
		Time     string
		Ready    bool
	} `msgpack:"rows"`
}

// Writes is the result of SHOW WRITES.
type Writes struct {
	Rows []struct {
		_msgpack                    struct{} `msgpack:",as_array"`
		Ticks                       int64
		Domain                      string
		Time                        string
		Count                       int64
		Collections                 string
		State                       string
		Holder, OpenedAt, ExpiresAt any
		Token                       any
	} `msgpack:"rows"`
}

// Status is the result of `status`.
type Status struct {
	Cluster     string  `msgpack:"cluster"`
	Role        string  `msgpack:"role"`
	Term        uint64  `msgpack:"term"`
	Waiting     *string `msgpack:"waiting"`
	ClockLeadMs *int64  `msgpack:"clock_lead_ms"`
}

// Leads says whether the node believes that it does.
func (s Status) Leads() bool {
	return s.Role == "leader"
}
