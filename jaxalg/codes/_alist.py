"""MacKay's alist files.

They hold two sizes, the two largest weights, and the weights of each side. Then each column lists
its rows, and each row its columns, counting from 1. Zeros may pad those lists.
"""

import gzip
import os
import re
import zlib
from pathlib import Path

import numpy as np
import scipy

from jaxalg import gf2
from jaxalg._files import replacing
from jaxalg._types import MatrixLike, SciPyMatrix
from jaxalg.codes._matrices import on_host

COLUMNS_FIRST = "# The first size counts the columns."
_COMMENT, _GAP = re.compile(r"[#%].*"), re.compile(r"[\s,;]+")
_NUMBER = re.compile(r"[0-9]{1,9}")


def read_alist(path: str | os.PathLike[str], *, columns_first: bool | None = None) -> gf2.BitMatrix:
    """Read a check matrix, with or without the zeros that pad its lists.

    Any spacing will do, `#` and `%` start comments, and lines of text before the sizes are skipped.

    Args:
        path: a UTF-8 file. One whose name ends in .gz is unzipped.
        columns_first: whether the first size counts the columns, as MacKay has it. Files come
            either way, so one that starts with its smaller size needs this, unless we wrote it.

    Returns:
        The matrix.

    Raises:
        ValueError: if it is no such file, its two halves disagree, or it needs `columns_first`.
        OSError: if it cannot be read.

    Examples:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = Path(folder, "h.alist").write_text("2 1\\n1 2\\n1 1\\n2\\n1\\n1\\n1 2\\n")
        ...     read_alist(Path(folder, "h.alist"))
        BitMatrix(shape=(1, 2))
        11
    """
    path = Path(path)
    try:
        data = gzip.decompress(path.read_bytes()) if _is_zipped(path) else path.read_bytes()
        h = _matrix(_numbers(text := data.decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as that") from None
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path}: {error}") from None
    if columns_first is None and h.shape[0] > h.shape[1] and COLUMNS_FIRST not in text:
        raise ValueError(
            f"{path} starts with its smaller size, and does not say what that counts. Pass "
            "columns_first=False if it is the rows, and True for more rows than columns."
        )
    return gf2.pack(h.T if columns_first is not None and not columns_first else h)


def write_alist(path: str | os.PathLike[str], h: MatrixLike) -> None:
    """Write a check matrix as MacKay does: columns first, and padded with zeros.

    Args:
        path: the file, which is replaced once the new one is whole. A name in .gz zips it.
        h: the matrix. If it has more rows than columns, a comment at the end says so.

    Raises:
        OSError: if the file cannot be written.

    Examples:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     write_alist(Path(folder, "h.alist"), [[1, 1]])
        ...     Path(folder, "h.alist").read_text().splitlines()
        ['2 1', '1 2', '1 1', '2', '1', '1', '1 2']
    """
    path, h = Path(path), on_host("h", h)
    sides = [side.tolil().rows for side in (h.T, h)]
    weights = [list(map(len, side)) for side in sides]
    widths = [max(own, default=0) for own in weights]
    lines = [h.shape[::-1], widths, *weights]
    for side, width in zip(sides, widths, strict=True):
        lines += [[*(k + 1 for k in ones), *[0] * (width - len(ones))] for ones in side]
    lines += [[COLUMNS_FIRST]] * (h.shape[0] > h.shape[1])
    data = "".join(" ".join(map(str, line)) + "\n" for line in lines).encode()
    with replacing(path) as file:
        file.write(gzip.compress(data) if _is_zipped(path) else data)


def _is_zipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _numbers(text: str) -> np.ndarray:
    numbers: list[str] = []
    for k, line in enumerate(text.splitlines(), 1):
        words = [word for word in _GAP.split(_COMMENT.sub("", line)) if word]
        if not (strays := [word for word in words if not _NUMBER.fullmatch(word)]):
            numbers += words
        elif numbers or not any(map(str.isalpha, line)):
            raise ValueError(f"line {k} holds {strays[0][:20]!r}, which is no size or index")
    return np.array(numbers, np.int64)


def _matrix(numbers: np.ndarray) -> SciPyMatrix:
    """With the first size as that of the columns."""
    n, m = numbers[:2] if len(numbers) >= 2 else (0, 0)
    if len(numbers) < 4 + n + m:
        raise ValueError("it ends before its sizes and its weights do")
    weights, lists = np.split(numbers[4:], [n + m])
    if len(ones := lists[lists > 0] - 1) != weights.sum():
        raise ValueError(
            f"its weights add up to {weights.sum()}, but it lists {len(ones)} indices from 1 up"
        )
    split = weights[:n].sum()
    first = _half("first", weights[:n], ones[:split], m).T
    second = _half("second", weights[n:], ones[split:], n)
    if (differences := (first != second).tocoo()).nnz:
        i, j = (axis[0] + 1 for axis in differences.coords)
        raise ValueError(
            f"its halves disagree: list {j} of the first and list {i} of the second must name each "
            "other, or neither"
        )
    return first


def _half(name: str, weights: np.ndarray, ones: np.ndarray, size: int) -> SciPyMatrix:
    owners = np.repeat(np.arange(len(weights)), weights)
    if (ones >= size).any():
        raise ValueError(f"list {owners[ones.argmax()] + 1} of its {name} half goes past {size}")
    half = scipy.sparse.csr_array((np.ones_like(ones), (owners, ones)), (len(weights), size))
    if half.nnz < len(ones):
        raise ValueError(
            f"list {(half > 1).tocoo().row[0] + 1} of its {name} half repeats an index"
        )
    return half
