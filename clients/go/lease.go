package tideline

import (
	"context"
	"time"
)

// While an answer is awaited, pings go this often, so that a silent node shows.
const listeningPingPause = 400 * time.Millisecond

// trustLeft is how much longer the session's holds are sure to stand.
func (c *Client) trustLeft() time.Duration {
	if !c.session.trusted || c.closed {
		return 0
	}
	return max(c.session.renewedAt+c.config.Lease-uptime(), 0)
}

// keepLease renews the lease, and ends what cannot go on without it. It looks at the clock often,
// because Go's timers do not count the time for which the machine is suspended.
func (c *Client) keepLease(ctx context.Context) {
	tick := min(c.config.Lease/10, 100*time.Millisecond)
	ping := &call{}
	for sleep(ctx, tick) {
		c.mu.Lock()
		pause := c.config.Lease / 4
		if len(c.pending)+len(c.watches) > 0 {
			pause = min(pause, listeningPingPause)
		}
		if c.link != nil && ping.place == nil &&
			uptime()-max(c.session.renewedAt, ping.sentAt) >= pause {
			ping = &call{method: "ping", unrepeatable: true, onReply: c.leaveIfLeaderless}
			c.submit(ping)
		}
		if c.trustLeft() <= tick {
			c.session.distrust("the lease was not renewed")
		}
		c.expireWatches()
		c.mu.Unlock()
	}
}

func (c *Client) leaveIfLeaderless(_ value, err error) error {
	if codeOf(err) == ErrUnavailable {
		c.link.leave(err)
	}
	return err
}
