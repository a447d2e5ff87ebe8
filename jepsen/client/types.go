package client

import (
	"time"

	"tideline/jepsen/history"
)

// Patience is how long a node has to answer before the client tries another.
const Patience = time.Second

// The code of a message that does not follow the protocol.
const malformed = "malformed"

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
	} `msgpack:"rows"`
}

// Status is the result of `status`.
type Status struct {
	Cluster     string  `msgpack:"cluster"`
	Waiting     *string `msgpack:"waiting"`
	ClockLeadMs *int64  `msgpack:"clock_lead_ms"`
}
