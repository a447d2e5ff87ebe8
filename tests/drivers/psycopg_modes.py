"""psycopg as a program, with the modes that test_failovers.py describes."""

import sys

import psycopg
import psycopg_pool

READ = "SELECT ts() FROM orders"


def keep(url, collection):
    with psycopg.connect(url) as connection:
        connection.execute("SET timeline = team")
        rows = psycopg.connect(url).cursor().stream("SUBSCRIBE TO %s", [collection])
        for upper in map(int, sys.stdin):
            connection.execute(f"ADVANCE COLLECTION {collection} TO %s", [upper])
            next(row for row in rows if row[3] == upper)
            print(connection.execute(READ).fetchone()[0], flush=True)
        connection.commit()
        print(connection.execute(READ).fetchone()[0])


def doubt(url, statement):
    with psycopg_pool.ConnectionPool(url, min_size=1) as pool:
        try:
            with pool.connection() as connection:
                before = connection.info.backend_pid
                connection.execute(statement)
        except psycopg.Error as error:
            with pool.connection() as connection:
                print(error.sqlstate, str(before == connection.info.backend_pid).lower())


if __name__ == "__main__":
    mode, address, argument = sys.argv[1:]
    {"keep": keep, "doubt": doubt}[mode](f"postgresql://app@{address}/x", argument)
