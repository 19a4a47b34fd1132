"""Make Python functions into C entry points.

A function's parameters are those of the C function, in order, and each one's annotation says how
it is read. `int` is C's, and an enum stops the process at a value that it lacks. The types below
name a reader, which may take several arguments, such as a matrix and its leading dimension.

A name with a field in braces, such as hipsolver{X}getrf, stands for one function of each type.
"""

import enum
import functools
import inspect
import pickle
from collections.abc import Callable, Iterable, Mapping
from ctypes import c_int32
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias, TypeVar, get_args

from wheelproof.emulator.libraries import caller
from wheelproof.emulator.libraries.arrays import Matrices, Pointer
from wheelproof.emulator.libraries.caller import Unsupported

_Function = TypeVar("_Function", bound=Callable[..., None])
_DESCRIPTION_BYTES = 1000
"""As in native/libraries.h."""

_FIELDS = {
    "float32": {"X": "S", "x": "s", "sy": "sy", "or": "or"},
    "float64": {"X": "D", "x": "d", "sy": "sy", "or": "or"},
    "complex64": {"X": "C", "x": "c", "sy": "he", "or": "un"},
    "complex128": {"X": "Z", "x": "z", "sy": "he", "or": "un"},
}
_REAL_PART = {"complex64": "float32", "complex128": "float64"}


class Arguments:
    """Those of one call. Each method takes the next few."""

    def __init__(self, words: Iterable[int], dtype: str) -> None:
        self._words = iter(words)
        self.dtype = dtype

    def word(self) -> int:
        return next(self._words)

    def integer(self) -> int:
        return c_int32(self.word()).value

    def pointer(self, dtype: str | None = None, is_list: bool = False) -> Pointer:
        return Pointer(self.word(), dtype or self.dtype, is_list)

    def member(self, choices: type[enum.Enum]) -> enum.Enum:
        number = self.integer()
        try:
            return choices(number)
        except ValueError:
            raise Unsupported(f"{choices.__name__} {number}") from None

    def description(self) -> Any:
        return description_in(self.word())


def description_in(handle: int) -> Any:
    return pickle.loads(caller.read([handle], _DESCRIPTION_BYTES))


def describe(handle: int, description: object) -> None:
    """Keep something in a descriptor or a plan, for `description_in`."""
    data = pickle.dumps(description)
    assert len(data) <= _DESCRIPTION_BYTES
    caller.write([handle], data)


Reader: TypeAlias = Callable[[Arguments], Any]

Word = Annotated[int, Arguments.word]
"""64 bits: a size, or a pointer that is not followed."""
Scalar = Annotated[complex, lambda it: it.pointer().numbers()[0]]
"""By its address on the host, which is read before the call returns."""
Values = Annotated[Pointer, Arguments.pointer]
Reals = Annotated[Pointer, lambda it: it.pointer(_REAL_PART.get(it.dtype))]
Ints = Annotated[Pointer, lambda it: it.pointer("int32")]
Sizes = Annotated[Pointer, lambda it: it.pointer("uint64")]
Matrix = Annotated[Matrices, lambda it: Matrices(it.pointer(), it.integer())]
Workspace = Annotated[object, lambda it: (it.word(), it.integer())]
"""An address and a size."""


def listed(arguments: Arguments) -> Matrices:
    """Read a Matrix that is given as an array of pointers."""
    return Matrices(arguments.pointer(is_list=True), arguments.integer())


def strided(arguments: Arguments) -> Matrices:
    """Read a Matrix that is followed by the step to the next of its batch."""
    return Matrices(arguments.pointer(), arguments.integer(), arguments.word())


def fixed(value: object) -> Reader:
    """Return a reader for a parameter that the C function lacks."""
    return lambda _: value


ONE, ABSENT = fixed(1), fixed(None)


@dataclass(frozen=True)
class EntryPoint:
    function: Callable[..., None]
    readers: list[Reader]
    dtype: str
    is_work: bool

    def bind(self, words: Iterable[int]) -> Callable[[], None]:
        arguments = Arguments(words, self.dtype)
        return functools.partial(self.function, *[read(arguments) for read in self.readers])


ENTRY_POINTS: dict[str, EntryPoint] = {}


def work(name: str, **readers: Reader) -> Callable[[_Function], _Function]:
    """Declare a call that computes. It runs on the stream of its first argument, so maybe later.

    `readers` take the place of those parameters' annotations.
    """
    return functools.partial(_declare, name, readers, True)


def query(name: str, **readers: Reader) -> Callable[[_Function], _Function]:
    """Declare a call that only sets or tells something, and does so at once."""
    return functools.partial(_declare, name, readers, False)


def _declare(
    name: str, special: Mapping[str, Reader], is_work: bool, function: _Function
) -> _Function:
    parameters = inspect.signature(function).parameters.values()
    readers = [special.get(it.name) or _reader_for(it.annotation) for it in parameters]
    for dtype, fields in _FIELDS.items():
        ENTRY_POINTS[name.format_map(fields)] = EntryPoint(function, readers, dtype, is_work)
    return function


def _reader_for(annotation: Any) -> Reader:
    if annotation is int:
        return Arguments.integer
    if isinstance(annotation, enum.EnumType):
        return lambda arguments: arguments.member(annotation)  # type: ignore[arg-type]
    reader: Reader = get_args(annotation)[1]
    return reader


def needs_no_workspace(name: str, position: int, dtype: str, size: int = 0) -> None:
    """Declare a call that tells a workspace's size, through the argument at `position`."""

    def pointer(arguments: Arguments) -> Pointer:
        return [arguments.pointer(dtype) for _ in range(position + 1)][-1]

    @query(name, answer=pointer)
    def tell(answer: Pointer) -> None:
        answer.write(size)
