"""Each table's last allocated id. A deleted row's id must not be reused, since links and jobs may refer to it."""

from django.db import connection

POSTGRES_SEQUENCES = """
    SELECT relname, pg_get_serial_sequence(attrelid::regclass::text, attname) AS sequence
    FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
    WHERE attidentity <> '' AND relkind = 'r' AND pg_table_is_visible(attrelid)
"""


def get_last_ids() -> dict[str, int]:
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(f"SELECT relname, pg_sequence_last_value(sequence::regclass) FROM ({POSTGRES_SEQUENCES}) s")
        else:
            cursor.execute("SELECT name, seq FROM sqlite_sequence")
        return {table: last_id for table, last_id in cursor.fetchall() if last_id}


def set_last_id(table: str, last_id: int) -> None:
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            query = f"SELECT setval(sequence::regclass, %s) FROM ({POSTGRES_SEQUENCES}) s WHERE relname = %s"
            cursor.execute(query, [last_id, table])
        else:
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [table, last_id])
