//! The clock of leases and deadlines.

use std::ops::{Add, Sub};
use std::time::Duration;

/// An instant on a clock that runs on while the machine is suspended, as the leader's does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(u64);

impl Moment {
    pub const NEVER: Self = Self(u64::MAX);

    #[cfg(unix)]
    pub fn now() -> Self {
        use rustix::time::{ClockId, clock_gettime};
        #[cfg(any(target_os = "linux", target_os = "android"))]
        let now = clock_gettime(ClockId::Boottime);
        #[cfg(not(any(target_os = "linux", target_os = "android")))]
        let now = clock_gettime(ClockId::Monotonic);
        Self(now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64)
    }

    /// Up to a tick of the kernel ago, for a fraction of the cost. The wall clock only tells when
    /// to look again, and it moves on a wake from suspension too.
    #[cfg(target_os = "linux")]
    fn lately() -> Self {
        use rustix::time::{ClockId, Timespec, clock_gettime};
        use std::cell::Cell;
        thread_local! {
            static LATEST: Cell<Option<(Timespec, Moment)>> = const { Cell::new(None) };
        }
        let tick = clock_gettime(ClockId::RealtimeCoarse);
        let known = LATEST.get().filter(|latest| latest.0 == tick);
        let latest = known.unwrap_or_else(|| (tick, Self::now()));
        LATEST.set(Some(latest));
        latest.1
    }

    #[cfg(not(target_os = "linux"))]
    fn lately() -> Self {
        Self::now()
    }

    #[cfg(not(unix))]
    pub fn now() -> Self {
        use std::{sync::LazyLock, time::Instant};
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        Self(1) + START.elapsed()
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.as_nanos().try_into().unwrap_or(u64::MAX)))
    }
}

/// Zero if `earlier` is not.
impl Sub for Moment {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

/// When a call began, and when it fails.
#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    pub began: Moment,
    pub due: Moment,
}

impl Deadline {
    #[inline]
    pub fn after(timeout: Duration) -> Self {
        // Reading the exact time would be a fifth of the cost of a merged call.
        let began = if timeout >= ms(2000) { Moment::lately() } else { Moment::now() };
        Self { began, due: began + timeout }
    }
}

pub(crate) const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}
