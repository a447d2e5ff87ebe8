//go:build !linux

package tideline

import (
	"sync"
	"time"
)

var clock = struct {
	sync.Mutex
	read    time.Time
	elapsed time.Duration
}{read: time.Now()}

// uptime is the clock of leases. Go's monotonic clock may stop while the machine is suspended, and
// the wall clock may step back, so this moves by whichever has moved more.
func uptime() time.Duration {
	clock.Lock()
	defer clock.Unlock()
	now := time.Now()
	clock.elapsed += max(now.Sub(clock.read), now.Round(0).Sub(clock.read.Round(0)))
	clock.read = now
	return clock.elapsed
}
