import subprocess
import sys

import botorch_risk

HELP = """
import contextlib, sys
from botorch_risk import cli
for command in [[], *([name] for name in cli._COMMANDS)]:
    with contextlib.suppress(SystemExit):
        cli.main([*command, "--help"])
print(sorted({"ax", "loky", "numpy", "torch"} & set(sys.modules)))
"""


def test_help_imports_nothing_heavy():
    printed = subprocess.check_output([sys.executable, "-c", HELP], text=True)
    assert "usage: botorch-risk export" in printed and printed.endswith("\n[]\n")


def test_every_public_name_is_found_on_use():
    for name in botorch_risk.__all__:
        assert getattr(botorch_risk, name).__name__ == name
    assert set(botorch_risk.__all__) <= set(dir(botorch_risk))
