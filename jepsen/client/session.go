package client

import (
	"sync"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"tideline/jepsen/history"
)

// Session stays with the gateway that it was dealt, whoever leads. If it loses the connection it goes
// to the next, and with a lease resumes its state there. It never repeats a request. One goroutine
// may use it at a time.
type Session struct {
	cluster *Cluster
	gateway int
	conn    *Conn

	lease   time.Duration
	id      uint64
	attempt uint64
	abandon bool  // the next resume gives up the holds
	renewed int64 // when the latest request that the leader answered was sent

	mutex sync.Mutex
	state map[uint64][]byte
}

// NewSession connects at the first call. A lease of 0 is none.
func NewSession(cluster *Cluster, lease time.Duration) *Session {
	return &Session{cluster: cluster, gateway: cluster.Deal(), lease: lease, state: map[uint64][]byte{}}
}

// Call makes one request. It fails with `hold_lost`, unsent, if resuming found the holds gone.
func (s *Session) Call(result any, method string, params ...any) *Error {
	conn, err := s.Connect()
	if err != nil {
		return err
	}
	sent := history.Now()
	err = conn.Await(conn.Send(Request{method, params})[0], SessionPatience, result)
	if err == nil {
		s.renewed = sent
		conn.Visit.Count(sent)
		return nil
	}
	if err.Lost() && method != "bye" {
		err = conn.Visit.Explain(err)
	}
	if err.Final() {
		s.Disconnect()
	}
	return err
}

// Relinks runs `call` on a session that is connected, and says whether its gateway may have gone to a
// leader anew meanwhile, and so have repeated the request.
func (s *Session) Relinks(call func()) bool {
	conn := s.conn
	term := func() (term uint64, known bool) {
		var status Status
		err := conn.Await(conn.Send(Request{Method: "status"})[0], SessionPatience, &status)
		return status.Term, err == nil
	}
	before, connected := term()
	quietSince := time.Now().Add(-conn.Visit.Silence())
	call()
	quiet := time.Since(quietSince)
	after, known := term()
	return connected && (!known || after != before || quiet >= silenceBeforeRelinking)
}

// Connected says whether the next call needs no new connection.
func (s *Session) Connected() bool {
	return s.conn != nil
}

// Release ends a hold from `acquire`.
func (s *Session) Release(hold uint64) *Error {
	if _, err := s.Connect(); err != nil {
		return err
	}
	s.mutex.Lock()
	delete(s.state, hold)
	s.mutex.Unlock()
	return s.Call(nil, "release", hold)
}

// ID is the number of a leased session. It changes when the session has lapsed.
func (s *Session) ID() uint64 {
	return s.id
}

// TrustedUntil is the time, as of history.Now, up to which the session's holds are promised.
func (s *Session) TrustedUntil() int64 {
	return s.renewed + int64(s.lease)
}

// Close ends the session, or else leaves it to lapse.
func (s *Session) Close() {
	if s.lease == 0 && s.conn != nil {
		s.Call(nil, "bye")
	}
	for s.id != 0 && history.Now() < s.TrustedUntil() && s.Call(nil, "bye") != nil {
		time.Sleep(retryPause)
	}
	s.Disconnect()
}

// Disconnect makes the next call go to the next gateway.
func (s *Session) Disconnect() {
	if s.conn != nil {
		s.conn.Close()
		s.conn = nil
		s.gateway = (s.gateway + 1) % len(s.cluster.Gateways)
	}
}

const retryPause = 30 * time.Millisecond

// Connect returns the connection, asking each gateway once if there is none.
func (s *Session) Connect() (*Conn, *Error) {
	for tried := 0; s.conn == nil; tried++ {
		if tried == len(s.cluster.Gateways) {
			time.Sleep(retryPause)
			return nil, &Error{Code: history.Unreachable, Message: "no gateway serves"}
		}
		err := s.greet()
		if err != nil && !err.Elsewhere() {
			s.abandon = s.abandon || err.Code == history.HoldLost
			return nil, err
		}
		if err != nil {
			s.gateway = (s.gateway + 1) % len(s.cluster.Gateways)
		}
	}
	return s.conn, nil
}

func (s *Session) greet() *Error {
	conn, err := s.cluster.dial(s.gateway, s.note)
	if err != nil {
		return err
	}
	sent := history.Now()
	id, err := s.cluster.Greet(conn, s.greeting())
	if err != nil {
		conn.Close()
		return err
	}
	s.conn, s.renewed, s.abandon = conn, sent, false
	if s.lease > 0 {
		s.id = id
	}
	return nil
}

func (s *Session) greeting() Options {
	options := Options{}
	if s.lease > 0 {
		options["lease_ms"] = s.lease.Milliseconds()
	}
	if s.id != 0 {
		s.attempt++
		options["resume"] = Options{
			"session": s.id, "attempt": s.attempt, "state": s.copyState(), "abandon_holds": s.abandon,
		}
	}
	return options
}

func (s *Session) copyState() map[uint64][]byte {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	state := make(map[uint64][]byte, len(s.state))
	for key, value := range s.state {
		state[key] = value
	}
	return state
}

func (s *Session) note(method string, params msgpack.RawMessage) error {
	if method != "session" {
		return s.cluster.note(method, params)
	}
	var changes [1]map[uint64]*[]byte
	if err := msgpack.Unmarshal(params, &changes); err != nil {
		return err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for key, value := range changes[0] {
		if value == nil {
			delete(s.state, key)
		} else {
			s.state[key] = append([]byte{}, *value...)
		}
	}
	return nil
}
