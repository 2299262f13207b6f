import argparse
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from botorch_risk import InputError, Script
from botorch_risk.core.errors import SetupError
from botorch_risk.scripts.command import Command

VALUES = {"lr": 1e-5, "n": 3, "on": True, "no_go": False, "none": None, "net": [8, "a"]}


@pytest.mark.parametrize(
    ("typed", "filled"),
    [
        ("--lr {lr} --n={n} {n}x{n}", "--lr 0.00001 --n=3 3x3"),
        ("a.b={none} +c={on} --d {none}", "a.b=null +c=true --d None"),
        ("net={net}", """'net=[8,"a"]'"""),
        ("{--on} {--no-go} {--no-go/--go} {--on/--off} {--gone/--x}", "--on --go --on"),
        ("--a {gone} --b={gone} c={gone} -d {gone} -e", "-e"),
        ("${lr} {{lr}} {} '{\"n\":{n}}'", "${lr} {lr} {} '{\"n\":3}'"),
    ],
)
def test_placeholders_are_filled_and_absent_options_left_out(typed, filled):
    assert Command(f"x {typed}").filled(VALUES) == ["x", *shlex.split(filled)]


@pytest.mark.parametrize("typed", ["{gone}", "-c 'echo {gone}'", "{--n}"])
def test_what_cannot_be_filled_is_refused(typed):
    with pytest.raises(SetupError, match=r"gone has no value|needs true or false"):
        Command(f"x {typed}").filled(VALUES)


@given(st.floats(allow_nan=False, allow_infinity=False), st.text("{}x-= '$é"))
def test_argparse_reads_back_every_digit_and_text_is_not_filled_again(number, text):
    parser, text = argparse.ArgumentParser(), f"{text}{{x}}"
    parser.add_argument("--x", type=float)
    parser.add_argument("--t")
    read = parser.parse_args(
        Command("--x {x} --t={t}").filled({"x": number, "t": text})
    )
    assert (read.x, read.t) == (number, text)


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("no-such-program", "'no-such-program' is not found"),
        ("A=1 sh", "env NAME=VALUE"),
        ("./plain.sh", "may not be executed"),
        ("sh -e trian.sh", "has no trian.sh"),
        ("sh 'a", "quotation"),
        ([], "empty"),
        (["sh", 1], "text"),
    ],
)
def test_a_command_that_cannot_start_is_refused_before_any_run(command, named):
    Path("plain.sh").touch()
    with pytest.raises(InputError, match=named):
        Script(command, "m")


UNIT, CHOICE = {"range": [0.0, 1.0]}, {"choice": ["a", "b"]}


@pytest.mark.parametrize(
    ("space", "named"),
    [
        ({"x": UNIT, "y": UNIT, "z": UNIT}, "'z' would not reach"),
        ({"x": UNIT}, r"has \{y\}, which is none of"),
        ({"x": UNIT, "y": UNIT, "folder": UNIT}, "Rename"),
        ({"c": CHOICE, "x": UNIT | {"when": {"c": "a"}}, "y": UNIT}, "x has no value"),
    ],
)
def test_the_space_must_fit_the_placeholders(space, named):
    script = Script("echo {x} --y {y} {seed}", "m")
    script.check({"z": UNIT, "x": UNIT, "y": {"formula": "1 - z"}})
    with pytest.raises(InputError, match=named):
        script.check(space)
