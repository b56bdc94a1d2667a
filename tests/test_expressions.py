import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cpmregistry import CpmError
from cpmregistry.cohort.mapping import ColumnMapper
from cpmregistry.cohort.reading import read_table
from cpmregistry.cohort.settings import DataSettings
from cpmregistry.cohort.table import Request
from cpmregistry.spec.expression import parse

nan = np.nan
TABLE = pd.DataFrame(
    {
        "x": ["0", "2", None],
        "yes": ["Y", "n", "Y"],
        "kind": ["Urgent ", "elective", "NA"],
        "odd name": [1, 2, 3],
        "age": ["> 89", "40", ""],
        "day": ["31/12/2023", "1/2/2024", None],
    }
)


def evaluate(text, kind="number"):
    mapper = ColumnMapper(read_table(TABLE, Request([], everything=True)), DataSettings())
    return mapper.mapped(text, kind), mapper.faults


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x ** 2 + 1", [1, -3, nan]),
        ("x ** 0", [1, 1, nan]),
        ("max(x - 1, 0)", [0, 1, nan]),
        ("x < 1", [1, 0, nan]),
        ("0 < x <= 2", [0, 1, nan]),
        ("where(x > 1, 5, 7)", [7, 5, nan]),
        ("log(x) if x > 0 else 0", [0, np.log(2), nan]),
        ("x > 1 or yes", [1, 1, 1]),
        ("x > 1 and not yes", [0, 1, 0]),
        ("x > 1 and yes", [0, 0, nan]),
        ("x != 0 and 1 / x > 0", [0, 1, nan]),
        ("coalesce(x, 9)", [0, 2, 9]),
        ("missing(x) + missing(kind)", [0, 0, 2]),
        ("kind in ['urgent', 'emergency']", [1, 0, nan]),
        ("kind != 'urgent'", [0, 1, nan]),
        ("kind == 'NA'", [0, 0, 1]),
        ("x not in (0, 1)", [0, 1, nan]),
        ("yes == 1", [1, 0, 1]),
        ('col("odd name") * 2', [2, 4, 6]),
        ("odd name", [1, 2, 3]),
        ("where(age == '> 89', 90, age)", [90, 40, nan]),
        ("day >= '2024-01-01'", [0, 1, nan]),
        ("year(day)", [2023, 2024, nan]),
        ("date(day) - date('2023-12-30')", [1, 33, nan]),
        ("kind == “urgent”", [1, 0, nan]),
    ],
)
def test_values_and_missing_values(text, expected):
    values, faults = evaluate(text)
    np.testing.assert_array_equal(values, expected)
    assert not faults


@pytest.mark.parametrize("text", ["1 / x", "log(x)", "sqrt(x - 1)", "exp(1000 - 500 * x)", "age + 1"])
def test_an_undefined_result_is_a_fault_in_its_row(text):
    values, (fault,) = evaluate(text)
    assert fault.rows.tolist() == [True, False, False] and np.isnan(values[0])


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').system('true')",
        "x.__class__",
        "open('f', 'w')",
        "[x for x in x]",
        "lambda: 1",
        "x[0]",
        "f'{x}'",
        "(y := 1)",
        "x ^ 2",
        "x & x",
        "x is None",
        "x == missing",
        "1e999",
        "max(*x, 1)",
        "x = 1",
        "(" * 500 + "1" + ")" * 500,
        "1+" * 4000 + "1",
        "x" * 10_001,
    ],
    ids=lambda text: text[:20],
)
def test_anything_else_is_refused(text):
    with pytest.raises(CpmError):
        parse(text)


arithmetic = st.recursive(
    st.sampled_from(["x", "1", "2.5", "-3"]),
    lambda inner: st.builds(
        str.format, st.sampled_from(["({} + {})", "({} * {})", "{} - {}", "min({}, {})", "abs({}) * {}"]), inner, inner
    ),
)


@given(arithmetic)
def test_arithmetic_agrees_with_python(text):
    assert evaluate(text)[0][1] == pytest.approx(eval(text, {"x": 2.0}))
