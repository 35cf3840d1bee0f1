"""Puts counts and indices just outside their ranges, where the error must be about them.

Random damage seldom hits such a number. If it does, what lies just past a table is often another
table, where the sanitizers see nothing wrong and some later check refuses the file by luck.
"""

import re
import struct

import armgemm as ag

from .records import HEADER_BYTES, Reader, checksum, read_model


def with_integer(contents, offset, value):
    data = bytearray(contents)
    struct.pack_into("<i", data, offset, value)
    data[24:40] = checksum(bytes(data[HEADER_BYTES : Reader(data).end]))
    return bytes(data)


def missed_edge(rng, contents, keep):
    """Tries a field of each kind in a valid file. Says which was not refused, if any was not."""
    reader = Reader(contents)
    read_model(reader)
    for kind, fields in reader.fields.items():
        offset, low, high = rng.choice(fields)
        for value in low - 1, high + 1:
            try:
                ag.load(keep(with_integer(contents, offset, value)))
                verdict = "it loads"
            except ValueError as error:
                verdict = str(error)
            is_too_long = kind.startswith("count") and "cut short" in verdict
            if not is_too_long and not re.search(rf"(not|has) {value}\b", verdict):
                return f"the {kind} at byte {offset} is {value}, and {verdict}"
    return None
