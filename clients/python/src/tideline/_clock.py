"""Seconds on a clock that also counts while the machine is suspended, as a lease must."""

import functools
import sys
import time
from collections.abc import Callable

now: Callable[[], float]
if sys.platform == "linux":
    now = functools.partial(time.clock_gettime, time.CLOCK_BOOTTIME)
elif sys.platform == "darwin":
    # There this clock runs during sleep, and the one behind time.monotonic() does not.
    now = functools.partial(time.clock_gettime, time.CLOCK_MONOTONIC)
else:
    now = time.monotonic
