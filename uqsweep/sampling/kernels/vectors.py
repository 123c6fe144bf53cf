"""512-bit vectors for Numba, and straight-line code on them.

A vector is LLVM's `<8 x i64>`, which LLVM lowers to whatever the CPU has, with the same results.
A `circuit` is a Python function that runs once, during compilation: each operation on its arguments emits
an instruction. So it may use lists, loops and other functions freely, and none of them costs time later.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_jitable, register_model
from numpy.typing import NDArray

from uqsweep.jit import F

WORDS = 8
LANES = 64 * WORDS
VECTOR_BYTES = 8 * WORDS

_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, WORDS)
_BYTES = ir.VectorType(ir.IntType(8), 8 * WORDS)


class _VectorType(types.Type):
    def __init__(self, kind: ir.VectorType) -> None:
        super().__init__(f"vector{kind}")
        self.kind = kind


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.kind)


class Bits:
    """A vector or a single 64-bit word, inside a circuit. A word that meets a vector is repeated."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder = builder
        self.value = value

    def __and__(self, other: "Bits | int") -> "Bits":
        return self._apply(self.builder.and_, other)

    def __or__(self, other: "Bits | int") -> "Bits":
        return self._apply(self.builder.or_, other)

    def __xor__(self, other: "Bits | int") -> "Bits":
        return self._apply(self.builder.xor, other)

    def __add__(self, other: "Bits | int") -> "Bits":
        return self._apply(self.builder.add, other)

    def __sub__(self, other: "Bits | int") -> "Bits":
        return self._apply(self.builder.sub, other)

    def __mul__(self, other: "Bits | int") -> "Bits":
        return self._apply(self.builder.mul, other)

    def __lshift__(self, other: "Bits | int") -> "Bits":
        return self._apply(self.builder.shl, other)

    def __rshift__(self, other: "Bits | int") -> "Bits":
        return self._apply(self.builder.lshr, other)

    def __invert__(self) -> "Bits":
        return self ^ -1

    def choose(self, where_set: "Bits", where_clear: "Bits") -> "Bits":
        mask = self.repeated()
        return (mask & where_set) | (~mask & where_clear)

    def rotate(self, left: "Bits | int") -> "Bits":
        """Each word rotated by itself."""
        return self._apply(lambda bits, by: self._call("llvm.fshl.v8i64", _VECTOR, bits, bits, by), left)

    def any(self) -> "Bits":
        """A word that is 0 if no bit is set. For a single word it is 1 otherwise."""
        differs = self.builder.icmp_unsigned("!=", self.value, self.value.type(None))
        packed = self.builder.bitcast(differs, ir.IntType(WORDS if self.value.type == _VECTOR else 1))
        return Bits(self.builder, self.builder.zext(packed, _WORD))

    def count_by_word(self) -> "Bits":
        name = "llvm.ctpop.v8i64" if self.value.type == _VECTOR else "llvm.ctpop.i64"
        return Bits(self.builder, self._call(name, self.value.type, self.value))

    def count_by_byte(self) -> "Bits":
        counts = self._call("llvm.ctpop.v64i8", _BYTES, self.builder.bitcast(self.value, _BYTES))
        return Bits(self.builder, self.builder.bitcast(counts, _VECTOR))

    def bit_of_each_byte(self, bit: "Bits") -> "Bits":
        """A word whose bit i is that bit of byte i."""
        chosen = self & Bits(self.builder, _WORD(0x0101010101010101)) << bit
        are_set = self.builder.icmp_unsigned("!=", self.builder.bitcast(chosen.value, _BYTES), _BYTES(None))
        return Bits(self.builder, self.builder.bitcast(are_set, _WORD))

    def total(self) -> "Bits":
        """The sum of the words."""
        return Bits(self.builder, self._call("llvm.vector.reduce.add.v8i64", _WORD, self.value))

    @classmethod
    def joined(cls, words: Sequence["Bits"]) -> "Bits":
        """The vector of these words."""
        builder, vector = words[0].builder, _VECTOR(None)
        for index, word in enumerate(words):
            vector = builder.insert_element(vector, word.value, _WORD(index))
        return cls(builder, vector)

    def split(self) -> list["Bits"]:
        """The words of a vector. They pass through memory, from which the CPU takes them fastest."""
        builder = self.builder
        place = cgutils.alloca_once(builder, _VECTOR)
        builder.store(self.value, place, align=8)
        words = [builder.load(Memory(builder, place).address(index, _WORD)) for index in range(WORDS)]
        return [Bits(builder, word) for word in words]

    def repeated(self) -> "Bits":
        if self.value.type == _VECTOR:
            return self
        first = self.builder.insert_element(_VECTOR(None), self.value, _WORD(0))
        zeros = ir.VectorType(ir.IntType(32), WORDS)(None)
        return Bits(self.builder, self.builder.shuffle_vector(first, first, zeros))

    def _apply(self, operation: Callable[..., ir.Value], other: "Bits | int") -> "Bits":
        left, right = self, other if isinstance(other, Bits) else Bits(self.builder, _WORD(other))
        if left.value.type != right.value.type:
            left, right = left.repeated(), right.repeated()
        return Bits(self.builder, operation(left.value, right.value))

    def _call(self, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
        signature = ir.FunctionType(result, [value.type for value in values])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, signature, name), values)


class Memory:
    """A contiguous array inside a circuit. Indices count vectors, and are not checked."""

    def __init__(self, builder: ir.IRBuilder, data: ir.Value, ndim: int = 1) -> None:
        self.builder = builder
        self.data = data
        self.ndim = ndim

    def __getitem__(self, index: Bits | int) -> Bits:
        return Bits(self.builder, self.builder.load(self.address(index, _VECTOR), align=8))

    def __setitem__(self, index: Bits | int, bits: Bits) -> None:
        self.builder.store(bits.value, self.address(index, _VECTOR), align=8)

    def word(self, index: Bits | int) -> Bits:
        """A single word. This index counts words."""
        return Bits(self.builder, self.builder.load(self.address(index, _WORD)))

    def vector_from(self, index: Bits) -> Bits:
        """The vector that starts at any word. This index counts words."""
        return Memory(self.builder, self.address(index, _WORD))[0]

    def set_word(self, index: Bits | int, word: Bits) -> None:
        self.builder.store(word.value, self.address(index, _WORD))

    def index(self, index: Bits | int) -> Bits:
        """An entry of an array of uint32."""
        entry = self.builder.load(self.address(index, ir.IntType(32)))
        return Bits(self.builder, self.builder.zext(entry, _WORD))

    def add_bytes(self, row: Bits, bits: Bits) -> None:
        """Add each byte of a vector to its column of an int32 array with 64 columns."""
        wide = ir.VectorType(ir.IntType(32), _BYTES.count)
        address = self.address(row, wide)
        terms = self.builder.zext(self.builder.bitcast(bits.value, _BYTES), wide)
        self.builder.store(self.builder.add(self.builder.load(address, align=4), terms), address, align=4)

    def address(self, index: Bits | int, item: ir.Type) -> ir.Value:
        """That of an entry, if the array held such items."""
        offset = index.value if isinstance(index, Bits) else _WORD(index)
        return self.builder.gep(self.builder.bitcast(self.data, item.as_pointer()), [offset])


def inline(function: F) -> F:
    """Make `function` callable from kernels, which inline it. It may not allocate.

    It counts no references to arrays: that is a call, and every call spills the vector registers.
    """
    return cast(F, register_jitable(forceinline=True, error_model="numpy", _nrt=False)(function))


def circuit(function: Callable[..., Any]) -> Any:
    """Make `function` callable from kernels, which inline it.

    Integers and vectors arrive as `Bits`, arrays as `Memory`, tuples as lists, and None as it is. It returns
    `Bits`, sequences of them, or nothing.
    """

    def trace(context: Any, builder: ir.IRBuilder, kinds: Sequence[Any], values: Sequence[Any]) -> Any:
        return function(*(_wrap(context, builder, *each) for each in zip(kinds, values, strict=True)))

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Sequence[Any]) -> ir.Value:
        return _unwrap(context, builder, trace(context, builder, signature.args, values))

    def resolve(_: Any, *kinds: Any) -> Any:
        # A rehearsal in a scratch module reveals the type of the result.
        context = cpu_target.target_context
        signature = ir.FunctionType(ir.VoidType(), [context.get_value_type(kind) for kind in kinds])
        scratch = ir.Function(ir.Module(), signature, "scratch")
        result = trace(context, ir.IRBuilder(scratch.append_basic_block()), kinds, scratch.args)
        return _type_of(result)(*kinds), generate

    first = inspect.Parameter("_", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    resolve.__signature__ = inspect.Signature([first, *inspect.signature(function).parameters.values()])  # type: ignore[attr-defined]
    resolve.__name__ = function.__name__
    return intrinsic(resolve)


def _wrap(context: Any, builder: ir.IRBuilder, kind: Any, value: ir.Value) -> Any:
    if isinstance(kind, types.BaseTuple):
        items = cgutils.unpack_tuple(builder, value, len(kind))
        kinds: Any = kind
        return [_wrap(context, builder, *each) for each in zip(kinds, items, strict=True)]
    if isinstance(kind, types.Array):
        if kind.layout != "C":
            raise TypeError("a circuit needs contiguous arrays")
        return Memory(builder, context.make_array(kind)(context, builder, value).data, kind.ndim)
    if kind == types.none:
        return None
    if isinstance(kind, types.Integer):
        value = context.cast(builder, value, kind, types.int64)
    return Bits(builder, value)


def _type_of(result: Any) -> Any:
    if result is None:
        return types.none
    if isinstance(result, Bits):
        return types.int64 if result.value.type == _WORD else _VectorType(result.value.type)
    return types.Tuple([_type_of(item) for item in result])


def _unwrap(context: Any, builder: ir.IRBuilder, result: Any) -> ir.Value:
    if result is None:
        return context.get_dummy_value()
    if isinstance(result, Bits):
        return result.value
    return context.make_tuple(builder, _type_of(result), [_unwrap(context, builder, item) for item in result])


@circuit
def load(memory: Memory, index: Bits) -> Bits:
    return memory[index]


@circuit
def store(memory: Memory, index: Bits, bits: Bits) -> None:
    memory[index] = bits


@circuit
def repeat(word: Bits) -> Bits:
    return word.repeated()


@circuit
def total(bits: Bits) -> Bits:
    return bits.total()


@circuit
def align_stack(anything: Bits) -> None:
    """Keep the vectors that the calling kernel spills from straddling cache lines, which is slow.

    LLVM aligns them only if the function has an aligned variable. An empty instruction keeps this one alive.
    """
    variable = cgutils.alloca_once(anything.builder, _VECTOR)
    variable.align = VECTOR_BYTES
    anything.builder.asm(ir.FunctionType(ir.VoidType(), [variable.type]), "", "r", [variable], True)


@circuit
def count_bits(word: Bits) -> Bits:
    return word.count_by_word()


@inline
def lowest_bit(word: int) -> int:
    """The position of the lowest bit that is set."""
    return count_bits(~word & (word - 1))


@cache
def cpu_has(feature: str) -> bool:
    """Whether the kernels are compiled for a CPU with this instruction set."""
    features = config.CPU_FEATURES  # type: ignore[attr-defined]
    return f"+{feature}" in (get_host_cpu_features() if features is None else features).split(",")


def slowdown() -> float:
    """Roughly how much longer vector code takes here than with AVX-512."""
    return 1.0 if cpu_has("avx512f") else 2.8 if cpu_has("avx2") else 6.0


def aligned(array: NDArray[Any]) -> NDArray[Any]:
    """`array` itself if it is writable and starts on a cache line, else such a copy."""
    if array.flags.carray and array.ctypes.data % 64 == 0:
        return array
    raw = np.empty(array.nbytes + 64, np.uint8)
    start = -raw.ctypes.data % 64
    copy = raw[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
