import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from botorch_risk import InputError
from botorch_risk.core.yaml_data import MAX_BYTES, read_yaml


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("yaml")

    def read(text, name="a.yaml", encoding="utf-8"):
        (folder / name).write_text(text, encoding)
        return read_yaml(folder / name)

    return read


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("[1e-5, 1E3, -.5, 2., 1_000, +3, 0]", [1e-5, 1e3, -0.5, 2.0, 1000, 3, 0]),
        ("[!!float 1e6, -.inf, '1e-5']", [1e6, -math.inf, "1e-5"]),
        ("[None, null, ~, none, 'None']", [None, None, None, "none", "None"]),
        ("[007, 1:30, 2020-01-02, 1e, =]", ["007", "1:30", "2020-01-02", "1e", "="]),
        ("{a: no, b: On, c: TRUE}", {"a": False, "b": True, "c": True}),
        ("[no, batch, true]", ["no", "batch", True]),
        ("{on: 1, 2: 3, None: 4}", {"on": 1, "2": 3, "None": 4}),
        ("[&a {x: 1, y: 2}, {<<: *a, y: 3}]", [{"x": 1, "y": 2}, {"x": 1, "y": 3}]),
        ("# Nothing.", None),
    ],
)
def test_values_mean_what_people_mean(read, typed, meant):
    assert repr(read(typed)) == repr(meant)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False) | st.integers()))
def test_numbers_read_back_as_python_prints_them(read, numbers):
    assert repr(read(repr(numbers))) == repr(numbers)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows_and_json_with_tabs(read, encoding):
    data = {"größe": [1e-5, None]}
    assert read("größe: [1e-5, None]\r\n", encoding=encoding) == data
    assert read(json.dumps(data, indent="\t"), "a.json", encoding) == data


BOMB = "a0: &a0 {x: 1}\n" + "".join(
    f"a{i + 1}: &a{i + 1} {{<<: [*a{i}, *a{i}, *a{i}]}}\n" for i in range(40)
)


@pytest.mark.parametrize(
    ("typed", "named"),
    [
        ("a: 1\nb: {choice: [yes, no]}", "line 2 under 'b.choice', yes may be"),
        ("a: {b: 1, b: 2}", "'b' is given twice under 'a'"),
        ("a: [1\nb: 2", "line 2"),
        ("a: {{b}}", "key in line 1"),
        ("a: !!python/name:print", "python/name"),
        ("a: !!bool maybe", "maybe"),
        pytest.param(BOMB, "100,000 values", id="bomb"),
        ("&a [*a]", "100,000 values"),
        pytest.param("- " * 2000, "too deeply", id="deep"),
        pytest.param("#" * (MAX_BYTES + 1), "larger", id="large"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(read, typed, named):
    with pytest.raises(InputError, match=f"(?s)a.yaml: .*{named}"):
        read(typed)


def test_a_missing_file_and_a_repeated_key_in_json(read, tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_yaml(tmp_path / "a.yaml")
    with pytest.raises(InputError, match="'a' is given twice"):
        read('{"a": 1, "a": 2}', "a.json")
