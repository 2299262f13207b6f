"""Print tables of seconds, with how many times longer a peer takes in the same run."""

from __future__ import annotations

import argparse

from benchmarks.files import quiet_and_single_threaded
from benchmarks.speed import parts, targets, tensors
from benchmarks.speed.cases import Case
from benchmarks.speed.optima import optima

# Memory comes first: a new process starts with the peak of the one that made it.
TARGETS = [targets.growth, targets.rivals, targets.extras, targets.stock, targets.syncs]
SINGLE = [parts.replicates, parts.operations, optima]
TENSORS = [parts.footprint, targets.stock, targets.syncs, *SINGLE]
PARTS = {
    part.__name__: part for part in [parts.footprint, *TARGETS, *SINGLE, parts.trials]
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    choice = parser.add_mutually_exclusive_group().add_argument
    choice("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    choice("--tensors", action="store_true", help="the parts without Ax and Optuna")
    choice("--targets", action="store_true", help="the parts on whole suggestions")
    arguments = parser.parse_args()
    quiet_and_single_threaded()
    chosen = TARGETS if arguments.targets else map(PARTS.get, arguments.parts)
    for part in TENSORS if arguments.tensors else chosen:
        if part is not parts.footprint:  # First calls are not what is compared.
            for make in (tensors.stock, tensors.ask_and_tell):
                make(Case(12, 2, 2, device=arguments.device))()
        print(f"\n{part.__name__}: {part.__doc__.splitlines()[0]}\n")
        for number, row in enumerate(part(arguments.device)):
            print("|", " | ".join(row), "|", flush=True)
            if not number:
                print("|---" * len(row) + "|")


if __name__ == "__main__":
    main()
