/* PostgreSQL's types. */
#ifndef TL_SQL_PG_TYPE_H
#define TL_SQL_PG_TYPE_H

/* The type OIDs that have a meaning here. */
enum tl_pg_type {
    TL_PG_UNSPECIFIED = 0,
    TL_PG_BOOL = 16,
    TL_PG_NAME = 19,
    TL_PG_INT8 = 20,
    TL_PG_INT2 = 21,
    TL_PG_INT4 = 23,
    TL_PG_TEXT = 25,
    TL_PG_JSON = 114,
    TL_PG_UNKNOWN = 705,
    TL_PG_TEXT_ARRAY = 1009,
    TL_PG_BPCHAR = 1042,
    TL_PG_VARCHAR = 1043,
    TL_PG_DATE = 1082,
    TL_PG_TIMESTAMP = 1114,
    TL_PG_TIMESTAMPTZ = 1184,
    TL_PG_INTERVAL = 1186,
    TL_PG_NUMERIC = 1700,
    TL_PG_LSN = 3220,
};

#endif
