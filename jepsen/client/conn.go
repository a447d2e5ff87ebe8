// Package client speaks the protocol of docs/protocol.md. It shares no code with libtideline.
package client

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"tideline/jepsen/history"
)

// The first element of a message.
const (
	typeRequest      = 0
	typeReply        = 1
	typeNotification = 2
)

// Request is a method and its parameters.
type Request struct {
	Method string
	Params []any
}

// Pending is a request that has been sent.
type Pending struct {
	done   chan struct{}
	result msgpack.RawMessage
	err    *Error
}

// Conn is a connection to one gateway. Requests may be pipelined, from one goroutine at a time.
type Conn struct {
	Visit *Visit // if a Cluster dialled it

	socket net.Conn
	notify func(method string, params msgpack.RawMessage) error
	ended  chan struct{}

	mutex   sync.Mutex
	lastID  uint64
	pending map[uint64]*Pending // nil once the connection has ended
}

// Dial connects. If `notify` is not nil, it is given each notification before any later reply.
func Dial(address string, notify func(string, msgpack.RawMessage) error) (*Conn, *Error) {
	socket, err := net.DialTimeout("tcp", address, Patience)
	if err != nil {
		return nil, &Error{Code: history.Unreachable, Message: err.Error()}
	}
	conn := &Conn{
		socket: socket, notify: notify, ended: make(chan struct{}), pending: map[uint64]*Pending{},
	}
	go conn.receive()
	return conn, nil
}

// Close fails the unanswered requests. No notification is delivered after it returns.
func (c *Conn) Close() {
	c.socket.Close()
	<-c.ended
}

// Send writes the requests at once, and does not wait for their replies.
func (c *Conn) Send(requests ...Request) []*Pending {
	var out bytes.Buffer
	encoder := msgpack.NewEncoder(&out)
	encoder.UseCompactInts(true)
	sent := make([]*Pending, len(requests))
	c.mutex.Lock()
	for i, request := range requests {
		sent[i] = &Pending{done: make(chan struct{})}
		if c.pending == nil {
			sent[i].finish(nil, &Error{Code: history.Unreachable, Message: "the connection has ended"})
			continue
		}
		c.lastID++
		c.pending[c.lastID] = sent[i]
		params := append([]any{}, request.Params...)
		if err := encoder.Encode([]any{typeRequest, c.lastID, request.Method, params}); err != nil {
			panic(err)
		}
	}
	c.mutex.Unlock()
	c.socket.SetWriteDeadline(time.Now().Add(SessionPatience))
	if _, err := c.socket.Write(out.Bytes()); err != nil {
		c.socket.Close()
	}
	return sent
}

// Await decodes the reply into `result`, unless that is nil. If no reply comes within `patience`,
// it closes the connection.
func (c *Conn) Await(pending *Pending, patience time.Duration, result any) *Error {
	select {
	case <-pending.done:
	default:
		timer := time.AfterFunc(patience, func() { c.socket.Close() })
		<-pending.done
		if !timer.Stop() {
			return &Error{Code: history.Disconnected, Message: fmt.Sprint("no reply within ", patience)}
		}
	}
	if pending.err != nil || result == nil {
		return pending.err
	}
	if err := msgpack.Unmarshal(pending.result, result); err != nil {
		return &Error{Code: malformed, Message: err.Error()}
	}
	return nil
}

// Call sends one request and awaits its reply.
func (c *Conn) Call(result any, method string, params ...any) *Error {
	return c.Await(c.Send(Request{method, params})[0], Patience, result)
}

func (p *Pending) finish(result msgpack.RawMessage, err *Error) {
	p.result, p.err = result, err
	close(p.done)
}

func (c *Conn) receive() {
	decoder := msgpack.NewDecoder(bufio.NewReader(c.socket))
	var failure *Error
	for failure == nil {
		if message, err := decoder.DecodeRaw(); err != nil {
			failure = &Error{Code: history.Disconnected, Message: err.Error()}
		} else if err := c.deliver(message); err != nil {
			failure = &Error{Code: malformed, Message: err.Error()}
		}
	}
	c.socket.Close()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, pending := range c.pending {
		pending.finish(nil, failure)
	}
	c.pending = nil
	close(c.ended)
}

func (c *Conn) deliver(message []byte) error {
	decoder := msgpack.NewDecoder(bytes.NewReader(message))
	size, err := decoder.DecodeArrayLen()
	if err != nil {
		return err
	}
	kind, err := decoder.DecodeInt()
	switch {
	case err != nil:
		return err
	case kind == typeReply && size == 4:
		return c.deliverReply(decoder)
	case kind == typeNotification && size == 3:
		var method string
		var params msgpack.RawMessage
		if err := decoder.DecodeMulti(&method, &params); err != nil || c.notify == nil {
			return err
		}
		return c.notify(method, params)
	}
	return errors.New("a message is neither a reply nor a notification")
}

func (c *Conn) deliverReply(decoder *msgpack.Decoder) error {
	var id uint64
	var refusal *Error
	if err := decoder.DecodeMulti(&id, &refusal); err != nil {
		return err
	}
	result, err := decoder.DecodeRaw()
	if err != nil {
		return err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	pending := c.pending[id]
	if pending == nil {
		return fmt.Errorf("a reply has the id %d, which no unanswered request has", id)
	}
	delete(c.pending, id)
	pending.finish(result, refusal)
	return nil
}
