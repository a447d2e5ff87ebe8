package tideline

import (
	"context"
	"fmt"
)

// A Code says why a call failed. Test for one with [errors.Is]. A newer server may send others.
type Code string

// The server's codes.
const (
	ErrUnavailable      Code = "unavailable"       // no leader in time, or the outcome is unknown
	ErrTimeout          Code = "timeout"           // there was a leader, and the wait was too long
	ErrCancelled        Code = "cancelled"         // the context was cancelled
	ErrSyntax           Code = "syntax_error"      // see Error.Position
	ErrInvalidArgument  Code = "invalid_argument"  // an argument or a setting is wrong
	ErrUnknownObject    Code = "unknown_object"    // the name is missing, or means a new object
	ErrDuplicateObject  Code = "duplicate_object"  // the name is taken
	ErrInUse            Code = "in_use"            // the object is still needed
	ErrDomainMismatch   Code = "domain_mismatch"   // two time domains, or two histories, met
	ErrCompacted        Code = "compacted"         // see Error.Earliest
	ErrTooFarAhead      Code = "too_far_ahead"     // the timestamp is implausibly high
	ErrOutOfRange       Code = "out_of_range"      // the timestamp does not fit in 64 bits
	ErrOutsideReadSet   Code = "outside_read_set"  // the transaction does not hold the collection
	ErrHoldLost         Code = "hold_lost"         // the hold or the write was ended early
	ErrLimitExceeded    Code = "limit_exceeded"    // the message names the limit
	ErrPermissionDenied Code = "permission_denied" // the login or a privilege is missing
	ErrWrongCluster     Code = "wrong_cluster"     // only nodes of other clusters answer
	ErrWentBack         Code = "went_back"         // the cluster is behind what the client has seen
	ErrFenced           Code = "fenced"            // another owner has claimed it: stop
	ErrUpperMismatch    Code = "upper_mismatch"    // see Error.Upper
)

// The client's own codes.
const (
	ErrUnreachable Code = "unreachable" // no node answered, and the call took no effect
	ErrProtocol    Code = "protocol"    // the reply made no sense
	ErrClosed      Code = "closed"      // the client was closed
)

// It never reaches a caller.
const errNotLeader Code = "not_leader"

func (c Code) Error() string { return string(c) }

// An Error has the details of a failure. Get it with [errors.As].
type Error struct {
	Code       Code
	Message    string
	Collection string         // of ErrCompacted and ErrUpperMismatch
	Earliest   Timestamp[Any] // of ErrCompacted: the lowest valid timestamp, if there is one
	Upper      Timestamp[Any] // of ErrUpperMismatch; zero if the collection is closed
	Position   int            // the place in a statement, in bytes from 1; or 0

	cause error
}

func (e *Error) Error() string { return fmt.Sprintf("tideline: %s: %s", e.Code, e.Message) }

// Is matches the error's [Code]. [ErrTimeout] is also [context.DeadlineExceeded], and
// [ErrCancelled] is also [context.Canceled].
func (e *Error) Is(target error) bool {
	return target == e.Code ||
		e.Code == ErrTimeout && target == context.DeadlineExceeded ||
		e.Code == ErrCancelled && target == context.Canceled
}

// Unwrap gives the context's cause, if the call ended with its context or at its deadline.
func (e *Error) Unwrap() error { return e.cause }

func fail(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// codeOf gives "" for nil.
func codeOf(err error) Code {
	if e, ok := err.(*Error); ok {
		return e.Code
	}
	return ""
}

func decodeError(v value) error {
	e := &Error{Code: Code(v.field("code").text()), Message: v.field("message").text()}
	if details := v.field("details"); !details.isNil() {
		e.Collection = optional(details.field("collection"), value.text)
		e.Earliest = optional(details.field("earliest"), decodeTimestamp[Any])
		e.Upper = optional(details.field("upper"), decodeTimestamp[Any])
		e.Position = int(optional(details.field("position"), value.int))
	}
	if err := v.err(); err != nil {
		return err
	}
	return e
}
