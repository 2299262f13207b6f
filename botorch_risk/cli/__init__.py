"""The `botorch-risk` command."""

from __future__ import annotations

import argparse
import logging
import sys
from collections.abc import Sequence

from botorch_risk.cli import compare, options, run, stored, tune
from botorch_risk.core.errors import InputError, RiskError

_COMMANDS = {
    "tune": ("tune a Stable-Baselines3 agent", tune.add_options, tune.run),
    "compare": ("race given configurations", compare.add_options, compare.run),
    "run": ("tune any script", run.add_options, run.run),
    "report": ("write a study as one HTML page", stored.add_report, stored.report),
    "export": ("write a study's runs and winner", stored.add_export, stored.export),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return the exit status."""
    parser = argparse.ArgumentParser(
        prog="botorch-risk", description="Find a good and dependable configuration."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (purpose, add_options, _) in _COMMANDS.items():
        add_options(commands.add_parser(name, help=purpose))
    arguments = parser.parse_args(argv)
    if getattr(arguments, "verbose", False):
        logger = logging.getLogger("botorch_risk")
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)
    else:
        logging.disable(logging.INFO)  # Ax logs even as it is imported.
    try:
        return _COMMANDS[arguments.command][2](arguments)
    except (RiskError, ImportError, OSError) as error:
        print(f"botorch-risk: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return options.INTERRUPTED
