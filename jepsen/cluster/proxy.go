package cluster

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
)

const (
	firstProxyPort = 9880
	firstNodePort  = 9890
	sparePort      = 9899

	peerPreamble = "\xC1TL\x01"
	unknownNode  = -1
)

// Proxies is a Network on loopback, with a proxy in front of each node. A cut link holds its
// messages back, as TCP would, so those of a connection that outlives the partition arrive late.
type Proxies struct {
	host      string
	listeners []net.Listener

	mutex  sync.Mutex
	healed *sync.Cond
	nodes  map[uint64]int // by Raft id
	links  Links          // nil without a partition
	held   bool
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
func (p *Proxies) Spare() string {
	return fmt.Sprintf("%s:%d", p.host, sparePort)
}

// Launcher implements Network.
func (p *Proxies) Launcher(int) []string {
	return nil
}

// Cut implements Network.
func (p *Proxies) Cut(links Links) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.links, p.held = links, false
	return nil
}

// Heal implements Network.
func (p *Proxies) Heal() (bool, error) {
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

	var sender atomic.Int32
	sender.Store(unknownNode)
	go func() {
		defer caller.Close()
		io.Copy(writerFunc(func(bytes []byte) (int, error) {
			p.awaitLink(node, int(sender.Load()))
			return caller.Write(bytes)
		}), callee)
	}()

	in := bufio.NewReader(caller)
	if start, _ := in.Peek(len(peerPreamble)); string(start) != peerPreamble {
		io.Copy(callee, in)
		return
	}
	_, err = io.CopyN(callee, in, int64(len(peerPreamble)))
	for err == nil {
		var frame []byte
		if frame, err = readFrame(in); err == nil {
			if from := p.identify(frame, node); from != unknownNode {
				sender.Store(int32(from))
			}
			p.awaitLink(int(sender.Load()), node)
			_, err = callee.Write(frame)
		}
	}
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
	var version, kind, cluster, sender, receiver uint64
	rest := frame[frameHeaderSize:]
	for _, field := range []*uint64{&version, &kind, &cluster, &sender, &receiver} {
		value, size := binary.Uvarint(rest)
		if size <= 0 {
			return unknownNode
		}
		*field, rest = value, rest[size:]
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.nodes[receiver] = node
	if from, known := p.nodes[sender]; known {
		return from
	}
	return unknownNode
}

func (p *Proxies) awaitLink(from, to int) {
	if from == unknownNode || to == unknownNode {
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for p.links != nil && p.links[from][to] {
		p.held = true
		p.healed.Wait()
	}
}
