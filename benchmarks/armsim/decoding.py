"""What each instruction needs of an in-order core: its registers, its unit and its cycles."""

import re
from collections.abc import Sequence
from functools import cache
from math import ceil
from typing import NamedTuple

from cores import InOrder

LOAD_BYTES, STORE_BYTES = 8, 16  # a cycle
# A slot is a register whose readiness is tracked.
FLAGS, VECTORS = 32, 33  # after x0 to x30 and sp come the flags, then the halves of v0 to v31
REGISTER = re.compile(  # its letter, number and arrangement, then its list's lane or its own
    r"\b(?:([xwvqdshb])(\d+)(?:\.(\d*)([bhsd]))?|sp)\b(?=[^[\]]*\}\[(\d+)|\[(\d+)|)"
)
BYTES = {"b": 1, "h": 2, "s": 4, "w": 4, "d": 8, "x": 8, "q": 16}
BRANCHES = r"b|b\..*|bl|br|blr|ret|[ct]bn?z"
COMPARES = r"f?c?cm[pn]e?|tst"
READS_FLAGS = r"c(s|in|cm|neg).*|adcs?|sbcs?"
WRITES_FLAGS = rf"{COMPARES}|(add|sub|and|bic|neg|adc|sbc)s"
FMAS = r"fml[as]|fn?m(add|sub)|frecps|frsqrts"
INTEGER_SUMS = r"[su]dot|ml[as]|(sqd|[su])ml[as]l2?|sqrdml[as]h"
# These keep part of their destination, and so read it.
MERGES = r"movk|bf(i|m|xil)|bsl|bi[tf]|s[lr]i|tbx|[su]r?sra|[su]adalp|[su]abal?2?|.*(n|un)2"
VECTOR_LATENCIES = {  # the first match counts
    r"f(abs|neg|mov)": 2,
    r"f.*|[su]cvtf|.*mull?2?|sqr?dmulh|[su]q.*(shr|xt)u?n2?|[su]adalp|[su]abal?2?": 4,
    r"mov[i]?|mvni?|and|orr|orn|eor|bi[ctf]|bsl|dup|ext|zip.|uzp.|trn.|xtn2?|[su]?sh.*|cm..": 2,
    r".*": 3,
}


Timings = tuple[tuple[int, int], ...]


class Operand(NamedTuple):
    slots: tuple[int, ...]  # a general register, or the halves of a vector one that are named
    size: int  # in bytes
    lane: bool


class Op(NamedTuple):
    reads: Timings  # a slot, and how many cycles after issue it is needed
    writes: Timings  # a slot, and its latency
    port: str = ""  # two instructions that name the same one cannot pair
    cycles: int = 1  # an instruction that takes more issues alone
    halves: int = 0  # of the vector unit; one that takes both must lead its pair
    adder: int | None = None  # when, after issue, it passes through the vector adder
    hold: int = 1  # cycles until the vector unit takes another


def operands(text: str) -> list[Operand]:
    found = []
    for letter, number, count, element, list_lane, lane in REGISTER.findall(text):
        if letter in "xw":
            found.append(Operand((int(number or 31),), BYTES[letter or "x"], False))
            continue
        low, size = VECTORS + 2 * int(number), BYTES[element or letter] * int(count or 1)
        if lane := lane or list_lane:
            found.append(Operand((low + int(lane) * size // 8,), size, True))
        else:
            found.append(Operand((low, low + 1)[: 1 + (size > 8)], size, False))
    return found


def at_cycle(group: Sequence[Operand], cycles: int) -> Timings:
    return tuple((slot, cycles) for operand in group for slot in operand.slots)


def decode_access(design: InOrder, name: str, rest: str) -> Op:
    data_text, _, address_text = rest.partition(", [")
    data, address = operands(data_text), operands(address_text)
    writes_back = re.search(r"\]!|\],", address_text)
    update = at_cycle(address[:1], 0) if writes_back else ()
    size = sum(operand.size for operand in data) // (2 if name == "ldpsw" else 1)
    if re.fullmatch(r"ld\dr", name):  # it loads one element for each register
        size = len(data) * BYTES[re.findall(r"\.\d+(.)", data_text)[0]]
    vector = any(operand.slots[0] >= VECTORS for operand in data)
    reads = at_cycle(address, -1)  # an address is needed a cycle early
    if name.startswith("st"):
        cycles = ceil(size / STORE_BYTES) + (name == "st4" and size > 16)
        port = "store" if design.store_port else "load"
        halves = 0
        if vector:
            halves = 2 if size > 8 else int(not design.free_halves)
        return Op(reads + at_cycle(data, 1), update, port, max(cycles, 1), halves)
    cycles = max(ceil(size / LOAD_BYTES), 1) + (name == "ld4" and size > 16)
    latency = cycles + (2 if vector else 1)
    if name in ("ld3", "ld4") and size > 16:
        latency += 2
    if not vector or design.free_halves:
        return Op(reads, update + at_cycle(data, latency), "load", cycles)
    return Op(reads, update + at_cycle(data, latency), "load", cycles, halves=1, adder=0)


def decode_scalar(name: str, found: list[Operand], rest: str) -> Op:
    flags = Operand((FLAGS,), 0, False)
    if re.fullmatch(BRANCHES, name):
        return Op(at_cycle([*found, flags] if "." in name else found, 1), (), "branch")
    target = [] if re.fullmatch(COMPARES, name) or rest[1:3] == "zr" else found[:1]
    sources = found if re.fullmatch(MERGES, name) else found[len(target) :]
    if re.fullmatch(READS_FLAGS, name):
        sources.append(flags)
    if re.fullmatch(WRITES_FLAGS, name):
        target.append(flags)
    if re.fullmatch(r"[su]?m(ul[lh]?|addl?|subl?|neg)", name):
        return Op(at_cycle(sources, 0), at_cycle(target, 4 if rest[0] == "x" else 3), "multiply")
    # An operand that goes through the shifter is needed a cycle early.
    shifted = bool(re.search(r"(ls[lr]|asr|xt[bhw])\b", rest)) and not name.startswith("mov")
    return Op(at_cycle(sources, -shifted), at_cycle(target, 1), cycles=8 if "div" in name else 1)


def decode_vector(design: InOrder, name: str, found: list[Operand]) -> Op:
    if re.fullmatch(COMPARES, name):
        found = [Operand((FLAGS,), 0, False), *found]
    target, sources = found[:1], found[1:]
    halves = 2 if any(operand.size > 8 for operand in found) else 1
    reads = at_cycle(sources, 0)
    if target[0].lane and design.free_halves:
        return Op(reads, at_cycle(target, 2), "insert")
    if re.fullmatch(FMAS, name):
        late = 4 * design.split_fma
        if name.startswith("fml"):
            reads += at_cycle(target, late)
        return Op(reads, at_cycle(target, 4 + late), halves=halves, adder=late)
    if re.fullmatch(INTEGER_SUMS, name):
        return Op(reads + at_cycle(target, 3), at_cycle(target, 4), halves=halves)
    if name in ("fdiv", "fsqrt"):
        return Op(reads, at_cycle(target, 13), halves=halves, hold=10)
    if re.fullmatch(MERGES, name) and name != "trn2":
        reads += at_cycle(target, 0)
    latency = next(n for names, n in VECTOR_LATENCIES.items() if re.fullmatch(names, name))
    hold = len(sources) - 1 if name in ("tbl", "tbx") else 1 + ("adalp" in name or "aba" in name)
    adder = None if "mul" in name else 0
    return Op(reads, at_cycle(target, latency), halves=halves, adder=adder, hold=hold)


@cache
def decode(design: InOrder, instruction: str) -> Op:
    name, rest = [*instruction.split(None, 1), ""][:2]
    if ", [" in rest:
        return decode_access(design, name, rest)
    found = operands(rest)
    if any(operand.slots[0] >= VECTORS for operand in found):
        return decode_vector(design, name, found)
    return decode_scalar(name, found, rest)
