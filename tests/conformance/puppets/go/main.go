// The Go client's puppet: it makes the calls that it is told to, as docs/conformance.md describes.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"tideline"
)

type object = map[string]any

type puppet struct {
	client  atomic.Pointer[tideline.Client]
	cancels sync.Map // by order: its context.CancelFunc
	scopes  sync.Map // by order of acquire: its *scope

	mu  sync.Mutex
	out *json.Encoder
}

func main() {
	p := &puppet{out: json.NewEncoder(os.Stdout)}
	for in := json.NewDecoder(os.Stdin); ; {
		o := order{Wait: true}
		if err := in.Decode(&o); err == io.EOF {
			break
		} else if err != nil {
			log.Fatal(err)
		}
		ctx, cancel := context.WithCancel(context.Background())
		p.cancels.Store(o.ID, cancel)
		go func() {
			defer cancel()
			defer p.cancels.Delete(o.ID)
			p.obey(ctx, o)
		}()
	}
	if client := p.client.Load(); client != nil {
		client.Close()
	}
}

func (p *puppet) obey(ctx context.Context, o order) {
	if o.Call == "acquire" {
		p.acquire(ctx, o)
		return
	}
	if o.TimeoutMS != 0 && o.Call != "watch" {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.TimeoutMS.duration())
		defer cancel()
	}
	result, err := p.call(ctx, o)
	p.answer(o, result, err)
}

func (p *puppet) write(line object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.out.Encode(line); err != nil {
		log.Fatal(err)
	}
}

func (p *puppet) answer(o order, result any, err error) {
	if err == nil {
		p.write(object{"id": o.ID, "ok": result})
		return
	}
	var e *tideline.Error
	if !errors.As(err, &e) {
		log.Fatalf("order %d failed without a code: %v", o.ID, err)
	}
	shown := object{"code": e.Code, "message": e.Message}
	if e.Collection != "" {
		shown["collection"] = e.Collection
	}
	if !e.Earliest.IsZero() {
		shown["earliest"] = pairOf(e.Earliest)
	}
	if !e.Upper.IsZero() {
		shown["upper"] = pairOf(e.Upper)
	}
	if e.Position != 0 {
		shown["position"] = e.Position
	}
	p.write(object{"id": o.ID, "error": shown})
}

// A scope is the callback of an acquire, which waits to be told to return.
type scope struct {
	hold    *tideline.Hold[tideline.Any]
	leave   func()
	expire  context.CancelCauseFunc
	outcome chan error
}

func (p *puppet) acquire(ctx context.Context, o order) {
	ctx, expire := context.WithCancelCause(ctx)
	defer expire(nil)
	all, left := p.client.Load().Untyped(), make(chan struct{})
	s := &scope{leave: func() { close(left) }, expire: expire, outcome: make(chan error, 1)}
	err := all.Collections(o.Collections...).Acquire(ctx, o.readOptions(all),
		func(_ context.Context, hold *tideline.Hold[tideline.Any]) error {
			s.hold = hold
			p.scopes.Store(o.ID, s)
			p.answer(o, selectionOf(hold.Selection), nil)
			<-left
			return nil
		})
	if s.hold == nil {
		p.answer(o, nil, err)
	}
	s.outcome <- err
}

func (p *puppet) release(ctx context.Context, o order) error {
	found, ok := p.scopes.LoadAndDelete(o.Hold)
	if !ok {
		log.Fatalf("order %d releases no hold", o.ID)
	}
	s := found.(*scope)
	defer context.AfterFunc(ctx, func() { s.expire(ctx.Err()) })()
	s.leave()
	return <-s.outcome
}

func (p *puppet) trusted(o order) time.Duration {
	if found, ok := p.scopes.Load(o.Hold); ok {
		return found.(*scope).hold.Trusted()
	}
	return 0
}
