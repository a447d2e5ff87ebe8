package tideline

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// How long Close waits for the cluster to hear of it.
const goodbyePatience = 2 * time.Second

// A Client is one session. Its goroutines share its settings, transaction, claims and holds.
type Client struct {
	config *Config // behind a pointer, so that printing a Client shows no password
	given  []string
	stop   context.CancelFunc
	tasks  sync.WaitGroup
	wake   chan struct{} // tells the sender that the queue has a call
	once   sync.Once

	mu      sync.Mutex
	closed  bool
	queue   list.List        // of the *call that are yet to be sent
	pending map[uint64]*call // by request id
	lastID  uint64           // never reused, since a watch keeps its id across connections
	link    *link            // nil unless the session is open on a node
	session session
	nodes   nodes
	watches map[uint64]*watch
	lines   map[lineKey]*line
	naming  uint64 // counts the statements that may have given a name to another timeline

	inTransaction bool // as far as the statements sent tell
}

// Open returns once a leader has answered. The context bounds only that wait.
func Open(ctx context.Context, config Config) (*Client, error) {
	given, err := config.resolve()
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(context.Background())
	c := &Client{
		config:  &config,
		given:   given,
		stop:    stop,
		wake:    make(chan struct{}, 1),
		pending: map[uint64]*call{},
		session: session{cluster: config.Cluster, state: state{}, holds: map[uint64]*hold{}},
		nodes:   nodes{failures: map[string]int{}, trouble: "no address has answered"},
		watches: map[uint64]*watch{},
		lines:   map[lineKey]*line{},
	}
	spawn(&c.tasks, func() { c.stayConnected(life) })
	spawn(&c.tasks, func() { c.keepLease(life) })
	if err := c.Ping(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close ends the session and its holds, and fails the calls under way with [ErrClosed]. It waits
// up to 2 s for the cluster to hear that, and of the writes that are yet to be finished. No
// goroutine of the client outlives it. The result is always nil.
func (c *Client) Close() error {
	c.once.Do(func() {
		bye := &call{method: "bye", unrepeatable: true, lasting: true}
		c.mu.Lock()
		c.closed = true
		c.turnAway(errClosed())
		worthWaiting := c.link != nil || c.queue.Len() > 0
		c.submit(bye)
		c.mu.Unlock()
		if worthWaiting {
			select {
			case <-bye.done:
			case <-time.After(goodbyePatience):
			}
		}
		c.stop()
		c.tasks.Wait()
	})
	return nil
}

func errClosed() error { return fail(ErrClosed, "the client is closed") }

// Cluster gives the id of the cluster that the client keeps to.
func (c *Client) Cluster() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session.cluster
}

// Ping returns once a leader has confirmed that it leads.
func (c *Client) Ping(ctx context.Context) error {
	_, err := c.do(ctx, &call{method: "ping"})
	return err
}

func spawn(group *sync.WaitGroup, task func()) {
	group.Add(1)
	go func() {
		defer group.Done()
		task()
	}()
}

// signal wakes whoever waits on a channel with room for one.
func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// sleep reports whether the context outlasted the pause.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
