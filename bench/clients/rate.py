"""The Python client's rate of `next`: rate.py ADDRESSES TIMELINE CALLERS SECONDS."""

import asyncio
import json
import sys
import time

import tideline


async def main(addresses: str, name: str, callers: int, seconds: float) -> None:
    timeline = tideline.UNTYPED.timeline(name)
    async with tideline.AsyncClient(addresses, application="rate") as client:
        stopping = asyncio.Event()

        async def call() -> int:
            calls, latest = 1, await client.next(timeline)
            while not stopping.is_set():
                ts = await client.next(timeline)
                if ts <= latest:
                    sys.exit(f"{ts!r} came after {latest!r}")
                calls, latest = calls + 1, ts
            return calls

        began = time.monotonic()
        asyncio.get_running_loop().call_later(seconds, stopping.set)
        counts = await asyncio.gather(*(call() for _ in range(callers)))
        print(json.dumps({"calls": sum(counts), "seconds": time.monotonic() - began}))


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    asyncio.run(main(sys.argv[1], sys.argv[2], int(sys.argv[3]), float(sys.argv[4])))
