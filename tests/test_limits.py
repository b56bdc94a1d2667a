"""Model files and plans: ordinary slips, several faults at once, and what is past a limit."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cpmregistry
from cpmregistry import CpmError
from cpmregistry.api.demo import PLAN
from cpmregistry.records import parse_yaml, readable_yaml
from cpmregistry.study.plan import read_plan

MODEL = """\
format: 1
name: example
intercept: -2
inputs:
  age: {type: number}
derived:
  over: max(age - 60, 0)
coefficients:
  over: 0.1
"""


def opened(text):
    Path("file.yaml").write_text(text)
    return (read_plan if "data:" in text else cpmregistry.load_model)(Path("file.yaml"))


@pytest.mark.parametrize(
    ("old", "new"),
    [("number", "Number"), (": ", ":\u00a0"), ("\n  ", "\n\u00a0\u00a0"), ("\n", "\r\n"), ("format", "\ufeffformat")],
)
def test_a_file_as_people_type_it(old, new):
    assert opened(MODEL.replace(old, new)) == opened(MODEL)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            MODEL.replace("max(age", "max(aeg").replace("over: 0.1", "ovr: 0.1"),
            "line 7.*mean 'age'.*line 9.*mean 'over'",
        ),
        (MODEL + "exclude:\n- {when: age == 'a', reason: A}\n- {when: age == 'b', reason: B}", "line 11.*line 12"),
        (PLAN.replace("every", "evry").replace("unit:", "unti:"), "mean 'unit'.*mean 'every'"),
    ],
    ids=["names", "kinds", "plan"],
)
def test_several_faults_are_told_at_once(text, message):
    with pytest.raises(CpmError, match=f"(?s){message}"):
        opened(text)


PAST_A_LIMIT = {
    "over 20 MB": lambda: MODEL + "#" * 20_000_000,
    "nested more than 20": lambda: MODEL + "notes: " + "{a: " * 30 + "}" * 30,
    "300,000 values": lambda: MODEL + "notes: [" + "a," * 300_000 + "]",
    "25,000 keys": lambda: MODEL + "".join(f"  a{i}: 1\n" for i in range(25_000)),
    "derived: there may be at most 2,000": lambda: MODEL.replace(
        "derived:\n", "derived:\n" + "".join(f"  a{i}: 1\n" for i in range(2000))
    ),
    "levels: there may be at most 2,000": lambda: MODEL.replace("number", f"category, levels: {list(range(2001))}"),
    "10,000 characters": lambda: MODEL.replace("60", "6" * 10_000),
    "coefficients.over": lambda: MODEL.replace("0.1", "-1e308"),
    "date_format": lambda: PLAN.replace("  unit:", "  date_format: ''\n  unit:"),
    "null character": lambda: PLAN.replace("admissions.csv", '"a\\x00"'),
    "minimum_patients": lambda: PLAN + f"units: {{minimum_patients: {'9' * 400}}}",
}


@pytest.mark.parametrize("message", PAST_A_LIMIT)
def test_past_a_limit(message):
    with pytest.raises(CpmError, match=message):
        opened(PAST_A_LIMIT[message]())


texts = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")) | st.sampled_from(
    ["no", "null", "~", "010", "a: b", "1e3"]
)


@given(st.dictionaries(texts, texts | st.lists(texts), min_size=1))
def test_any_text_survives_being_written_and_read(content):
    assert parse_yaml(readable_yaml(content), "text")[0] == content
