"""Compiling kernels, and the modules that come of it."""

from __future__ import annotations

import os
import sys
import weakref

from . import _core
from ._imports import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from typing_extensions import Unpack

    from .options import Options, Path, Source


_LARGEST_SOURCE = 2 << 30  # as in the library, which would refuse it only once it is read

# For listeners.py: all code that is loaded, and who is told of more.
_loaded: weakref.WeakSet[_Code] = weakref.WeakSet()
_watchers: list[Callable[[_Code], None]] = []


def _read(source: Source) -> tuple[bytes, bytes]:
    """The content and its name. Any program has a brace or a second line; hardly a path does."""
    if isinstance(source, bytes):
        return source, b"<bytes>"
    if isinstance(source, str) and (
        "\n" in source or ("{" in source and not os.path.exists(source))
    ):
        return source.encode(errors="surrogateescape"), b"<string>"
    with open(os.fspath(source), "rb") as file:
        if os.fstat(file.fileno()).st_size > _LARGEST_SOURCE:
            with importing:
                from .errors import LimitError

            raise LimitError(f"{source} is larger than the limit of {_LARGEST_SOURCE >> 20} MiB")
        return file.read(), os.fsencode(source)


def _plain(options: Options) -> dict[str, Any]:
    """The options as the extension takes them, and as they are pickled."""
    plain: dict[str, Any] = dict(options)
    spec = options.get("target")
    if not isinstance(spec, str) and (spec is not None or "kernwright.target" in sys.modules):
        with importing:
            from .target import Target

        target = Target.current() if spec is None else Target(spec)
        plain["target"] = target and target.text
    for key in _core.list_options:
        if key in plain and not isinstance(plain[key], str | os.PathLike):
            plain[key] = list(plain[key])
    if symbols := options.get("symbols"):
        with importing:
            import ctypes

        plain["symbols"] = {
            name: ctypes.cast(value, ctypes.c_void_p).value or 0 for name, value in symbols.items()
        }
    return plain


class _Code(_core.Code):
    """Loaded code, with what another process needs to load it or compile it again."""

    source: bytes | None
    name: bytes
    options: dict[str, Any]
    callbacks: list[object]  # which must live as long as the code that calls them

    def __reduce__(self) -> tuple[Any, ...]:
        if self.options.get("symbols"):
            raise TypeError("a module with `symbols` holds addresses, and cannot be pickled")
        return _restore, (self.object(), self.source, self.name, self.options)


def _create(
    built: bytes | None, source: bytes | None, name: bytes, options: dict[str, Any]
) -> _Code:
    code = _Code(source or b"" if built is None else built, name, built is not None, options)
    code.source, code.name, code.options = source, name, options
    _loaded.add(code)
    for watcher in tuple(_watchers):
        watcher(code)
    return code


def _open(content: bytes, name: bytes, options: dict[str, Any]) -> _Code:
    """As on the command line, what is compiled already is only loaded."""
    is_built = content.startswith(b"\x7fELF")
    return _create(content if is_built else None, None if is_built else content, name, options)


def _restore(built: bytes, source: bytes | None, name: bytes, options: dict[str, Any]) -> _Code:
    with importing:
        from .errors import UnsupportedError

    try:
        return _create(None if options.get("interpret") else built, source, name, options)
    except UnsupportedError:
        if source is None:
            raise
    if options.get("target"):
        with importing:
            from .target import Target

        options = {**options, "target": Target(options["target"]).on_host().text}
    return _create(None, source, name, options)


class Module:
    """Compiled code. Its functions are its attributes, and also its items, by name.

    It pickles with its machine code and its source. Another machine loads the code if its CPU has
    the features, and otherwise compiles the source for itself. The copy has fresh globals.
    """

    triple: str
    cpu: str
    features: tuple[str, ...]  # those that the code may use
    remarks: list[_core.Remark]  # what the compiler tells of its choices
    from_cache: bool

    def __init__(self, code: _Code) -> None:
        self.triple, self.cpu, self.features, self.remarks, self.from_cache = code.describe()
        vars(self).update((function.__name__, function) for function in code.functions())
        self.__code = code

    def __getitem__(self, name: str) -> _core.Function:
        return self.__code.find(name)

    def __iter__(self) -> Iterator[str]:
        return (function.__name__ for function in self.__code.functions())

    def __len__(self) -> int:
        return len(self.__code.functions())

    def __getattr__(self, name: str) -> _core.Function:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            return self[name]
        except LookupError as error:
            raise AttributeError(str(error)) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Module, (self.__code,)

    def __repr__(self) -> str:
        text = f"<kernwright.Module {os.fsdecode(self.__code.name)}: {', '.join(self)}>"
        return _core.printable(text)


def _wrap(code: _Code, options: Options) -> Module:
    code.callbacks = list(options.get("symbols", {}).values())
    for text, (file, line, _), is_warning in code.describe()[3]:
        if is_warning:
            with importing:
                import warnings

            warnings.warn(f"{file}:{line}: {text}" if file else text, RuntimeWarning, stacklevel=3)
    return Module(code)


def compile(source: Source, **options: Unpack[Options]) -> Module:
    """Compiles MLIR or LLVM IR, or finds it in the cache, and loads it.

    `source` is a path or the program itself. `kernwright.options.Options` lists the options.
    """
    return _wrap(_open(*_read(source), _plain(options)), options)


def load(library: Path | bytes, **options: Unpack[Options]) -> Module:
    """Loads what `export` or `emit(..., "shared")` made. It is code: load only what you trust."""
    built, name = _read(library)
    return _wrap(_create(built, None, name, _plain(options)), options)


def emit(source: Source, stage: str, **options: Unpack[Options]) -> bytes:
    """Compiles without loading, so for any target, and gives one stage.

    The stages are input, tensors, buffers, plan, gpu, spirv, loops, llvm-dialect, passes, llvm,
    optimized, asm, object and shared.
    """
    return _core.emit(*_read(source), stage.encode(), _plain(options))


def export(
    source: Source | Callable[..., object],
    path: Path,
    *arguments: object,
    **options: Unpack[Options],
) -> None:
    """Writes a shared library (.so) or an object (.o) that needs no Kernwright, and its header.

    `source` may be a compiled function, or an adapter's function with `arguments` to call it on.
    """
    plain = _plain(options)
    if callable(source):
        with importing:
            from .frameworks.calls import standalone

        content, name, compiled_with = standalone(source, arguments)
        plain = compiled_with | {key: plain[key] for key in options}
    elif arguments:
        raise TypeError("export takes arguments only for an adapter's function")
    else:
        content, name = _read(source)
    _core.export(content, name, os.fsencode(path), plain)
