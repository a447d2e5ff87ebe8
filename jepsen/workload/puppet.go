package workload

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"sync"

	"tideline/jepsen/client"
)

// puppet is a client library in a process of its own, which makes the calls that it is told to.
// docs/conformance.md has the orders.
type puppet struct {
	program *program
	reading group

	mutex   sync.Mutex
	lastID  int64
	waiting map[int64]chan<- answer // nil once the process has stopped answering
}

type order map[string]any

type answer struct {
	ID    int64
	Ok    json.RawMessage
	Error *client.Error
}

var errPuppetGone = &client.Error{Code: "puppet", Message: "it has stopped answering"}

func (l *lane) startPuppet(name string) (*puppet, error) {
	program, err := l.startProgram(filepath.Join(l.Puppets, name))
	if err != nil {
		return nil, err
	}
	p := &puppet{program: program, waiting: map[int64]chan<- answer{}}
	p.reading.start(p.read)
	return p, nil
}

func (p *puppet) read() {
	for p.program.lines.Scan() {
		var line answer
		if json.Unmarshal(p.program.lines.Bytes(), &line) != nil {
			break
		}
		p.mutex.Lock()
		if waiter, found := p.waiting[line.ID]; found {
			waiter <- line
			delete(p.waiting, line.ID)
		}
		p.mutex.Unlock()
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, waiter := range p.waiting {
		waiter <- answer{Error: errPuppetGone}
	}
	p.waiting = nil
}

// call gives an order, and waits for its answer. It adds the `id` to the order.
func (p *puppet) call(result any, o order) *client.Error {
	answered := make(chan answer, 1)
	p.mutex.Lock()
	if p.waiting == nil {
		p.mutex.Unlock()
		return errPuppetGone
	}
	p.lastID++
	o["id"], p.waiting[p.lastID] = p.lastID, answered
	p.mutex.Unlock()
	if json.NewEncoder(p.program.input).Encode(o) != nil {
		return errPuppetGone
	}
	line := <-answered
	if line.Error == nil && result != nil {
		if err := json.Unmarshal(line.Ok, result); err != nil {
			return &client.Error{Code: "puppet", Message: fmt.Sprintf("it wrote %s: %v", line.Ok, err)}
		}
	}
	return line.Error
}

func (p *puppet) stop() error {
	p.program.input.Close()
	p.reading.Wait()
	return p.program.Wait()
}
