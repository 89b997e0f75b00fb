"""The time zones of a Parquet file's columns, which DuckDB does not read."""

import struct

_TIMESTAMP = 10


def zones(message: bytes) -> dict[int, str]:
    """By the column's position, from the schema that Arrow stores as a flatbuffer.

    The numbers of the fields are those in Arrow's Message.fbs and Schema.fbs.
    """

    def number(at: int, kind: str = "I") -> int:
        return int(struct.unpack_from(f"<{kind}", message, at)[0])

    def follow(at: int) -> int:
        return at + number(at)

    def field(table: int, k: int) -> int:
        """Where it is, or 0 if it is left out."""
        slots, slot = table - number(table, "i"), 4 + 2 * k
        offset = number(slots + slot, "H") if slot < number(slots, "H") else 0
        return offset and table + offset

    schema = follow(field(follow(8 if number(0, "i") == -1 else 4), 2))
    columns, found = follow(field(schema, 1)), {}
    for k in range(number(columns)):
        column = follow(columns + 4 + 4 * k)
        if message[field(column, 2)] == _TIMESTAMP and (at := field(follow(field(column, 3)), 1)):
            text = follow(at)
            found[k] = message[text + 4 : text + 4 + number(text)].decode()
    return found
