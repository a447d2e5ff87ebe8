package cluster

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	firstProxyPort = 9880
	firstNodePort  = 9890
	firstSparePort = 9900

	unknownNode = -1
)

// Proxies is a Network on loopback, with a proxy in front of each node. A cut link holds its
// messages back, as TCP would, so those of a connection that outlives the partition arrive late.
type Proxies struct {
	host      string
	listeners []net.Listener

	mutex   sync.Mutex
	healed  *sync.Cond
	nodes   map[uint64]int // by Raft id
	links   Links          // nil without a partition
	traffic Traffic
	held    Stopped
}

// NewProxies listens on a loopback address made from the process id, which no other run has.
func NewProxies(size int) (*Proxies, error) {
	pid := os.Getpid()
	p := &Proxies{
		host:  fmt.Sprintf("127.%d.%d.%d", 1+pid>>16, pid>>8&0xFF, pid&0xFF),
		nodes: map[uint64]int{},
	}
	p.healed = sync.NewCond(&p.mutex)
	for node := 0; node < size; node++ {
		_, advertise := p.Addresses(node)
		listener, err := net.Listen("tcp", advertise)
		if err != nil {
			p.Close()
			return nil, err
		}
		p.listeners = append(p.listeners, listener)
		go p.accept(listener, node)
	}
	return p, nil
}

// Close stops listening.
func (p *Proxies) Close() {
	for _, listener := range p.listeners {
		listener.Close()
	}
}

// Addresses implements Network.
func (p *Proxies) Addresses(node int) (listen, advertise string) {
	return fmt.Sprintf("%s:%d", p.host, firstNodePort+node),
		fmt.Sprintf("%s:%d", p.host, firstProxyPort+node)
}

// Spare implements Network.
func (p *Proxies) Spare(index int) string {
	return fmt.Sprintf("%s:%d", p.host, firstSparePort+index)
}

// Launcher implements Network.
func (p *Proxies) Launcher(int) []string {
	return nil
}

// Cut implements Network.
func (p *Proxies) Cut(links Links, traffic Traffic) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.links, p.traffic, p.held = links, traffic, Stopped{}
	return nil
}

// Heal implements Network.
func (p *Proxies) Heal() (Stopped, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.links = nil
	p.healed.Broadcast()
	return p.held, nil
}

func (p *Proxies) accept(listener net.Listener, node int) {
	for {
		caller, err := listener.Accept()
		if err != nil {
			return
		}
		go p.serve(caller, node)
	}
}

func (p *Proxies) serve(caller net.Conn, node int) {
	defer caller.Close()
	listen, _ := p.Addresses(node)
	callee, err := net.Dial("tcp", listen)
	if err != nil {
		return
	}
	defer callee.Close()

	in := bufio.NewReader(caller)
	switch start, _ := in.Peek(len(peerPreamble)); {
	case string(start) == peerPreamble:
		p.servePeer(caller, in, callee, node)
	case strings.HasPrefix(string(start), linkPreface):
		gateway := p.gatewayOf(in)
		go forward(caller, callee, func() { p.awaitLink(node, gateway, true) })
		forward(callee, in, func() { p.awaitLink(gateway, node, true) })
	default:
		go forward(caller, callee, func() {})
		forward(callee, in, func() {})
	}
}

// forward calls `await` before it passes anything on, the end of the connection too.
func forward(to net.Conn, from io.Reader, await func()) {
	io.Copy(writerFunc(func(bytes []byte) (int, error) {
		await()
		return to.Write(bytes)
	}), from)
	await()
	to.Close()
}

func (p *Proxies) servePeer(caller net.Conn, in *bufio.Reader, callee net.Conn, node int) {
	var sender atomic.Int32
	sender.Store(unknownNode)
	go forward(caller, callee, func() { p.awaitLink(node, int(sender.Load()), false) })
	_, err := io.CopyN(callee, in, int64(len(peerPreamble)))
	for err == nil {
		var frame []byte
		if frame, err = readFrame(in); err == nil {
			if from := p.identify(frame, node); from != unknownNode {
				sender.Store(int32(from))
			}
			p.awaitLink(int(sender.Load()), node, false)
			_, err = callee.Write(frame)
		}
	}
}

// gatewayOf peeks at a link's hello for the member that has dialled. A proxy names none.
func (p *Proxies) gatewayOf(in *bufio.Reader) int {
	const memberField = 5 // after the frame's kind, number and length, and two versions
	for size := in.Buffered(); ; size++ {
		start, err := in.Peek(size)
		if err != nil {
			return unknownNode
		}
		if hello := readUints(start[len(linkPreface):], memberField+1); hello != nil {
			return p.nodeOf(hello[memberField])
		}
	}
}

// readUints returns nil if there are fewer.
func readUints(bytes []byte, count int) (values []uint64) {
	for len(values) < count {
		value, size := binary.Uvarint(bytes)
		if size <= 0 {
			return nil
		}
		values, bytes = append(values, value), bytes[size:]
	}
	return values
}

type writerFunc func([]byte) (int, error)

func (write writerFunc) Write(bytes []byte) (int, error) {
	return write(bytes)
}

const frameHeaderSize = 4

func readFrame(in *bufio.Reader) ([]byte, error) {
	header, err := in.Peek(frameHeaderSize)
	if err != nil {
		return nil, err
	}
	frame := make([]byte, frameHeaderSize+int(binary.LittleEndian.Uint32(header)))
	_, err = io.ReadFull(in, frame)
	return frame, err
}

// identify returns the sender of a frame for `node`, whose own id it learns from the frame.
func (p *Proxies) identify(frame []byte, node int) int {
	const senderField = 8 // as in walk_head() of raft/core/message.c, after the version
	head := readUints(frame[frameHeaderSize:], senderField+2)
	if head == nil {
		return unknownNode
	}
	sender, receiver := head[senderField], head[senderField+1]
	p.mutex.Lock()
	p.nodes[receiver] = node
	p.mutex.Unlock()
	return p.nodeOf(sender)
}

func (p *Proxies) nodeOf(id uint64) int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if node, known := p.nodes[id]; known && id != 0 {
		return node
	}
	return unknownNode
}

func (p *Proxies) awaitLink(from, to int, ofGateway bool) {
	if from == unknownNode || to == unknownNode {
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for p.links != nil && p.links[from][to] && (!ofGateway || p.traffic == AllTraffic) {
		p.held = Stopped{Peers: p.held.Peers || !ofGateway, Links: p.held.Links || ofGateway}
		p.healed.Wait()
	}
}
