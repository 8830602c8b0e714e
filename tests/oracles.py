"""Short and naive references in plain Python and NumPy. They share no code with the library."""

import functools
import itertools
import math
from fractions import Fraction

import numpy as np
import scipy.sparse
from Crypto.Hash import keccak

P = 2**64 - 2**32 + 1


def bit_product(a, b):
    return (np.asarray(a, np.float32) @ np.asarray(b, np.float32) % 2).astype(np.uint8)


def echelon_form(a):
    a, pivots = np.array(a, np.uint8), []
    for j in range(a.shape[1]):
        r = len(pivots)
        if (below := np.flatnonzero(a[r:, j])).size:
            a[[r, r + below[0]]] = a[[r + below[0], r]]
            others = np.flatnonzero(a[:, j])
            a[others[others != r]] ^= a[r]
            pivots.append(j)
    return a, pivots


def left_null_space(a):
    both, pivots = echelon_form(np.hstack([a, np.eye(len(a))]))
    return both[sum(j < a.shape[1] for j in pivots) :, a.shape[1] :]


def is_reduced(words, pivots):
    """Whether packed rows are in reduced row echelon form, with these pivots and then -1."""
    rank = np.count_nonzero(pivots >= 0)
    rows, (word, place) = words[:rank], np.divmod(pivots[:rank], 32)
    bit, all_pivots = np.uint32(1) << place.astype(np.uint32), np.zeros_like(words[0])
    np.bitwise_or.at(all_pivots, word, bit)
    return (
        (np.diff(pivots[:rank], prepend=-1) > 0).all()
        and not words[rank:].any()
        and ((rows != 0).argmax(axis=1) == word).all()
        and ((rows[np.arange(rank), word] & (bit | (bit - 1))) == bit).all()
        and (np.bitwise_count(rows & all_pivots).sum(axis=1) == 1).all()
    )


def circulant(offsets, n):
    """The sparse matrix whose row i has its ones at i + offsets, modulo n."""
    columns = (np.arange(n)[:, None] + offsets) % n
    starts = np.arange(n + 1) * len(offsets)
    return scipy.sparse.csr_array((np.ones(columns.size, bool), columns.ravel(), starts))


def degree(r):
    return sum(e * (2**k - 1) for k, e in enumerate(r, 1))


@functools.cache
def milnor_basis(d, length=9):
    if length == 1:
        return [(d,) if d else ()]
    part = 2**length - 1
    return [
        (*r, *[0] * (length - 1 - len(r)), e) if e else r
        for e in range(d // part + 1)
        for r in milnor_basis(d - e * part, length - 1)
    ]


def as_integer(r):
    return sum(e << (10 * k) for k, e in enumerate(r))


def milnor_coefficient(left, right, t):
    """The coefficient of Sq(t) in a product, given its factors' sets of `as_integer` terms.

    It is the pairing with the dual algebra's coproduct, which takes xi_k to the sum of
    xi_(k-i)**(2**i) (x) xi_i, and in characteristic 2 acts on each bit of an exponent alone.
    """

    def xi(k, power):
        return power << (10 * (k - 1)) if k else 0

    terms = [(0, 0)]
    for k, e in enumerate(t, 1):
        for power in (1 << b for b in range(9) if (e >> b) & 1):
            terms = [
                (r + xi(k - i, power << i), s + xi(i, power))
                for r, s in terms
                for i in range(k + 1)
            ]
    return sum(r in left and s in right for r, s in terms) % 2


def milnor_product(left, right, d):
    left, right = set(map(as_integer, left)), set(map(as_integer, right))
    return [t for t in milnor_basis(d) if milnor_coefficient(left, right, t)]


def milnor_formula(r, s):
    """Sq(r) Sq(s), matrix by matrix. Unlike `milnor_coefficient`, it is quick in high degrees."""
    terms = set()

    def fill(i, j, rest, columns, diagonals):
        """Choose x[i, j], with `rest` left of row i, and `columns` left of s."""
        if i > len(r):
            if not any(c & d for c, d in zip(columns, diagonals, strict=False)):
                t = [c | d for c, d in itertools.zip_longest(columns, diagonals, fillvalue=0)]
                terms.symmetric_difference_update({tuple(np.trim_zeros(t, "b"))})
            return
        for x in range(min(rest >> j, columns[j - 1]) + 1) if j else [rest]:
            if not x & diagonals[i + j - 1]:
                now = [d | (x * (k == i + j)) for k, d in enumerate(diagonals, 1)]
                left = [c - x * (k == j) for k, c in enumerate(columns, 1)]
                place = (i, j - 1, rest - (x << j)) if j else (i + 1, len(s), (*r, 0)[i])
                fill(*place, left, now)

    fill(1, len(s), r[0], s, [0] * (len(r) + len(s)))
    return terms


def sphere_resolution(stems, filtrations, profile_at):
    """Nassau's algorithm, a signature at a time. d[s] lists (degree, set of (generator, R))."""
    d = [[(0, set())]] + [[] for _ in range(filtrations)]
    product = functools.cache(lambda r, s: milnor_formula(r, s) if r and s else {r or s})

    def apply(s, terms):
        image = set()
        for g, r in terms:
            for h, x in d[s][g][1]:
                image ^= {(h, y) for y in product(r, x)}
        return image

    def basis(s, t, p, q):
        elements = [(g, r) for g, (u, _) in enumerate(d[s]) if u < t for r in milnor_basis(t - u)]
        return [
            (g, r)
            for g, r in elements
            if all(x % 2**k == y for x, k, y in zip((*r, 0, 0, 0, 0), p, q, strict=False))
        ]

    def reduced(s, t, p, q):
        """The rows of the echelon form of [D | I], as pairs of lists of terms."""
        sources, targets = basis(s, t, p, q), basis(s - 1, t, p, q) if s else []
        images = [apply(s, [x]) for x in sources]
        rows = [
            [y in image for y in targets] + [x == y for y in sources]
            for x, image in zip(sources, images, strict=True)
        ]
        matrix = echelon_form(np.array(rows, np.uint8))[0] if rows else []
        return [
            (
                [*itertools.compress(targets, row)],
                [*itertools.compress(sources, row[len(targets) :])],
            )
            for row in matrix
        ]

    for t, s in np.ndindex(stems + filtrations + 1, filtrations + 1):
        if s and 0 <= t - s <= stems:
            p = profile_at(s, t)
            zero, *later = (q[::-1] for q in np.ndindex(*(2**k for k in reversed(p))))
            hit = {image[0] for image, _ in reduced(s, t, p, zero) if image}
            new = [
                set(x) for image, x in reduced(s - 1, t, p, zero) if not image and x[0] not in hit
            ]
            for q, x in itertools.product(later, new):
                dx = apply(s - 1, x)
                for image, y in reduced(s - 1, t, p, q):
                    x ^= set(y) if image and image[0] in dx else set()
            d[s] += [(t, x) for x in new]
    return d


def cubic_product(a, b, cubic=(2, 0)):
    c = [sum(a[i] * b[k - i] for i in range(3) if 0 <= k - i < 3) for k in range(5)]
    for k in (4, 3):
        c[k - 3] += cubic[0] * c[k]
        c[k - 2] += cubic[1] * c[k]
    return [x % P for x in c[:3]]


def cubic_power(a, exponent, cubic=(2, 0)):
    result = [1, 0, 0]
    for bit in bin(exponent)[2:]:
        result = cubic_product(result, result, cubic)
        result = cubic_product(result, a, cubic) if bit == "1" else result
    return result


def horner(coefficients, z):
    """For coefficients and a point in the cubic extension."""
    value = [0, 0, 0]
    for c in reversed(coefficients):
        value = [(x + y) % P for x, y in zip(cubic_product(value, z), c, strict=True)]
    return value


def coset(n, offset, root=None):
    omega, points = pow(root, 2**32 // n, P) if root else pow(7, (P - 1) // n, P), [offset % P]
    for _ in range(n - 1):
        points.append(points[-1] * omega % P)
    return points


def evaluate(coefficients, points):
    """Horner's rule in the base field, at many points."""
    xs, values = np.array(points, object), 0
    for c in reversed(coefficients):
        values = (values * xs + c) % P
    return values.tolist()


def bit_reversed(items):
    return list(items) if len(items) == 1 else bit_reversed(items[::2]) + bit_reversed(items[1::2])


def keccak256(message):
    return keccak.new(data=bytes(message), digest_bits=256).digest()


def merkle_nodes(rows, rows_per_leaf):
    """The heap of digests for rows of integers in natural order."""
    rows = [b"".join((x % P).to_bytes(8, "big") for x in row) for row in bit_reversed(rows)]
    level = [b"".join(rows[i : i + rows_per_leaf]) for i in range(0, len(rows), rows_per_leaf)]
    nodes = []
    while level:
        level = [keccak256(message) for message in level]
        nodes, level = level + nodes, [a + b for a, b in zip(level[::2], level[1::2], strict=False)]
    return nodes


def rational(x):
    return np.vectorize(Fraction, otypes=[object])(np.array(x, object))


def gram_schmidt(basis, gram=None):
    """The basis, the inner product, the Gram-Schmidt vectors, and what gives their coordinates."""
    basis = rational(basis)
    gram = np.eye(basis.shape[1], dtype=object) if gram is None else rational(gram.tolist())
    stars, duals = [], []
    for row in basis:
        stars.append(row - sum(row @ dual * star for star, dual in zip(stars, duals, strict=True)))
        duals.append(gram @ stars[-1] / (stars[-1] @ gram @ stars[-1]))
    return basis, gram, stars, duals


def nearest_plane(basis, targets, last=None, bounds=(-math.inf, math.inf), gram=None):
    """Babai's coefficients in rational arithmetic, with ties to even, and the projected norms."""
    (basis, gram, stars, duals), rest = gram_schmidt(basis, gram), rational(targets)
    coefficients, norms = np.zeros((len(rest), last or len(basis)), object), 0
    low, high = (np.broadcast_to(np.array(x, object), coefficients.shape) for x in bounds)
    for j in range(-1, -1 - coefficients.shape[1], -1):
        y = rest @ duals[j]
        coefficients[:, j] = np.clip(np.array(list(map(round, y)), object), low[:, j], high[:, j])
        rest = rest - np.outer(coefficients[:, j], basis[j])
        norms = norms + (y - coefficients[:, j]) ** 2 * (stars[j] @ gram @ stars[j])
    return coefficients.tolist(), norms.astype(float)


def beam(basis, target, width, bounds=(-math.inf, math.inf), gram=None, radius=math.inf):
    """The (squared norm, coefficients) that a beam keeps, of those within a squared radius."""
    basis, gram, stars, duals = gram_schmidt(basis, gram)
    low, high = (np.broadcast_to(np.array(x, object), len(basis)) for x in bounds)
    nodes = [(0, [], rational(target))]
    for j in reversed(range(len(basis))):
        weight, children = stars[j] @ gram @ stars[j], []
        reach = width or math.isqrt(math.ceil(radius / weight)) + 1
        for norm, c, rest in nodes:
            y = rest @ duals[j]
            middle = min(max(round(y), low[j]), high[j])
            for x in range(max(middle - reach, low[j]), min(middle + reach, high[j]) + 1):
                if (total := norm + (y - x) ** 2 * weight) <= radius:
                    children.append((total, [x, *c], rest - x * basis[j]))
        nodes = sorted(children, key=lambda node: node[:2])[:width]
    return [(rest @ gram @ rest, c) for _, c, rest in nodes]


def closest(basis, target, k, **options):
    """Any k vectors bound the closest, and a beam of no width lists all within that bound."""
    return beam(basis, target, None, radius=beam(basis, target, k, **options)[-1][0], **options)[:k]


def is_lll_reduced(basis, gram=None, delta=0.99):
    basis, gram, stars, duals = gram_schmidt(basis, gram)
    mu, weights = np.tril(basis @ np.array(duals).T, -1), [x @ gram @ x for x in stars]
    steps = zip(weights, weights[1:], mu.diagonal(-1), strict=False)
    return abs(mu).max() <= 0.51 and all(b >= (Fraction(delta) - m * m) * a for a, b, m in steps)
