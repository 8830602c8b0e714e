"""The manual's tables are those of the stored results."""

from benchmarks import page, tables
from benchmarks.timer import Result


def test_the_page_is_up_to_date():
    text = page.PAGE.read_text("utf-8")
    shown = [mark.group(2, 3) for mark in page.TABLE.finditer(text)]
    assert len(shown) == text.count("<!-- end -->")
    assert set(shown) == {(x, family) for x in ("cpu", "gpu") for family in page._reports(x)}
    assert page.with_tables(text) == text, "run python -m benchmarks.page"


def test_a_table_has_a_row_for_each_peer_and_marks_those_that_win():
    waited = {"Waiting for each": 0.003}
    results = [
        Result("a", 0.001, other_seconds=waited, peer_seconds={"x": 0.002, "y": 4.0}),
        Result("b", 0.99996, floor_seconds=1.234e-5, peak_bytes=5),
    ]
    assert tables.as_table(results, ["Memory"]).splitlines() == [
        "| Work | Time | Waiting for each | Floor | Peer | Its time |",
        "| --- | --- | --- | --- | --- | --- |",
        "| a | 1 ms | 3 ms |  | x | **2 ms** |",
        "|  |  |  |  | y | 4 s |",
        "| b | 1 s |  | 0.0123 ms |  |  |",
    ]
