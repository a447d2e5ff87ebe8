package tideline

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync/atomic"

	"github.com/tinylib/msgp/msgp"
)

const messageSizeMax = 1 << 30

// A conn carries MessagePack-RPC to and from one node.
type conn struct {
	address string
	socket  net.Conn
	stream  net.Conn // the socket, or TLS on it
	reader  *msgp.Reader
	heard   atomic.Bool // set whenever bytes arrive
}

// A message is a notification if it has a method, and otherwise a reply.
type message struct {
	method string
	id     uint64
	err    error
	body   value // the parameters, or the result
}

// dial gives an *Error if TLS refuses the node, or the node refuses TLS.
func dial(ctx context.Context, address string, config *tls.Config) (*conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &conn{address: address, socket: socket, stream: socket}
	if config != nil {
		if config = config.Clone(); config.ServerName == "" {
			config.ServerName, _, _ = net.SplitHostPort(address)
		}
		secure := tls.Client(socket, config)
		if err := secure.HandshakeContext(ctx); err != nil {
			c.close()
			if ctx.Err() != nil {
				return nil, err
			}
			return nil, fail(ErrUnreachable, "TLS with %s failed: %v", address, err)
		}
		c.stream = secure
	}
	c.reader = msgp.NewReaderSize(c, 16<<10)
	return c, nil
}

// close never blocks, as the goodbye of TLS could.
func (c *conn) close() {
	if c != nil {
		c.socket.Close()
	}
}

func (c *conn) Read(into []byte) (int, error) {
	n, err := c.stream.Read(into)
	if n > 0 {
		c.heard.Store(true)
	}
	return n, err
}

type boundedBuffer struct{ buffer bytes.Buffer }

func (b *boundedBuffer) Write(part []byte) (int, error) {
	if b.buffer.Len()+len(part) > messageSizeMax {
		return 0, errors.New("it sent a message of over 1 GiB")
	}
	return b.buffer.Write(part)
}

func (c *conn) receive() (message, error) {
	var raw boundedBuffer
	if _, err := c.reader.CopyNext(&raw); err != nil {
		return message{}, err
	}
	var m message
	switch whole := newValue(raw.buffer.Bytes()); whole.tuple(1)[0].int() {
	case 1:
		parts := whole.tuple(4)
		m = message{id: parts[1].uint(), body: newValue(parts[3].raw)}
		m.err = optional(newValue(parts[2].raw), decodeError)
		return m, whole.err()
	case 2:
		parts := whole.tuple(3)
		m = message{method: parts[1].text(), body: newValue(parts[2].raw)}
		whole.require(m.method != "")
		return m, whole.err()
	}
	return m, fail(ErrProtocol, "%s does not speak Tideline's protocol", c.address)
}

// exchange makes a request while no other is under way, and gives notify what precedes the reply.
func (c *conn) exchange(request []byte, notify func(message)) (message, error) {
	if _, err := c.stream.Write(request); err != nil {
		return message{}, err
	}
	return c.awaitReply(notify)
}

// Other ports, by the first byte of their answer.
var ports = map[byte]string{'E': "a PostgreSQL", 'H': "an HTTP"}

// askStatus is the first exchange. Its id ends the line for which an HTTP server would wait.
func (c *conn) askStatus() (message, error) {
	if _, err := c.stream.Write(appendRequest(nil, '\n', "status", nil, nil)); err != nil {
		return message{}, err
	}
	first, err := c.reader.R.PeekByte()
	if err != nil {
		return message{}, err
	}
	if port := ports[first]; port != "" {
		return message{}, fail(ErrUnreachable,
			"%s seems to be %s port: give the node's --listen address", c.address, port)
	}
	return c.awaitReply(func(message) {})
}

func (c *conn) awaitReply(notify func(message)) (message, error) {
	for {
		m, err := c.receive()
		if err != nil || m.method == "" {
			return m, err
		}
		notify(m)
	}
}
