// Package tideline is the client of Tideline, a replicated timestamp oracle.
//
// [Open] gives a [Client], which is one session. It finds a node, keeps to its cluster, renews its
// lease, and resumes on another node when its own fails. [OpenDomain] gives a [Domain], whose
// [Timeline] and [Collections] take and return a [Timestamp] of that domain's type alone. All are
// safe for concurrent use.
//
// # Deadlines
//
// A call ends when its context does. If the context has no deadline, it has [Config.Timeout].
//
// # Errors
//
// A failed call gives an [*Error], which [errors.Is] matches with its [Code]. After
// [ErrUnavailable], [ErrTimeout], [ErrCancelled], [ErrClosed], [ErrProtocol], [ErrWrongCluster] or
// [ErrWentBack] the call may have taken effect.
//
// A call whose answer is lost is repeated until its deadline. The exceptions fail with
// [ErrUnavailable]: [Collections.Claim], a report with [Report.From], and a statement that may have
// changed something.
package tideline
