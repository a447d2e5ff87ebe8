package tideline

import (
	"time"

	"golang.org/x/sys/unix"
)

// uptime is the clock of leases. Unlike Go's monotonic clock, it runs while the machine is
// suspended.
func uptime() time.Duration {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &now); err != nil {
		panic(err)
	}
	return time.Duration(now.Nano())
}
