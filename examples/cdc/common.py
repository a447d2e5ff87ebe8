"""Connections to PostgreSQL, each to where an environment variable says."""

import os
from typing import Any

import psycopg

Connection = psycopg.Connection[tuple[Any, ...]]


def connect(variable: str) -> Connection:
    return psycopg.connect(os.environ[variable], autocommit=True)


def value(connection: Connection, statement: str, *parameters: object) -> Any:
    """The first column of the statement's one row."""
    (row,) = connection.execute(statement, parameters).fetchall()
    return row[0]
