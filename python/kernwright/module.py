"""Compiling kernels, and the modules that come of it."""

from __future__ import annotations

import _thread
import os
import sys
import weakref

from . import _core
from ._imports import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any, Unpack

    from .options import Options, Path, Source, Weights


_ELF = b"\x7fELF"
_LARGEST_SOURCE = 2 << 30  # as in the library, which would refuse it only once it is read
_LARGE_SOURCE = 1 << 20  # from which the library does better to read the file itself

# For listeners.py: all code that is loaded, and who is told of more.
_loaded: weakref.WeakSet[_Code] = weakref.WeakSet()
_watchers: list[Callable[[_Code], None]] = []


def _is_text(source: Source) -> bool:
    """Any program has a brace or a second line; hardly a path does."""
    return isinstance(source, str) and (
        "\n" in source or ("{" in source and not os.path.exists(source))
    )


def _read(source: Source) -> tuple[bytes, bytes]:
    """The content and its name. A module goes as text, which outlasts versions of MLIR better."""
    if isinstance(source, bytes):
        return source, b"<bytes>"
    if hasattr(source, "operation"):
        return source.operation.get_asm(binary=True, enable_debug_info=True), b"<module>"
    if isinstance(source, str) and _is_text(source):
        return source.encode(errors="surrogateescape"), b"<string>"
    with open(os.fspath(source), "rb") as file:
        if os.fstat(file.fileno()).st_size > _LARGEST_SOURCE:
            with importing:
                from .errors import LimitError

            raise LimitError(f"{source} is larger than the limit of {_LARGEST_SOURCE >> 20} MiB")
        return file.read(), os.fsencode(source)


def _is_large_file(source: Source) -> bool:
    if not isinstance(source, str | os.PathLike) or _is_text(source):
        return False
    if not _LARGE_SOURCE <= os.stat(source).st_size <= _LARGEST_SOURCE:
        return False
    with open(source, "rb") as file:
        return file.read(4) != _ELF


def _split_weights(weights: Any) -> tuple[list[str], dict[str, Any], bytes]:
    """The paths, the arrays and the bytes."""
    is_one = isinstance(weights, str | os.PathLike | bytes) or hasattr(weights, "items")
    paths, arrays, saved = [], {}, b""
    for each in [weights] if is_one else weights or []:
        if hasattr(each, "items"):
            for name, array in each.items():
                arrays[name] = array.detach() if getattr(array, "requires_grad", False) else array
        elif isinstance(each, list):
            paths += each
        elif not isinstance(each, bytes):
            paths.append(os.fspath(each))
        elif saved and each:
            raise TypeError("only one of the weights may be bytes")
        else:
            saved = saved or each
    return paths, arrays, saved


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
    if "weights" in plain:
        plain["weights"] = _split_weights(plain["weights"])
    if symbols := options.get("symbols"):
        with importing:
            import ctypes

        plain["symbols"] = {
            name: ctypes.cast(value, ctypes.c_void_p).value or 0 for name, value in symbols.items()
        }
    return plain


class _Code(_core.Code):
    """Loaded code, with what another process needs to load it or compile it again."""

    source: bytes | None  # less any weights that it held
    name: bytes
    given: dict[str, Any]
    callbacks: list[object]  # which must live as long as the code that calls them
    updating: _thread.LockType

    @property
    def options(self) -> dict[str, Any]:
        """Those with which `source` gives this code, with its weights as they are now."""
        has_weights = self.describe_weights()[0]
        return {**self.given, "weights": ([], {}, self.object())} if has_weights else self.given

    def __reduce__(self) -> tuple[Any, ...]:
        if self.given.get("symbols"):
            raise TypeError("a module with `symbols` holds addresses, and cannot be pickled")
        built = b"" if self.given.get("interpret") and self.source else self.object()
        return _restore, (built, self.source, self.name, self.given)


def _create(
    built: bytes | None, source: bytes | None, name: bytes, options: dict[str, Any]
) -> _Code:
    """With neither `built` nor `source`, the source is the file of that name."""
    code = _Code(source if built is None else built, name, built is not None, options)
    source = code.describe_weights()[1] or source
    if source is None and built is None:
        source = _read(os.fsdecode(name))[0]
    if built is not None or not options.get("interpret"):
        options = {key: value for key, value in options.items() if key != "weights"}
    code.source, code.name, code.given = source, name, options
    code.updating = _thread.allocate_lock()
    _loaded.add(code)
    for watcher in tuple(_watchers):
        watcher(code)
    return code


def _open(content: bytes, name: bytes, options: dict[str, Any]) -> _Code:
    """As on the command line, what is compiled already is only loaded."""
    is_built = content.startswith(_ELF)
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
    return _create(None, source, name, {"weights": ([], {}, built), **options})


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

    def set_weights(self, weights: Weights | None = None) -> None:
        """Replaces the weights that are given, with no compile.

        The others are read again, so with no argument this takes in changes to the arrays.
        """
        code, (paths, arrays, saved) = self.__code, _split_weights(weights)
        with code.updating:
            code.set_weights({"weights": (paths, arrays, saved)})
            if code.given.get("interpret"):
                old = code.given.get("weights", ([], {}, b""))
                merged = (paths or old[0], old[1] | arrays, saved or old[2])
                code.given = {**code.given, "weights": merged}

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

    `source` is a path, the program itself, or a module of MLIR's Python bindings.
    `kernwright.options.Options` lists the options.
    """
    if _is_large_file(source):
        path: Any = source
        return _wrap(_create(None, None, os.fsencode(path), _plain(options)), options)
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
    The target may list CPUs, as in "-mcpu=x86-64-v2,x86-64-v3"; a machine runs the best it can.
    """
    spec = options.get("target")
    if isinstance(spec, dict) and "mcpu" in spec:  # a Target has only one CPU
        with importing:
            import json

        cpus = spec["mcpu"] if isinstance(spec["mcpu"], str) else ",".join(spec["mcpu"])
        options["target"] = json.dumps(spec | {"mcpu": cpus}, default=lambda host: host.export())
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
