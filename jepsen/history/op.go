// Package history describes what clients asked and were told, and writes it down.
package history

import (
	"encoding/json"
	"math"
	"syscall"
	"unsafe"
)

// Now is CLOCK_MONOTONIC in nanoseconds, which other processes can read too.
func Now() int64 {
	const clockMonotonic = 1
	var now syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockMonotonic, uintptr(unsafe.Pointer(&now)), 0)
	return now.Nano()
}

// Kind is what an operation does.
type Kind string

// The comments say what Op.Arg and Op.Value are.
const (
	Ts        Kind = "ts"        // Value
	Next      Kind = "next"      // Arg timestamps, from Value on
	Finalize  Kind = "finalize"  // at Arg
	Read      Kind = "read"      // Value, by Level, which may use Arg
	Advance   Kind = "advance"   // the upper to Arg
	Frontiers Kind = "frontiers" // Value is the since
	SetSince  Kind = "set-since" // to Arg

	CreateDomain     Kind = "create-domain"
	DropDomain       Kind = "drop-domain"
	CreateTimeline   Kind = "create-timeline"
	DropTimeline     Kind = "drop-timeline"
	CreateCollection Kind = "create-collection" // with the since 0 and the upper Arg
	DropCollection   Kind = "drop-collection"
	CreateHold       Kind = "create-hold" // at Arg
	DropHold         Kind = "drop-hold"

	OpenWrite   Kind = "open-write"   // a next for Collections; Process is the session
	FinishWrite Kind = "finish-write" // at Arg
	ListWrites  Kind = "list-writes"  // Values are the open writes of one collection
	AwaitRead   Kind = "await-read"   // a read at Arg that waits

	Bind    Kind = "bind"    // Arg to Value
	Reclock Kind = "reclock" // Arg to Value

	Claim        Kind = "claim"         // Value is the epoch
	OwnedAdvance Kind = "owned-advance" // under the epoch Token, to Arg, from Upper unless that is 0

	// In these, Process is a branch of an LSN domain, from 0. A report or a read uses that one's id.
	Restart    Kind = "restart"     // at Arg; Value is the new id
	Report     Kind = "report"      // through Arg
	ForkedRead Kind = "forked-read" // at Arg; Value is the id in the answer

	Transfer Kind = "transfer" // at Value; Values are the payer, the payee and the amount
	Snapshot Kind = "snapshot" // at Value; Values are the balances
	Collect  Kind = "collect"  // up to the since Value, which left Arg versions

	// Not calls, but the span in which a hold at Value was promised.
	SessionHold     Kind = "session-hold"
	TransactionHold Kind = "transaction-hold"
	NamedHold       Kind = "named-hold"
	UnleasedHold    Kind = "unleased-hold"

	// A move of a capped hold at Value, which was refused because the hold had been lost.
	LostHold Kind = "lost-hold"

	// Calls that rely on an object which has been dropped and made again. They should get a Refusal.
	StaleRelease Kind = "stale-release"
	StaleCommit  Kind = "stale-commit"
	StaleTs      Kind = "stale-ts"
	StaleAdvance Kind = "stale-advance"

	// Nor this: the span in which every since of a store passed Value, which was new at its start.
	Compaction Kind = "compaction"

	// Nor this: a row of SUBSCRIBE, with the since as Value.
	Subscription Kind = "subscription"

	// Nor this: a reclock whose answer shows that bindings were folded.
	Folding Kind = "folding"

	// Pipelined calls: for each of Values a `next` of Arg timestamps, or a `ts` if Arg is 0.
	Batch Kind = "batch"
)

// IsHold says whether the kind is a span of a hold.
func (k Kind) IsHold() bool {
	return k == SessionHold || k == TransactionHold || k == NamedHold || k == UnleasedHold
}

// IsCall says whether the kind is a request, and not something concluded from requests.
func (k Kind) IsCall() bool {
	return !k.IsHold() && k != Compaction && k != Folding && k != Subscription
}

// Level is the rule by which a read selects its timestamp.
type Level string

// The rules.
const (
	AsOf          Level = "as-of"
	AtLeast       Level = "at-least"
	Serializable  Level = "serializable"
	Strict        Level = "strict"
	StrongSession Level = "strong-session"
)

// Closed is the upper of a closed collection.
const Closed = math.MaxInt64

// Error codes that the harness treats specially. The last two are the client's own.
const (
	NotLeader    = "not_leader"
	HoldLost     = "hold_lost"
	Fenced       = "fenced"
	WrongCluster = "wrong_cluster"
	WentBack     = "went_back"
	Unreachable  = "unreachable"  // the request was not sent
	Disconnected = "disconnected" // it was, and no reply came
)

// IsUnknown says whether a call that ended with this code may or may not have taken effect.
func IsUnknown(code string) bool {
	return code == "unavailable" || code == "timeout" || code == "cancelled" || code == Disconnected
}

// IsTransient says whether a fault can explain the code, whatever the call was.
func IsTransient(code string) bool {
	return IsUnknown(code) || code == NotLeader || code == Unreachable
}

// Op is one call and its outcome. Names are given without the prefix of their domain.
type Op struct {
	Domain      string   `json:"domain"`
	Process     int      `json:"process"`
	Kind        Kind     `json:"kind"`
	Level       Level    `json:"level,omitempty"`
	Timelines   []string `json:"timelines,omitempty"` // none is the global one
	Collections []string `json:"collections,omitempty"`
	Arg         int64    `json:"arg,omitempty"`
	Token       uint64   `json:"token,omitempty"`

	Start int64 `json:"start"`
	End   int64 `json:"end"`

	Error  string  `json:"error,omitempty"`
	Value  int64   `json:"value,omitempty"`
	Values []int64 `json:"values,omitempty"` // of a batch: those answered before any error
	Upper  int64   `json:"upper,omitempty"`  // of frontiers, and of a stale advance
	Ready  bool    `json:"ready,omitempty"`

	Repeated bool `json:"repeated,omitempty"` // its gateway may have sent it twice

	Refusal string `json:"refusal,omitempty"` // the error of a call that is meant to fail
}

// Succeeded is the number of the operation's calls that did.
func (op Op) Succeeded() int {
	if op.Kind == Batch {
		return len(op.Values)
	}
	if op.Error != "" {
		return 0
	}
	return 1
}

// Sent is the operation as it stands when its request is about to leave: its outcome is unknown.
// Others may see its effect before its caller does.
func (op Op) Sent() Op {
	op.Start, op.End, op.Error = Now(), math.MaxInt64, Disconnected
	return op
}

// String is the operation's line in the history file.
func (op Op) String() string {
	line, err := json.Marshal(op)
	if err != nil {
		panic(err)
	}
	return string(line)
}
