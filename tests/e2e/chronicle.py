"""Asking a node's history, and keeping its disk from it."""

from cluster import eventually

BRISK = ("--election-timeout-ms", "1000", "--history-sample-seconds", "1")


def rows(client, table, where="", columns="*"):
    return client.sql(f"SELECT {columns} FROM history.{table} {where and 'WHERE'} {where}")


def await_rows(client, table, where, count=1):
    def enough():
        found = rows(client, table, where)
        return len(found) >= count and found

    return eventually(enough, f"{count} of history.{table} where {where}")


def await_row(client, table, where):
    (row,) = await_rows(client, table, where)
    return row


def named(node, application, **hello):
    client = node.connect()
    client.call("hello", {"application": application, **hello})
    return client


class HistoryDisk:
    """Gives the history of a node that is not yet started a disk of its own, which can fail."""

    def __init__(self, node, build):
        self.path = node.data.parent / "fault"
        node.environment = {
            "LD_PRELOAD": str(build / "disk_faults.so"),
            "TIDELINE_DISK_FAULT": str(self.path),
            "TIDELINE_DISK_FAULT_IN": "/data/history/",
        }

    def suffer(self, fault):
        draft = self.path.with_suffix(".new")
        draft.write_text(fault)
        draft.rename(self.path)

    def mend(self):
        self.suffer("")
