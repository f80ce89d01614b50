"""The source's own loops: what each kind becomes, and that its results keep their bits."""

import re

import kernwright
import numpy as np
import pytest
from conftest import ROOT

RANDOM = np.random.default_rng(0)
M, V = "memref<?x?xf64>", "memref<?xf64>"


def function(parameters, body):
    constants = "\n".join(f"%c{i} = arith.constant {i} : index" for i in (0, 1))
    return f"func.func @main({parameters}) {{\n{constants}\n{body}\nreturn\n}}"


def numbers(*shape):
    return RANDOM.uniform(0.5, 1.5, shape)


def remarks(source, **options):
    return "\n".join(text for text, *_ in kernwright.compile(source, **options).remarks)


def assert_same_bits(source, arguments, **options):
    """Holds the arrays that compiled code leaves to the interpreter's."""
    results = []
    for way in {"interpret": True}, {"threads": 3, **options}:
        own = [a.copy() if isinstance(a, np.ndarray) else a for a in arguments]
        kernwright.compile(source, **way).main(*own)
        results.append([a.tobytes() for a in own if isinstance(a, np.ndarray)])
    assert results[0] == results[1]


def product(step="arith.addf %s, %p", flags=""):
    return function(
        f"%c: {M}, %a: {M}, %b: {M}, %n: index",
        f"""scf.for %i = %c0 to %n step %c1 {{
          scf.for %j = %c0 to %n step %c1 {{
            %zero = arith.constant 0.0 : f64
            %sum = scf.for %k = %c0 to %n step %c1 iter_args(%s = %zero) -> f64 {{
              %x = memref.load %a[%i, %k] : {M}
              %y = memref.load %b[%k, %j] : {M}
              %p = arith.mulf %x, %y {flags} : f64
              %t = {step} {flags} : f64
              scf.yield %t : f64
            }}
            memref.store %sum, %c[%i, %j] : {M}
          }}
        }}""",
    )


FLAT_PRODUCT = function(
    f"%c: {V}, %a: {V}, %b: {V}, %n: i32",
    f"""%zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    scf.for %i = %zero to %n step %one : i32 {{
      scf.for %k = %zero to %n step %one : i32 {{
        scf.for %j = %zero to %n step %one : i32 {{
          %row = arith.muli %i, %n : i32
          %other = arith.muli %n, %k : i32
          %ij = arith.addi %row, %j : i32
          %ik = arith.addi %k, %row : i32
          %kj = arith.addi %other, %j : i32
          %at_c = arith.index_cast %ij : i32 to index
          %at_a = arith.index_cast %ik : i32 to index
          %at_b = arith.index_cast %kj : i32 to index
          %s = memref.load %c[%at_c] : {V}
          %x = memref.load %a[%at_a] : {V}
          %y = memref.load %b[%at_b] : {V}
          %p = arith.mulf %x, %y : f64
          %t = arith.subf %s, %p : f64
          memref.store %t, %c[%at_c] : {V}
        }}
      }}
    }}""",
)


def while_below(counter, body):
    return f"""memref.store %c0, %{counter}_[] : memref<index>
    scf.while : () -> () {{
      %now = memref.load %{counter}_[] : memref<index>
      %more = arith.cmpi slt, %now, %n : index
      scf.condition(%more)
    }} do {{
      %{counter} = memref.load %{counter}_[] : memref<index>
      {body}
      %{counter}_next = arith.addi %{counter}, %c1 : index
      memref.store %{counter}_next, %{counter}_[] : memref<index>
      scf.yield
    }}"""


ADD_TERM = f"""%x = memref.load %a[%i, %j] : {M}
    %old = memref.load %sum[] : memref<f64>
    %new = arith.addf %old, %x : f64
    memref.store %new, %sum[] : memref<f64>"""
ROW_SUM = f"""memref.store %first, %sum[] : memref<f64>
    {while_below("j", ADD_TERM)}
    %total = memref.load %sum[] : memref<f64>
    memref.store %total, %y[%i] : {V}"""
VARIABLES_ON_THE_STACK = function(
    f"%y: {V}, %a: {M}, %first: f64, %n: index",
    f"""%i_ = memref.alloca() : memref<index>
    %j_ = memref.alloca() : memref<index>
    %sum = memref.alloca() : memref<f64>
    {while_below("i", ROW_SUM)}""",
)

# Each row sums its elements until the sum passes a limit, and then some more, up to its diagonal.
EARLY_EXIT = function(
    f"%y: {V}, %a: {M}, %limit: f64, %n: index",
    f"""scf.for %j = %c0 to %n step %c1 {{
      %first = memref.load %y[%j] : {V}
      %end, %sum = scf.while (%i = %c0, %s = %first) : (index, f64) -> (index, f64) {{
        %low = arith.cmpf olt, %s, %limit : f64
        %inside = arith.cmpi slt, %i, %n : index
        %more = arith.andi %low, %inside : i1
        scf.condition(%more) %i, %s : index, f64
      }} do {{
      ^bb0(%i: index, %s: f64):
        %next = arith.addi %i, %c1 : index
        %root = math.sqrt %s : f64
        %t = arith.addf %s, %root : f64
        scf.yield %next, %t : index, f64
      }}
      %all = scf.for %i = %c0 to %j step %c1 iter_args(%s = %sum) -> f64 {{
        %x = memref.load %a[%i, %j] : {M}
        %large = arith.cmpf ogt, %x, %first : f64
        %t = scf.if %large -> f64 {{
          memref.store %s, %a[%i, %j] : {M}
          %u = arith.divf %s, %x : f64
          scf.yield %u : f64
        }} else {{
          scf.yield %s : f64
        }}
        scf.yield %t : f64
      }}
      memref.store %all, %y[%j] : {V}
    }}""",
)


def sweep(source, target):
    return f"""affine.for %i = 1 to affine_map<()[n] -> (n - 1)>()[%n] {{
      affine.for %j = 1 to affine_map<()[n] -> (n - 1)>()[%n] {{
        %up = affine.load %{source}[%i - 1, %j + 1] : {M}
        %left = affine.load %{source}[%i, %j - 1] : {M}
        %down = affine.load %{source}[%i + 1, %j] : {M}
        %two = arith.addf %up, %left : f64
        %mean = arith.divf %two, %down : f64
        affine.store %mean, %{target}[%i, %j] : {M}
      }}
    }}"""


def stencil(*sweeps):
    body = "\n".join(sweep(*arrays) for arrays in sweeps)
    return function(f"%a: {M}, %b: {M}, %n: index", f"affine.for %t = 0 to 9 {{\n{body}\n}}")


def dynamic_nest(name, size):
    source = (
        (ROOT / f"bench/nests/{name}.mlir").read_text().replace(f"@{name}(", "@main(%n: index, ")
    )
    return source.replace(f"to {size}", "to %n").replace(f"{size}x", "?x")


def best_split(loops):
    """Each interval starts from its neighbour. A branch keeps the cheapest split."""
    table = "memref<?x?xi32>"
    return function(
        f"%m: {table}, %n: index",
        f"""{loops}
          %before = arith.subi %j, %c1 : index
          %left = memref.load %m[%i, %before] : {table}
          %own = memref.load %m[%j, %i] : {table}
          %first = arith.addi %left, %own : i32
          memref.store %first, %m[%i, %j] : {table}
          scf.for %k = %i to %j step %c1 {{
            %next = arith.addi %k, %c1 : index
            %x = memref.load %m[%i, %k] : {table}
            %y = memref.load %m[%next, %j] : {table}
            %split = arith.addi %x, %y : i32
            %best = memref.load %m[%i, %j] : {table}
            %better = arith.cmpi slt, %split, %best : i32
            scf.if %better {{
              memref.store %split, %m[%i, %j] : {table}
            }}
          }}
        }}}}""",
    )


BY_ROW = """scf.for %done = %c0 to %n step %c1 {
    %after = arith.subi %n, %done : index
    %i = arith.subi %after, %c1 : index
    scf.for %j = %after to %n step %c1 {"""
BY_LENGTH = """scf.for %length = %c1 to %n step %c1 {
    %starts = arith.subi %n, %length : index
    scf.for %i = %c0 to %starts step %c1 {
      %j = arith.addi %i, %length : index"""

ELIMINATION = function(
    f"%a: {M}, %n: index",
    f"""affine.for %k = 0 to %n {{
      affine.for %i = affine_map<(k) -> (k + 1)>(%k) to %n {{
        %below = affine.load %a[%i, %k] : {M}
        %pivot = affine.load %a[%k, %k] : {M}
        %factor = arith.divf %below, %pivot : f64
        affine.store %factor, %a[%i, %k] : {M}
        affine.for %j = affine_map<(k) -> (k + 1)>(%k) to %n {{
          %old = affine.load %a[%i, %j] : {M}
          %above = affine.load %a[%k, %j] : {M}
          %term = arith.mulf %factor, %above : f64
          %new = arith.subf %old, %term : f64
          affine.store %new, %a[%i, %j] : {M}
        }}
      }}
    }}""",
)

# Each row is the last one, moved along by a number that its loop loads again in each round.
LOADED_OFFSET = function(
    f"%a: {M}, %offsets: memref<?xi32>, %n: index",
    f"""scf.for %i = %c1 to %n step %c1 {{
      scf.for %j = %c0 to %n step %c1 {{
        %narrow = memref.load %offsets[%i] : memref<?xi32>
        %offset = arith.index_cast %narrow : i32 to index
        %fits = arith.cmpi sge, %j, %offset : index
        scf.if %fits {{
          %last = arith.subi %i, %c1 : index
          %from = arith.subi %j, %offset : index
          %x = memref.load %a[%last, %from] : {M}
          memref.store %x, %a[%i, %j] : {M}
        }}
      }}
    }}""",
)

N = 70
COSTS = RANDOM.integers(0, 900, (N, N), np.int32)
MATRICES = [numbers(N, N) for _ in range(3)]
KINDS = {
    "product": (product(), [*MATRICES, N], "scheduled as a linalg operation"),
    "flat arrays": (FLAT_PRODUCT, [*(m.ravel() for m in MATRICES), N], "as a linalg operation"),
    "variables": (VARIABLES_ON_THE_STACK, [numbers(N), MATRICES[0], 0.1, N], "rounds at a time"),
    "early exit": (EARLY_EXIT, [numbers(N), MATRICES[0], 40.0, N], "rounds at a time"),
    "two sweeps": (stencil("ab", "ba"), [*MATRICES[:2], N], "tiled over time"),
    "in place": (stencil("aa"), [*MATRICES[:2], N], "each behind the last"),
    "triangular": (dynamic_nest("cholesky", 400), [N, *MATRICES[:2]], "cut into tiles"),
    "intervals by row": (best_split(BY_ROW), [COSTS, N], "cut into tiles"),
    "intervals by length": (best_split(BY_LENGTH), [COSTS, N], "cut into tiles"),
    "elimination": (ELIMINATION, [MATRICES[0], N], "cut into tiles"),
    "loaded offset": (LOADED_OFFSET, [MATRICES[0], COSTS[0] % 9, N], "rounds at a time"),
    "crossing": (
        dynamic_nest("floyd", 256),
        [37, RANDOM.integers(-1, 90, (37, 37), np.int32)],
        "split at the round",
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_nest_is_reordered_and_keeps_its_bits(kind):
    source, arguments, outcome = KINDS[kind]
    assert outcome in remarks(source, threads=3)
    assert_same_bits(source, arguments)


def test_arrays_that_overlap_keep_the_sources_order():
    compiled, plain = (kernwright.compile(product(), plain_loops=p).main for p in (False, True))
    ours, theirs = MATRICES[0] / N, MATRICES[0] / N
    compiled(ours[:20], ours[10:], MATRICES[1], 20)
    plain(theirs[:20], theirs[10:], MATRICES[1], 20)
    assert ours.tobytes() == theirs.tobytes()


def test_an_array_whose_rows_overlap_keeps_the_sources_order():
    source = stencil("ab").replace(M, "memref<?x?xf64, strided<[?, 1]>>")
    results = []
    for plain in False, True:
        memory = np.zeros(N * N)
        rows = np.lib.stride_tricks.as_strided(memory, (N, N), (3 * 8, 8))
        kernwright.compile(source, plain_loops=plain).main(MATRICES[0], rows, N)
        results.append(memory.tobytes())
    assert results[0] == results[1]


def test_a_failing_check_fails_where_the_source_does():
    c, a, short = np.zeros((N, N)), MATRICES[0], MATRICES[1][:, : N - 2].copy()
    with pytest.raises(kernwright.Error, match=f"9:.* index {N - 2} is out of bounds"):
        kernwright.compile(product()).main(c, a, short, N)
    assert np.count_nonzero(c) == np.count_nonzero(c[0]) == N - 2


def test_a_load_that_leaves_its_loop_fails_where_the_source_does():
    a = MATRICES[0].copy()
    with pytest.raises(kernwright.Error, match=r"6:.* index 2 is out of bounds"):
        kernwright.compile(LOADED_OFFSET).main(a, np.zeros(2, np.int32), N)
    assert (a[1] == a[0]).all()
    assert (a[2:] == MATRICES[0][2:]).all()


@pytest.mark.parametrize("length", [5, 23, 40, 300])
def test_a_stencils_neighbours_are_cut_from_shared_vectors(length):
    source = function(
        f"%y: {V}, %x: {V}, %n: index",
        f"""affine.for %i = 0 to %n {{
          %near = affine.load %x[%i + 1] : {V}
          %first = affine.load %x[%i] : {V}
          %far = affine.load %x[%i + 4] : {V}
          %two = arith.subf %near, %first : f64
          %three = arith.divf %two, %far : f64
          %root = math.sqrt %far : f64
          %slope = arith.divf %root, %near : f64
          %cube = arith.divf %slope, %first : f64
          %all = arith.divf %cube, %three : f64
          affine.store %all, %y[%i] : {V}
        }}""",
    )
    wide = "llvm -mtriple=x86_64-linux-gnu -mcpu=x86-64-v4"
    assert b"vector.shuffle" in kernwright.emit(source, "buffers", target=wide)
    assert_same_bits(source, [numbers(length), numbers(length + 4), length])


@pytest.mark.parametrize(
    ("source", "options", "fuses"),
    [
        (product(), {}, False),
        (product("arith.subf %s, %p"), {}, False),
        (product(flags="fastmath<reassoc>"), {}, False),
        (product(flags="fastmath<contract>"), {}, True),
        (product(), {"fast_math": True}, True),
    ],
)
def test_a_product_is_fused_only_where_flags_allow(source, options, fuses):
    assert b"GEMM" in kernwright.emit(source, "plan", **options)
    assert (b"fmuladd" in kernwright.emit(source, "buffers", **options)) == fuses


def test_a_parallel_reduce_is_a_product():
    source = function(
        f"%c: {M}, %a: {M}, %b: {M}, %n: index",
        f"""affine.parallel (%i, %j) = (0, 0) to (symbol(%n), symbol(%n)) {{
          %sum = affine.parallel (%k) = (0) to (symbol(%n)) reduce ("addf") -> f64 {{
            %x = affine.load %a[%i, %k] : {M}
            %y = affine.load %b[%k, %j] : {M}
            %p = arith.mulf %x, %y : f64
            affine.yield %p : f64
          }}
          affine.store %sum, %c[%i, %j] : {M}
        }}""",
    )
    assert b"GEMM" in kernwright.emit(source, "plan")
    c = np.empty((N, N))
    kernwright.compile(source).main(c, *MATRICES[:2], N)
    np.testing.assert_allclose(c, MATRICES[0] @ MATRICES[1], rtol=1e-13)


def test_a_remark_names_both_lines_of_a_dependence():
    source = dynamic_nest("floyd", 256)
    lines = source.splitlines()
    found = re.search(r"load at line (\d+) depends on .* store at line (\d+)", remarks(source))
    assert "affine.load" in lines[int(found[1]) - 1]
    assert "affine.store" in lines[int(found[2]) - 1]


def test_a_check_on_loaded_indexes_keeps_the_order():
    source = (ROOT / "bench/nests/spmv.mlir").read_text()
    assert re.search(r"keep their order: the check at line \d+", remarks(source))


def test_a_small_nest_is_left_alone():
    assert b".loops" not in kernwright.emit(product().replace("?", "8"), "buffers")


def test_noalias_reaches_llvm_and_keeps_stores_before_a_failure():
    source = function(
        f"%y: {V} {{llvm.noalias}}, %x: {V}, %i: index",
        f"""%one = arith.constant 1.0 : f64
        memref.store %one, %y[%c0] : {V}
        %loaded = memref.load %x[%i] : {V}
        memref.store %loaded, %y[%c0] : {V}""",
    )
    assert re.search(rb"@main\([^)]*noalias", kernwright.emit(source, "llvm"))
    y = np.zeros(1)
    with pytest.raises(kernwright.Error, match="out of bounds"):
        kernwright.compile(source).main(y, np.zeros(1), 1)
    assert y[0] == 1


def test_a_parallel_sum_takes_vectors_and_threads():
    source = f"""func.func @main(%a: {M}, %n: index) -> f64 {{
      %sum = affine.parallel (%i, %j) = (0, 0) to (symbol(%n), symbol(%n)) reduce ("addf") -> f64 {{
        %x = affine.load %a[%i, %j] : {M}
        affine.yield %x : f64
      }}
      return %sum : f64
    }}"""
    assert b"threads: up to" in kernwright.emit(source, "plan")
    a = numbers(700, 700)
    sums = {kernwright.compile(source, threads=count).main(a, 700) for count in (1, 3)}
    assert list(sums) == [pytest.approx(a.sum(), rel=1e-12)]


def test_a_stencil_that_tests_for_edges_needs_no_masks_between_them():
    def add_if(condition, element):
        return f"""affine.if affine_set<(i, j)[n] : ({condition} >= 0)>(%i, %j)[%n] {{
          %x = affine.load %a[{element}] : {M}
          %old = affine.load %b[%i, %j] : {M}
          %new = arith.addf %old, %x : f64
          affine.store %new, %b[%i, %j] : {M}
        }}"""

    neighbours = {"j - 2": "%i, %j - 2", "n - 2 - j": "%i, %j + 1", "i - 1": "%i - 1, %j"}
    body = "\n".join(add_if(*neighbour) for neighbour in neighbours.items())
    source = function(
        f"%a: {M}, %b: {M}, %n: index",
        f"affine.for %i = 0 to %n {{ affine.for %j = 0 to %n {{ {body} }} }}",
    )
    assert b"vector.reduce.or" not in kernwright.emit(source, "buffers")
    assert_same_bits(source, [*MATRICES[:2], N])


def test_a_loop_over_a_clipped_window_is_not_taken_for_a_long_one():
    def scatter(end):
        return function(
            "%a: memref<9000xf64>, %at: memref<9000xindex>",
            f"""%n = arith.constant 9000 : index
            scf.for %i = %c0 to %n step %c1 {{
              %first = memref.load %at[%i] : memref<9000xindex>
              %room = arith.subi %n, %first : index
              %clipped = arith.minsi %room, %c1 : index
              scf.for %j = %c0 to {end} step %c1 {{
                %k = arith.addi %first, %j : index
                %x = memref.load %a[%k] : memref<9000xf64>
                %y = arith.addf %x, %x : f64
                memref.store %y, %a[%k] : memref<9000xf64>
              }}
            }}""",
        )

    assert b"@main.loops" in kernwright.emit(scatter("%room"), "buffers")
    assert b"@main.loops" not in kernwright.emit(scatter("%clipped"), "buffers")
