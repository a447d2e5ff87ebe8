"""SQLAlchemy at its defaults. Debian's is too old for psycopg 3, so scripts/test installs one."""

import importlib
from datetime import datetime, timedelta, UTC

import clients
import pytest


@pytest.fixture
def sqlalchemy(monkeypatch):
    assert clients.PYTHON_MODULES.exists(), f"{clients.PYTHON_MODULES} is missing: run scripts/test"
    monkeypatch.syspath_prepend(clients.PYTHON_MODULES)
    return importlib.import_module("sqlalchemy")


@pytest.mark.parametrize("driver", ["psycopg2", "psycopg"])
def test_a_session(sqlalchemy, pg_cluster, driver):
    url = f"postgresql+{driver}://app@{pg_cluster.followers()[0].pg_address}/x"
    engine = sqlalchemy.create_engine(url, pool_size=1, pool_pre_ping=True)

    def ask(statement, **values):
        # These have types, for which the dialect of psycopg 3 writes casts.
        typed = [sqlalchemy.bindparam(name, value) for name, value in values.items()]
        with engine.begin() as connection:
            return connection.execute(sqlalchemy.text(statement).bindparams(*typed)).one()

    token = ask("SELECT next_ts(1, 'steps')::text")[0]
    assert ask("SELECT ts() FROM orders ON TIMELINE :name AFTER :t", name="team", t=token).ts == 26
    assert ask("SELECT ts() FROM orders AS OF :t", t=20).ready
    day, hour = datetime(2020, 6, 1, 1, tzinfo=UTC), timedelta(hours=1)
    row = ask("SELECT ts() FROM events AS OF :day - :hour", day=day, hour=hour)
    assert row.time == "2020-06-01 00:00:00.000"
    with engine.begin() as connection:
        connection.execute(sqlalchemy.text("SET LOCAL timeline = :name"), {"name": "team"})
        assert connection.execute(sqlalchemy.text("SELECT ts()")).one().domain == "steps"
    assert ask("SELECT ts()").domain == "mz_epoch_ms"
    engine.dispose()
