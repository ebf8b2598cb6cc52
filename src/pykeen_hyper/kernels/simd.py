"""A vector of 16 floats for numba, which LLVM maps to whatever registers the CPU has.

The auto-vectoriser leaves rows as short as ours (50 to 200 values) mostly to its scalar remainder loop, and knows
neither bfloat16 nor a vector ``exp``. Arithmetic operators work on vectors, and broadcast scalars.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

from .compiling import kernel as kernel

LANES = 16
Array = np.ndarray
Vector = Any

inline = numba.njit(forceinline=True, error_model="numpy")

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_SHORTS = ir.VectorType(ir.IntType(16), LANES)
_LANE_NUMBERS = ir.Constant(_INTS, list(range(LANES)))


class _VectorType(types.Type):
    pass


_vector = _VectorType("float32x16")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _ints(value: int) -> Any:
    return ir.Constant(_INTS, [value] * LANES)


def _broadcast(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), None)
    return builder.shuffle_vector(builder.insert_element(empty, scalar, ir.IntType(32)(0)), empty, _ints(0))


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, **options)


def _as_vector(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _vector:
        return value
    return _broadcast(builder, context.cast(builder, value, numba_type, types.float32))


def _lanewise(emit: Callable[..., Any], result: Any, *argument_types: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(
            builder, *(_as_vector(context, builder, *pair) for pair in zip(arguments, signature.args, strict=True))
        )

    return result(*argument_types), generate


def _unary(emit: Callable[..., Any], result: Any = _vector) -> Any:
    return intrinsic(lambda _, a: _lanewise(emit, result, a))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: _lanewise(emit, _vector, a, b))


def _define_operator(instruction: str, *operators: Any) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    for python_operator in operators:
        overload(python_operator)(lambda a, b: (lambda a, b: apply(a, b)) if _vector in (a, b) else None)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
_define_operator("fdiv", operator.truediv)

splat = _unary(lambda _, a: a)
absolute = _unary(lambda builder, a: _call(builder, "llvm.fabs.v16f32", _FLOATS, a))
sqrt = _unary(lambda builder, a: _call(builder, "llvm.sqrt.v16f32", _FLOATS, a))
_lane_numbers = _unary(lambda builder, _: builder.sitofp(_LANE_NUMBERS, _FLOATS))
_nearest = _unary(lambda builder, a: _call(builder, "llvm.rint.v16f32", _FLOATS, a))
_power_of_two = _unary(
    lambda builder, a: builder.bitcast(
        builder.shl(builder.add(builder.fptosi(a, _INTS), _ints(127)), _ints(23)), _FLOATS
    )
)
#: The larger of each pair of lanes. A NaN in the first argument stays.
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))
total = _unary(
    lambda builder, a: _call(
        builder, "llvm.vector.reduce.fadd.v16f32", ir.FloatType(), ir.FloatType()(-0.0), a, fastmath=["reassoc"]
    ),
    types.float32,
)
largest = _unary(lambda builder, a: _call(builder, "llvm.vector.reduce.fmax.v16f32", ir.FloatType(), a), types.float32)


@intrinsic
def where_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """``then`` in the lanes where ``a > b``, and ``otherwise`` in the rest."""

    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)

    return _lanewise(emit, _vector, a, b, then, otherwise)


def _locate(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any, Any, str]:
    """The address of ``matrix[row, column]``, whether 16 values follow in that row, their mask, and their type."""
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    width = builder.extract_value(matrix.shape, 1)
    stored, name = (_FLOATS, "v16f32") if signature.args[0].dtype == types.float32 else (_SHORTS, "v16i16")
    address = builder.gep(matrix.data, [builder.add(builder.mul(arguments[1], width), arguments[2])])
    left = builder.trunc(builder.sub(width, arguments[2]), ir.IntType(32))
    mask = builder.icmp_signed("<", _LANE_NUMBERS, _broadcast(builder, left))
    return builder.bitcast(address, stored.as_pointer()), builder.icmp_signed(">=", left, left.type(LANES)), mask, name


def _is_matrix(array: Any) -> bool:
    return array.ndim == 2 and array.layout == "C" and array.dtype in (types.float32, types.uint16)


@intrinsic
def load_or(_: Any, matrix: Any, row: Any, column: Any, fill: Any) -> Any:
    """``matrix[row, column : column + 16]`` as float32, with ``fill`` past the end of the row."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, whole, mask, name = _locate(context, builder, signature, arguments)
        stored = _FLOATS if name == "v16f32" else _SHORTS

        def widen(value: Any) -> Any:
            if stored is _FLOATS:
                return value
            return builder.bitcast(builder.shl(builder.zext(value, _INTS), _ints(16)), _FLOATS)

        result = cgutils.alloca_once(builder, _FLOATS)
        with builder.if_else(whole, likely=True) as (inside, at_the_end):
            with inside:
                builder.store(widen(builder.load(address, typ=stored, align=1)), result)
            with at_the_end:
                unaligned, zeros = ir.IntType(32)(1), ir.Constant(stored, None)
                value = _call(builder, f"llvm.masked.load.{name}.p0", stored, address, unaligned, mask, zeros)
                padding = _as_vector(context, builder, arguments[3], signature.args[3])
                builder.store(builder.select(mask, widen(value), padding), result)
        return builder.load(result)

    return (_vector(matrix, types.intp, types.intp, fill), generate) if _is_matrix(matrix) else None


def _store_part(builder: Any, value: Any, address: Any, mask: Any, name: str) -> None:
    """A masked store is slow on AMD's CPUs, so rows of 100 or 200 values end with a plain one."""
    masked, done = builder.append_basic_block(), builder.append_basic_block()
    switch = builder.switch(builder.bitcast(mask, ir.IntType(LANES)), masked)
    for count in (4, 8):
        switch.add_case(2**count - 1, block := builder.append_basic_block())
        builder.position_at_end(block)
        part = builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(ir.IntType(32), count), [*range(count)]))
        builder.store(part, builder.bitcast(address, part.type.as_pointer()), align=1)
        builder.branch(done)
    builder.position_at_end(masked)
    _call(builder, f"llvm.masked.store.{name}.p0", ir.VoidType(), value, address, ir.IntType(32)(1), mask)
    builder.branch(done)
    builder.position_at_end(done)


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write ``matrix[row, column : column + 16]``, as far as the row goes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, whole, mask, name = _locate(context, builder, signature, arguments)
        value = _as_vector(context, builder, arguments[3], signature.args[3])
        if name == "v16i16":
            rounded = builder.add(builder.bitcast(value, _INTS), _ints(0x8000))
            value = builder.trunc(builder.lshr(rounded, _ints(16)), _SHORTS)
        with builder.if_else(whole, likely=True) as (inside, at_the_end):
            with inside:
                builder.store(value, address, align=1)
            with at_the_end:
                _store_part(builder, value, address, mask, name)
        return context.get_dummy_value()

    return (types.none(matrix, types.intp, types.intp, vector), generate) if _is_matrix(matrix) else None


@intrinsic
def prefetch(_: Any, array: Any, place: Any) -> Any:
    """Start fetching the value at ``place`` in a flattened array. Any place is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *map(ir.IntType(32), (0, 3, 1)))  # read, keep, data
        return context.get_dummy_value()

    return types.none(array, types.intp), generate


@intrinsic
def uniform(_: Any, seed: Any, index: Any) -> Any:
    """Values in [0, 1) for the positions ``index`` to ``index + 15``: a hash, so a backward pass can redraw them."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        seeds, start = (_broadcast(builder, builder.trunc(value, ir.IntType(32))) for value in arguments)
        bits = builder.xor(builder.mul(builder.add(start, _LANE_NUMBERS), _ints(0x9E3779B1)), seeds)
        for shift, multiplier in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):  # MurmurHash3's finaliser
            bits = builder.mul(builder.xor(bits, builder.lshr(bits, _ints(shift))), _ints(multiplier))
        return builder.fmul(
            builder.sitofp(builder.lshr(bits, _ints(8)), _FLOATS), ir.Constant(_FLOATS, [2.0**-24] * LANES)
        )

    return _vector(types.int64, types.int64), generate


@inline
def load(matrix: Array, row: int, column: int) -> Vector:
    return load_or(matrix, row, column, 0.0)


@inline
def load_one(matrix: Array, row: int, column: int) -> float:
    """One value, from either number format."""
    return total(where_greater(_lane_numbers(0.0), 0.0, 0.0, load(matrix, row, column)))


@inline
def store_one(matrix: Array, row: int, column: int, value: float) -> None:
    store(matrix, row, column, where_greater(_lane_numbers(0.0), 0.0, load(matrix, row, column), value))


@inline
def add_to(matrix: Array, row: int, column: int, vector: Vector) -> None:
    store(matrix, row, column, load(matrix, row, column) + vector)


@inline
def dot(a: Array, a_row: int, b: Array, b_row: int) -> float:
    products = splat(0.0)
    for column in range(0, a.shape[1], LANES):
        products += load(a, a_row, column) * load(b, b_row, column)
    return total(products)


@inline
def prefetch_row(matrix: Array, row: int) -> None:
    for column in range(0, matrix.shape[1], LANES):
        prefetch(matrix, row * matrix.shape[1] + column)


@inline
def exp(x: Vector) -> Vector:
    """``exp(x)`` for ``x <= 0``, to a relative 3e-6. It stops at exp(-60), clear of slow subnormal numbers."""
    x = maximum(x, -60.0)
    doublings = _nearest(x * 1.4426950408889634)
    rest = x - doublings * 0.6931471805599453
    series = 1.0 + rest * (1.0 + rest * (0.5 + rest * (1 / 6 + rest * (1 / 24 + rest * (1 / 120)))))
    return series * _power_of_two(doublings)
