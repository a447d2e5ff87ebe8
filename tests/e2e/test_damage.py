"""A real node on a damaged or full disk: it has all that it acknowledged, or stops and says why.

These run the release build, since they start hundreds of processes."""

import itertools
import os
import random
import shutil
import struct
import time

import pytest

from cluster import eventually
from rpc import PATIENCE_S, RpcError

PAGE = 4096
COMMIT_NUMBERS = (144, PAGE + 144)  # their offsets in LMDB's two meta pages
MARKED_NUMBER = 16  # its offset in raft.mark
FLAGS = ("--election-timeout-ms", "1000", "--snapshot-entries", "8")


@pytest.fixture
def binary(release_binary):
    return release_binary


def comes_up(node):
    """Starts it, and waits until it serves or has exited."""
    node.log_path.write_text("")
    node.start()
    deadline = time.monotonic() + PATIENCE_S
    while node.process.poll() is None:
        if node.serves():
            return True
        assert time.monotonic() < deadline, node.log()
        time.sleep(0.002)
    return False


def assert_stopped(node, remedy):
    assert node.wait() == 1, node.log()
    assert str(node.data / "raft.mdb") in node.log() and remedy in node.log(), node.log()


def number_at(contents, offset):
    return struct.unpack_from("Q", contents, offset)[0]


def kill_with_every_commit_marked(node):
    """A node commits unasked too. Killed between a commit and its mark, it has not vouched for
    that commit, and may rightly start without it."""

    def paused_there():
        node.pause()
        contents, mark = ((node.data / name).read_bytes() for name in ("raft.mdb", "raft.mark"))
        newest = max(number_at(contents, at) for at in COMMIT_NUMBERS)
        if newest == number_at(mark, MARKED_NUMBER):
            return True
        node.resume()
        return False

    eventually(paused_there, "the mark of the newest commit")
    node.kill()


class Ledger:
    """What a node has acknowledged."""

    def __init__(self):
        self.names = set()
        self.ticks = 0

    def write(self, node, count):
        with node.connect() as client:
            client.sql("CREATE TIME DOMAIN IF NOT EXISTS n (TYPE COUNTER)")
            for _ in range(count):
                self.ticks = client.call("next", "n", 1)[1]
                name = f"acknowledged_{self.ticks}"
                client.sql(f"CREATE COLLECTION {name}")
                self.names.add(name)

    def check(self, node):
        with node.connect() as client:
            assert self.names <= {row["name"] for row in client.sql("SHOW COLLECTIONS")}
            assert self.ticks == 0 or client.call("next", "n", 1)[1] > self.ticks


class Victim:
    """A killed node with a snapshot and a log, whose files can be put back again and again."""

    def __init__(self, node):
        self.node = node
        self.ledger = Ledger()
        assert comes_up(node)
        self.ledger.write(node, 14)
        kill_with_every_commit_marked(node)
        self.file, self.mark = node.data / "raft.mdb", node.data / "raft.mark"
        self.sound, self.sound_mark = self.file.read_bytes(), self.mark.read_bytes()
        (self.marker,) = (node.data / "raft.marker").iterdir()
        self.marker_link = node.data.with_name("marker")
        os.link(self.marker, self.marker_link)
        self.used = len(self.sound.rstrip(b"\0"))

    def refuses(self, contents, mark=None):
        """If it does not, it must have everything."""
        self.file.write_bytes(contents)
        self.mark.write_bytes(self.sound_mark if mark is None else mark)
        # The very same file, or the directory would be a copy.
        for marker in self.marker.parent.iterdir():
            marker.unlink()
        os.link(self.marker_link, self.marker)
        if not comes_up(self.node):
            assert_stopped(self.node, "Keep this node down")
            return True
        self.ledger.check(self.node)
        self.node.kill()
        return False

    def patched(self, offset, data):
        contents = bytearray(self.sound)
        contents[offset : offset + len(data)] = data
        return contents

    def flipped(self, offset, bit):
        return self.patched(offset, bytes([self.sound[offset] ^ 1 << bit]))

    def newest_meta(self):
        """The offset of the commit number in whichever of LMDB's meta pages has the higher."""
        return max(COMMIT_NUMBERS, key=lambda at: number_at(self.sound, at))


@pytest.fixture
def victim(make_cluster):
    return Victim(make_cluster(1, FLAGS).nodes[0])


def test_a_flipped_bit_in_every_copy_of_a_row_is_refused(victim):
    assert not victim.refuses(victim.sound)
    for name in victim.ledger.names:
        assert victim.refuses(victim.sound.replace(name.encode(), b"c" + name.encode()[1:]))
        assert "fails its checksum" in victim.node.log()


def test_flipped_bits_anywhere(victim):
    chance = random.Random(1)
    written = [at for at in range(2 * PAGE, victim.used) if victim.sound[at]]
    heads = [page + at for page in range(2 * PAGE, victim.used, PAGE) for at in range(8, 24)]
    places = chance.sample(written, 120) + chance.sample(heads, 60)
    assert any([victim.refuses(victim.flipped(at, chance.randrange(8))) for at in places])


def test_flipped_bits_in_the_meta_pages(victim):
    newest = victim.newest_meta()
    fields = range(newest - 128, newest + 1, 4)
    numbers = itertools.product(COMMIT_NUMBERS, range(3))
    places = [*itertools.product(fields, [0]), *numbers]
    assert any([victim.refuses(victim.flipped(at, bit)) for at, bit in places])


def test_garbage_in_each_page(victim):
    chance = random.Random(2)
    pages = range(0, victim.used, PAGE)
    for fill in bytes, chance.randbytes:
        assert any([victim.refuses(victim.patched(page, fill(PAGE))) for page in pages])
    assert victim.refuses(chance.randbytes(len(victim.sound)))


def test_a_file_that_is_cut_short_or_gone(victim):
    for size in len(victim.sound) - 1, victim.used, 2 * PAGE, 1, 0:
        assert victim.refuses(victim.sound[:size])
    victim.file.unlink()
    assert not comes_up(victim.node)
    assert_stopped(victim.node, "Keep this node down")


def test_a_lost_meta_page_does_not_undo_an_acknowledged_commit(victim):
    assert victim.refuses(victim.patched(victim.newest_meta(), bytes(8)))
    assert "has gone back from commit" in victim.node.log()


def test_a_crash_before_a_commit_has_its_meta_page_or_its_mark(victim):
    """The files are those of a later moment, but for what had yet to be written."""
    assert comes_up(victim.node)
    victim.ledger.write(victim.node, 1)
    kill_with_every_commit_marked(victim.node)
    earlier_mark = victim.sound_mark
    victim.sound = victim.file.read_bytes()
    for mark in earlier_mark, victim.mark.read_bytes()[:12] + b"\xff" * 12, b"":
        assert not victim.refuses(victim.sound, mark)
    victim.ledger.names.remove(f"acknowledged_{victim.ledger.ticks}")
    assert not victim.refuses(victim.patched(victim.newest_meta(), bytes(8)), earlier_mark)


def test_the_others_serve_without_a_damaged_member(cluster):
    ledger = Ledger()
    damaged = cluster.leader()
    ledger.write(damaged, 3)
    file = damaged.data / "raft.mdb"
    # The followers alone may have made the majority.
    eventually(lambda: all(name.encode() in file.read_bytes() for name in ledger.names))
    kill_with_every_commit_marked(damaged)
    file.write_bytes(file.read_bytes().replace(b"acknowledged", b"ACKNOWLEDGED"))
    assert not comes_up(damaged)
    assert_stopped(damaged, "Keep this node down")
    ledger.check(cluster.leader())


def test_the_disk_fills_at_each_write_in_turn(make_cluster, build, tmp_path):
    """After etcd-io/etcd 3591, where a node whose disk had been full did not start again."""
    (node,) = make_cluster(1, ["--snapshot-entries", "4"]).nodes
    fault = tmp_path / "fault"
    node.environment = {
        "LD_PRELOAD": str(build / "disk_faults.so"),
        "TIDELINE_DISK_FAULT": str(fault),
    }
    for allowed in range(1000):
        shutil.rmtree(node.data, ignore_errors=True)
        ledger = Ledger()
        fault.write_text(f"full {allowed}")
        try:
            if comes_up(node):
                ledger.write(node, 3)
                break
        except (OSError, RpcError):
            pass
        assert_stopped(node, "Free some space")
        assert "No space left on device" in node.log()
        fault.unlink()
        assert comes_up(node), node.log()
        ledger.check(node)
        ledger.write(node, 1)
        node.kill()
    # It may yet stop, at a write that follows the last reply.
    node.process.kill()
    node.wait()
    assert allowed > 20 and len(ledger.names) == 3
