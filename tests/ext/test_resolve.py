import re
from unittest import mock

import jax
import numpy as np
import pytest

import jaxalg
from benchmarks.ext import broken_theorems
from jaxalg import ext, steenrod
from jaxalg._backend import SERIAL, kernels_in
from jaxalg.ext._engine import Composite, FreeMap, Sum, Terms, engine, memory, runs_of, solver
from jaxalg.steenrod import A
from jaxalg.steenrod._core import trimmed
from tests import compiler, launches, oracles
from tests.ext.checks import C2, JOKER, TOGETHER, chart_of, differentials
from tests.tiers import not_on_gpu

BACKENDS = "portable", "gpu"
pytestmark = TOGETHER


def nassau_profile(s, t):
    chosen = ()
    for p in [(1,), (1, 1), (2, 1), (2, 1, 1), (2, 2, 1)]:
        if s < 2 or t < (2 ** len(p) - 1) * (s + 1) + oracles.degree([2**k - 1 for k in p]):
            break
        chosen = p
    return chosen


@pytest.mark.parametrize(("cap", "profile_at"), [(None, nassau_profile), ((), lambda s, t: ())])
def test_differentials_are_the_textbook_ones(cap, profile_at, backend):
    d = oracles.sphere_resolution(18, 6, profile_at)

    def label(s, g):
        t = d[s][g][0]
        return t - s, s, sum(u == t for u, _ in d[s][:g])

    expected = {
        label(s, g): {(label(s - 1, h), r) for h, r in terms}
        for s in range(len(d))
        for g, (_, terms) in enumerate(d[s])
    }
    found = differentials(ext.resolve(ext.sphere(), 18, 6, max_profile=cap))
    assert {x: {(y, r) for y in dx for r in dx[y]} for x, dx in found.items()} == expected


@pytest.mark.exhaustive
@pytest.mark.parametrize("cells", [({"x": 0}, []), JOKER])
def test_every_profile_gives_the_same_ext(cells, backend):
    module = ext.cell_module(*cells).shift(-7)
    charts = [chart_of(module, 38, 9, max_profile=cap) for cap in (None, (2, 1), ())]
    assert charts[0] == charts[1] == charts[2]


@pytest.mark.exhaustive
def test_low_filtrations_far_out_are_as_adams_found_them(backend):
    """Here runs take several words, and A(3) serves."""
    top = 135 if backend == "portable" else 260
    ones = [2**i - 1 for i in range(9)]
    twos = [x + y for i, x in enumerate(ones) for j, y in enumerate(ones[: i + 1]) if j != i - 1]
    expected = {(n, s): 1 for s, stems in enumerate([[0], ones, twos]) for n in stems if n <= top}
    assert chart_of(ext.sphere(), top, 2) == expected


@pytest.mark.smoke
def test_differentials_compose_to_zero_and_count_the_module(backend):
    module = ext.cell_module(*JOKER)
    resolution = ext.resolve(module, 20, 21)
    d = differentials(resolution)
    for dx in d.values():
        total = set()
        for y, left in dx.items():
            for z, right in d[y].items():
                for r, s in ((r, s) for r in left for s in right):
                    total ^= {(z, t) for t in oracles.milnor_formula(r, s)}
        assert not total
    for t in range(21):
        free = [(-1) ** s * steenrod.dimension(t - n - s) for n, s, _ in d if n + s <= t]
        assert sum(free) == module.dimension(t)


@not_on_gpu
def test_extending_in_any_order_gives_the_same(backend):
    module = ext.cell_module(*C2)
    resolution = ext.resolve(module, 0, 0).extend(25, 3).extend(4, 12)
    assert resolution.dimension(25, 3) == resolution.dimension(-5, 99) == 0
    with pytest.raises(ValueError, match="stem 5 in filtration 4 is not computed"):
        resolution.dimension(5, 4)
    with pytest.raises(ValueError, match="not computed"):
        resolution.h_products(2, 2, 3)
    assert differentials(resolution.extend(25, 12)) == differentials(ext.resolve(module, 25, 12))


def test_the_engine_applies_maps(backend):
    """A map that multiplies each generator by Sq(2) takes dx to its terms times Sq(2)."""
    resolution, runs = ext.resolve(ext.sphere(), 12, 3), runs_of(A())
    _, d1, d2, d3 = resolution._state.d
    square = np.array([[2] + [0] * 8])

    def operations(degree):
        return d1.operation_degrees(degree, d1.below(degree + 1))

    f = FreeMap(d1, [t + 2 for t in d1.degrees])
    f.values = [
        runs.vector(operations(t), Terms(np.array([g]), square, np.ones(1)))
        for g, t in enumerate(f.degrees)
    ]
    images = [Sum(d1, t + 2, [Composite(f, d2, k)]) for k, t in enumerate(d2.degrees)]
    zeros = [Sum(d1, t, [Composite(d2, d3, k)]) for k, t in enumerate(d3.degrees)]
    found = engine.Engine(A(), 20).apply(images + zeros)

    assert len(zeros) > 3 and not np.concatenate(found[len(images) :]).any()
    for t, dx, image in zip(d2.degrees, d2.values, found, strict=False):
        expected = set()
        for g, r, _ in zip(*runs.terms(operations(t), dx), strict=True):
            expected ^= {(g, x) for x in oracles.milnor_formula(r.tolist(), (2,))}
        generators, exponents, _ = runs.terms(operations(t + 2), image)
        assert set(zip(generators, trimmed(exponents), strict=True)) == expected
    assert sum(x.any() for x in found) > 3


@pytest.mark.parametrize("prime", [2, pytest.param(3, marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize("full", ["records", "matrices"])
def test_full_memory_changes_nothing(full, prime, monkeypatch, backend):
    job = ext.sphere(prime=prime), 24 * (prime - 1), 8
    expected, solve, solvers = differentials(ext.resolve(*job)), solver.Eliminator.solve, []

    def solve_a_few(self, equations):
        solvers.append(self)
        if len(solvers) % 6 == 0:
            self._memory.reserve(full, 2**30)
        return solve(self, equations)

    monkeypatch.setattr(solver.Eliminator, "solve", solve_a_few)
    assert differentials(ext.resolve(*job)) == expected
    assert len(set(solvers)) > 5 if full == "records" else len(set(solvers)) == 1


def test_vectors_are_freed_between_verbs(monkeypatch, backend):
    expected = differentials(ext.resolve(ext.sphere(), 24, 8))
    monkeypatch.setattr(memory.Memory, "share_used", lambda *_: 1)
    assert differentials(ext.resolve(ext.sphere(), 24, 8)) == expected


@pytest.mark.parametrize("statistics", [None, {}, {"bytes_limit": 0}])
def test_memory_grows_to_a_limit(statistics, monkeypatch):
    sizes, device = [], mock.Mock(memory_stats=lambda: statistics)
    monkeypatch.setattr(engine, "place_for_warps", lambda: (None, device))
    monkeypatch.setattr(solver.Eliminator, "__init__", lambda *args: sizes.append(args[-1]))
    monkeypatch.setattr(
        solver.Eliminator, "pivots", mock.Mock(side_effect=memory.Full("its matrices"))
    )

    with pytest.raises(MemoryError, match=r"more than 5\.9 GB: its mat"):
        engine.Engine(A(), 10).pivots(["a piece"])
    assert sizes == [2**22, 2**24, 2**26, 2**28]


def test_a_device_that_is_out_of_memory_is_asked_for_less(monkeypatch):
    sizes = []

    def refuse(*args):
        sizes.append(args[-1])
        raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory allocating 9 bytes.")

    monkeypatch.setattr(solver.Eliminator, "__init__", refuse)
    with pytest.raises(MemoryError, match="no room"):
        engine.Engine(A(), 110).pivots(["a piece"])
    assert sizes == [2**24, 2**23, 2**22]
    with pytest.raises(MemoryError):
        ext.resolve(ext.sphere(), 200, 1)
    assert sizes[3:] == [2**22]  # a low range starts small, however far out it goes


def test_resolving_with_jit_disabled():
    with jax.disable_jit():
        assert ext.resolve(ext.sphere(), 3).dimension(3, 3) == 1


def test_the_benchmark_notices_a_wrong_dimension():
    right = chart_of(ext.sphere(), 24, 8)
    assert not broken_theorems(right, 24, 8)
    for at, theorem in ((24, 2), "three lines"), ((12, 8), "vanishing"), ((14, 4), "Euler"):
        assert theorem in str(broken_theorems(right | {at: 2}, 24, 8))


def test_a_wrong_bit_is_noticed(backend):
    resolution = ext.resolve(ext.sphere(), 10, 4)
    d = resolution._state.d[2]
    d.values[d.at(5)[0]][0] ^= 1
    with pytest.raises(ArithmeticError, match="not exact"):
        resolution.extend(20, 4)


@pytest.mark.smoke
def test_known_products_in_the_sphere(backend):
    sphere = ext.resolve(ext.sphere(), 34, 9)
    h0, h1, h2, h3, h4 = map(sphere.h, range(5))
    (c0,), (d0,), (e0,), (g,) = (sphere.basis(*at) for at in [(8, 3), (14, 4), (17, 4), (20, 4)])
    assert h1**3 == h0**2 * h2 and h2**3 == h1**2 * h3 and h3**3 == h2**2 * h4
    assert h1**3 and h0**3 * h3 and h0**7 * h4
    assert not any([h0 * h1, h0**4 * h3, h0 * h2**2, h1**4, h3 * d0])
    assert c0**2 == h1**2 * d0 and e0**2 == d0 * g and h2 * e0 == h0 * g
    assert c0**2 and e0**2 and not e0**2 + d0 * g


@pytest.mark.parametrize("algebra", [A(), A(2)], ids=repr)
@not_on_gpu
def test_lifting_agrees_with_reading_off_h_products(algebra, backend):
    sphere = ext.resolve(ext.sphere(algebra), 8, 3)
    moore = ext.resolve(ext.cell_module(*C2, algebra=algebra).shift(-2), 18, 7)
    rows = 0
    for stem, s in [(0, 1), (5, 2), (7, 3), (13, 4), (14, 5)]:
        for i in range(3):
            for x, row in zip(moore.basis(stem, s), moore.h_products(i, stem, s), strict=True):
                assert (sphere.h(i) * x).coefficients == tuple(row)
                rows += row.any()
    assert rows > 3
    (bottom,), (c0,) = moore.basis(-2, 0), sphere.basis(8, 3)
    product = sphere.h(1) * (bottom * c0)
    assert product and product == c0 * (sphere.h(1) * bottom)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda r: ext.resolve("S_2", 5), TypeError, "ext.sphere"),
        (lambda r: r.extend(10**9), ValueError, "stem must be from 0 to 509"),
        (lambda r: r.extend(5, 10**9), ValueError, "filtration must be from 0 to 1000"),
        (lambda r: r.extend(5.0), TypeError, "integer"),
        (lambda r: ext.resolve(r.module, 5, max_profile=2), TypeError, "such as"),
        (lambda r: r.differential(3, 1, 1), ValueError, "no index 1"),
        (lambda r: r.h(2), ValueError, r"no h_2 over A\(1\)"),
        (lambda r: r.h(0) + r.h(1), ValueError, "one bidegree"),
        (lambda r: r.h(1) ** 9, ValueError, "not computed"),
        (lambda r: r.h(0) * ext.resolve(ext.sphere(), 1).h(0), ValueError, "sphere over A"),
        (lambda r: ext.Class(r, 1, 1, (1, 0)), ValueError, "needs 1 coefficients"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(ext.resolve(ext.sphere(A(1)), 4, 4))


@pytest.mark.parametrize("prime", [2, 3])
@pytest.mark.exhaustive
def test_the_cpu_never_copies_its_memory(prime):
    for program, arguments in launches.ext_programs(prime).items():
        shapes = jax.tree.map(
            lambda x, at=arguments[-1]: jax.ShapeDtypeStruct(
                x.shape, x.dtype, sharding=at.sharding
            ),
            arguments,
        )
        compiled = memory._compiled(program, SERIAL, *shapes).result()
        assert compiled.memory_analysis().temp_size_in_bytes < 10**5
        assert not re.search(r"\[\d{6,}[\d,]*\]\S* copy\(", compiled.as_text())


@pytest.mark.compiler
@pytest.mark.any_gpu
def test_kernels_compile():
    from jaxalg._backend.cuda import CUDA

    found = [
        set(kernels_in(compiler.program(jax.tree_util.Partial(program, CUDA), *arguments)))
        for prime in (2, 3)
        for program, arguments in launches.ext_programs(prime).items()
    ]
    assert found == [
        {"ext_build", "ext_panel", "ext_update"},
        {"ext_gather", "ext_correct"},
        {"ext_apply"},
        {"ext_apply_mod_4"},
        {"ext_odd_build", "ext_odd_reduce"},
        {"ext_gather", "ext_odd_correct"},
        {"ext_odd_apply"},
    ]


@pytest.mark.gpu
@pytest.mark.parametrize(("cells", "stem", "cap"), [(({"x": 0}, []), 85, None), (JOKER, 60, ())])
def test_cpu_and_gpu_store_the_same(cells, stem, cap):
    def vectors():
        resolution = ext.resolve(ext.cell_module(*cells), stem, 30, max_profile=cap)
        return [(d.degrees, [x.tobytes() for x in d.values]) for d in resolution._state.d]

    with jaxalg.implementation("pallas"):
        on_gpu = vectors()
    with jax.default_device(jax.devices("cpu")[0]):
        assert vectors() == on_gpu


@pytest.mark.parametrize(("name", "cap"), [("nassau", None), ("milnor", ())])
@not_on_gpu
def test_reference_differentials(name, cap, reference, backend):
    def written(at):
        return "x_({},{},{})".format(*at)

    lines = [
        f"d {written(x)} = "
        + (
            " + ".join(f"P({', '.join(map(str, r))}) {written(y)}" for y in dx for r in dx[y])
            or "0"
        )
        for x, dx in differentials(ext.resolve(ext.sphere(), 10, 5, max_profile=cap)).items()
    ]
    assert lines == reference(f"steenrod/sseq_differentials-S_2-{name}.txt")[1:]


@pytest.mark.parametrize("name", ["S_2", "C2"])
@not_on_gpu
def test_reference_h_products(name, reference, backend):
    resolution = ext.resolve(ext.load_module(reference(f"steenrod/modules/{name}.json")), 10, 5)
    lines = [
        f"h_{i} x_({stem}, {s}, {k}) = {row.tolist()}"
        for stem, s in resolution.dimensions()
        for i in range(4)
        if resolution.is_computed(stem + 2**i - 1, s + 1)
        for k, row in enumerate(resolution.h_products(i, stem, s))
        if row.size
    ]
    assert lines == reference(f"steenrod/sseq_filtration_one-{name}.txt")[1:]


@not_on_gpu
def test_reference_tables(reference, backend):
    paths = sorted(reference("steenrod/ext").glob("*.csv"))
    assert paths
    for path in paths:
        name, highest = re.fullmatch(r"ext_(.*)_t(\d+)", path.stem).groups()
        stem = min(int(highest), 150 if backend == "gpu" else 45)
        module = ext.load_module(reference("steenrod/modules") / f"{name}.json")
        found = chart_of(module, stem, min(stem, 80))
        rows = np.loadtxt(path, int, delimiter=",", skiprows=1).tolist()
        expected = {(n, s): size for n, s, size in rows if n <= stem and s <= min(stem, 80)}
        assert {at: x for at, x in found.items() if sum(at) <= int(highest)} == expected, name
