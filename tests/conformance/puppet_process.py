"""A client's puppet, as docs/conformance.md describes it."""

import collections
import json
import os
import queue
import subprocess
import threading

from rpc import PATIENCE_S


class PuppetProcess:
    def __init__(self, command, variables):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("TIDELINE_")}
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={**inherited, **variables}
        )
        self.last_id = 0
        self.lines = collections.defaultdict(queue.SimpleQueue)  # by the order's id
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()

    def read(self):
        for line in map(json.loads, self.process.stdout):
            self.lines[line["id"]].put(line)

    def send(self, orders):
        """Starts the orders together, and returns their ids."""
        ids = range(self.last_id + 1, self.last_id + 1 + len(orders))
        self.last_id += len(orders)
        self.lines.update({id_: queue.SimpleQueue() for id_ in ids})
        lines = (json.dumps({"id": id_, **order}) + "\n" for id_, order in zip(ids, orders))
        self.process.stdin.write("".join(lines).encode())
        self.process.stdin.flush()
        return ids

    def take(self, id_):
        """The order's next line."""
        try:
            return self.lines[id_].get(timeout=PATIENCE_S)
        except queue.Empty:
            raise AssertionError(f"no answer; exit status: {self.process.poll()}") from None

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(PATIENCE_S) == 0

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.reader.join()
        self.process.stdout.close()
