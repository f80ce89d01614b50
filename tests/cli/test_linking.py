"""What each built file may link and export, as docs/architecture.md lays down."""

import re

import pytest
from conftest import BUILD, ROOT, run

LIBC = {"libc.so.6", "libm.so.6"}
MAY_LINK = {
    "lib/libkernwright.so": LIBC,
    "lib/libkernwright-mc.so": LIBC,
    "lib/libkernwright-vulkan.so": LIBC | {"libvulkan.so.1"},
    "lib/libkernwright-opt.so": LIBC | {"libLLVM.so.22.1"},
    "libexec/kernwright/compiler": set(),
    "libexec/kernwright/trial-parse": LIBC | {"libkernwright-mc.so.0"},
    "bin/kernwright": LIBC | {"libkernwright.so.0"},
    "bin/kernwright-mca": set(),
}


def symbols(part, *flags):
    listing = run("nm", "--format=just-symbols", "--quiet", *flags, BUILD / part).stdout
    return {name.partition("@")[0] for name in listing.split()}


def matching(pattern, names):
    return sorted(name for name in names if re.search(pattern, name))


def public_names():
    headers = "".join(path.read_text() for path in (ROOT / "include/kernwright").glob("*.h"))
    return set(re.findall(r"KW_API\b[^;(]*?\b(kw_\w+)\(", headers))


@pytest.mark.parametrize("part", MAY_LINK)
def test_needs_only_what_it_may(part):
    if "vulkan" in part and not (BUILD / part).exists():
        pytest.skip("built without Vulkan")
    needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "--dynamic", BUILD / part).stdout)
    assert {name for name in needed if not name.startswith("ld-linux")} <= MAY_LINK[part]


@pytest.mark.parametrize("part", ["lib/libkernwright.so", "lib/libkernwright.a", "bin/kernwright"])
def test_the_core_holds_no_llvm(part):
    names = symbols(part)
    assert "kw_error_create" in names
    assert matching(r"^(LLVM|mlir[A-Z]|_ZN?K?4(llvm|mlir))", names) == []


def test_the_core_exports_only_its_api():
    exported = symbols("lib/libkernwright.so", "--dynamic", "--defined-only")
    assert "kw_module_compile" in exported
    assert matching(r"^(?!__jit_debug_|libkernwright)", exported - public_names()) == []


def test_the_mc_library_hides_its_llvm():
    exported = symbols("lib/libkernwright-mc.so", "--dynamic", "--defined-only")
    assert exported
    assert matching(r"^(?!kw_)", exported) == []


def test_the_command_line_uses_only_the_public_api():
    imported = matching("^kw_", symbols("bin/kernwright", "--dynamic", "--undefined-only"))
    assert "kw_function_call" in imported
    assert set(imported) <= public_names()


def test_the_simulator_is_not_llvms():
    names = symbols("bin/kernwright-mca")
    assert matching(r"^_ZN4llvm3mca12InstrBuilder", names)
    assert matching(r"^_ZN4llvm3mca\d+(Pipeline|\w+Stage|\w+View|Scheduler)[\dCD]", names) == []


def test_cxx_stays_in_the_bridge():
    assert {path.parent.name for path in (ROOT / "src").rglob("*.cpp")} == {"bridge"}


def test_nothing_depends_on_the_command_line():
    users = [path for path in (ROOT / "src").rglob("*.[ch]*") if '"cli/' in path.read_text()]
    assert {path.relative_to(ROOT / "src").parts[0] for path in users} == {"cli", "mca"}
