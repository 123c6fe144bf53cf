"""One number for each of the 64 bits of a word, inside a circuit. Each such *lane* belongs to one replica.

Floats follow IEEE arithmetic, operation by operation, so that every CPU gives the same bits.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from uqsweep.sampling.kernels.vectors import Bits, Memory, cpu_has

WORD_LANES = 64
BYTE, INT32, FLOAT32, FLOAT64 = ir.IntType(8), ir.IntType(32), ir.FloatType(), ir.DoubleType()
_WORD = ir.IntType(64)
_FLAGS = ir.VectorType(ir.IntType(1), WORD_LANES)

# The instruction that looks bytes up in a table: the lanes and the entries that it takes, and its name.
_SHUFFLES = {
    "avx512vbmi": (64, 64, "llvm.x86.avx512.permvar.qi.512"),
    "avx512bw": (64, 16, "llvm.x86.avx512.pshuf.b.512"),
    "avx2": (32, 16, "llvm.x86.avx2.pshuf.b"),
}
_WIDTH, PAGE, _SHUFFLE = next((each for name, each in _SHUFFLES.items() if cpu_has(name)), (64, 256, ""))


class Lanes(Bits):
    """Unsigned whole numbers, which wrap around, or floats."""

    @classmethod
    def of(cls, bits: Bits, kind: ir.Type | None = None) -> "Lanes":
        """The same bits, as 64 numbers of this kind. Lanes that enter a circuit keep their own."""
        value = bits.builder.bitcast(bits.value, ir.VectorType(kind, WORD_LANES)) if kind else bits.value
        return cls(bits.builder, value)

    @classmethod
    def full(cls, builder: ir.IRBuilder, kind: ir.Type, number: float) -> "Lanes":
        return cls(builder, ir.VectorType(kind, WORD_LANES)([kind(number)] * WORD_LANES))

    @classmethod
    def load(cls, memory: Memory, kind: ir.Type, row: Bits | int) -> "Lanes":
        """A row of an array with 64 columns."""
        address = memory.address(row, ir.VectorType(kind, WORD_LANES))
        return cls(memory.builder, memory.builder.load(address, align=1))

    @classmethod
    def repeat(cls, memory: Memory, kind: ir.Type, index: Bits | int) -> "Lanes":
        """One entry of an array, in every lane."""
        builder = memory.builder
        return cls(builder, _repeated(builder, builder.load(memory.address(index, kind)), WORD_LANES))

    def store(self, memory: Memory, row: Bits | int) -> None:
        self.builder.store(self.value, memory.address(row, self.value.type), align=1)

    @property
    def kind(self) -> ir.Type:
        return self.value.type.element

    def to(self, kind: ir.Type) -> "Lanes":
        """The same numbers. Floats are cut to whole ones, which must be below 2³¹."""
        builder, wanted = self.builder, ir.VectorType(kind, WORD_LANES)
        if kind == self.kind:
            return self
        if _is_whole(self.kind) != _is_whole(kind):
            convert = builder.fptosi if _is_whole(kind) else builder.sitofp
        elif _is_whole(kind):
            convert = builder.zext if kind.width > self.kind.width else builder.trunc
        else:
            convert = builder.fpext if kind == FLOAT64 else builder.fptrunc
        return Lanes(builder, convert(self.value, wanted))

    def __add__(self, other: "Bits | float") -> "Lanes":
        return self._with(self.builder.add if _is_whole(self.kind) else self.builder.fadd, other)

    def __sub__(self, other: "Bits | float") -> "Lanes":
        return self._with(self.builder.sub if _is_whole(self.kind) else self.builder.fsub, other)

    def __mul__(self, other: "Bits | float") -> "Lanes":
        return self._with(self.builder.mul if _is_whole(self.kind) else self.builder.fmul, other)

    def __neg__(self) -> "Lanes":
        return Lanes(self.builder, self.builder.fneg(self.value))

    def compare(self, relation: str, other: "Bits | float") -> Bits:
        """The word of the lanes in which a relation, such as "<", holds."""
        return Bits(self.builder, self.builder.bitcast(self._flags(relation, other), _WORD))

    def clip(self, least: float, most: float) -> "Lanes":
        clipped = self
        for relation, limit in ((">", least), ("<", most)):
            flags = clipped._flags(relation, limit)
            clipped = Lanes(self.builder, self.builder.select(flags, clipped.value, self._lanes(limit)))
        return clipped

    def where(self, word: Bits, elsewhere: "Lanes") -> "Lanes":
        """These numbers in the lanes of `word`."""
        flags = self.builder.bitcast(word.value, _FLAGS)
        return Lanes(self.builder, self.builder.select(flags, self.value, elsewhere.value))

    def look_up(self, table: Memory, page: Bits | int) -> "Lanes":
        """The bytes that these bytes select, modulo PAGE, from a page of a table."""
        builder, entries = self.builder, ir.VectorType(BYTE, PAGE)
        if not _SHUFFLE:
            first, found = builder.bitcast(table.address(page, entries), BYTE.as_pointer()), self.value
            for lane in map(INT32, range(WORD_LANES)):
                index = builder.zext(builder.extract_element(self.value, lane), _WORD)
                found = builder.insert_element(found, builder.load(builder.gep(first, [index])), lane)
            return Lanes(builder, found)
        row = _picked(
            builder, builder.load(table.address(page, entries), align=1), list(range(PAGE)) * (_WIDTH // PAGE)
        )
        signature = ir.FunctionType(row.type, [row.type] * 2)
        shuffle = cgutils.get_or_insert_function(builder.module, signature, _SHUFFLE)
        indices = self._with(builder.and_, PAGE - 1).value
        parts = [
            builder.call(shuffle, [row, _picked(builder, indices, list(range(first, first + _WIDTH)))])
            for first in range(0, WORD_LANES, _WIDTH)
        ]
        return Lanes(builder, _picked(builder, parts[0], list(range(WORD_LANES)), parts[-1]))

    def from_on(self, least: Bits, chosen: "Lanes", elsewhere: "Lanes") -> "Lanes":
        """`chosen` where these bytes are at least so large."""
        limit = Lanes(
            self.builder, _repeated(self.builder, self.builder.trunc(least.value, BYTE), WORD_LANES)
        )
        return Lanes(
            self.builder, self.builder.select(self._flags(">=", limit), chosen.value, elsewhere.value)
        )

    def _flags(self, relation: str, other: "Bits | float") -> ir.Value:
        compare = self.builder.icmp_unsigned if _is_whole(self.kind) else self.builder.fcmp_ordered
        return compare(relation, self.value, self._lanes(other))

    def _with(self, operation: Any, other: "Bits | float") -> "Lanes":
        return Lanes(self.builder, operation(self.value, self._lanes(other)))

    def _lanes(self, other: "Bits | float") -> ir.Value:
        return (other if isinstance(other, Bits) else Lanes.full(self.builder, self.kind, other)).value


def _is_whole(kind: ir.Type) -> bool:
    return isinstance(kind, ir.IntType)


def _repeated(builder: ir.IRBuilder, number: ir.Value, count: int) -> ir.Value:
    return _picked(
        builder, builder.insert_element(ir.VectorType(number.type, 1)(None), number, INT32(0)), [0] * count
    )


def _picked(builder: ir.IRBuilder, vector: ir.Value, places: list[int], second: ir.Value = None) -> ir.Value:
    """Elements of one vector, or of two that follow each other."""
    return builder.shuffle_vector(vector, second or vector, ir.VectorType(INT32, len(places))(places))
