import socket
import sys
import time
from pathlib import Path

import pytest
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

from botorch_risk import Curve, ScriptError
from botorch_risk.core.errors import SetupError
from test.scripts.support import shell

# The name that torch's writer gives its file.
OWN = f"events.out.tfevents.$(date +%s).{socket.gethostname()}.$$.0"


def record(file, points, tag="charts/m", as_tensor=False):
    """Write events, for a shell script to copy."""
    with open(file, "wb") as stream:
        for step, value in points:
            form = {"tensor": make_tensor_proto(value)} if as_tensor else {}
            entry = Summary.Value(tag=tag, **(form or {"simple_value": value}))
            event = Event(step=step, summary=Summary(value=[entry]))
            RecordWriter(stream).write(event.SerializeToString())


@pytest.mark.parametrize("as_tensor", [False, True])
def test_a_run_reads_its_own_file_in_a_shared_folder(as_tensor):
    record("mine", [(1, 1.0), (2, 2.0), (2, 4.0)], as_tensor=as_tensor)
    record("other", [(2, 100.0)])
    neighbour = f"events.out.tfevents.{int(time.time()) + 1}.{socket.gethostname()}.1.0"
    stale = f"events.out.tfevents.1000000000.{socket.gethostname()}.$$.0"
    code = f"""mkdir -p runs/a; cp mine runs/a/{OWN}; cp other runs/a/{neighbour}
        cp other runs/a/{stale}; echo size=7"""
    result = shell(code, metric="charts/m", side_metrics=["size"])({}, 0)
    assert result == {"value": Curve([1, 2], [1, 3]), "size": 7}


def test_folders_tell_equal_tags_apart_and_a_wrong_tag_lists_the_others():
    record("a", [(1, 1.0)], "loss")
    record("b", [(1, 2.0)], "loss")
    code = """mkdir "$2/train" "$2/val"
        cp a "$2/train/events.out.tfevents.1"; cp b "$2/val/events.out.tfevents.1" """
    assert shell(code, "{folder}", metric="val/loss")({}, 0).final == 2
    with pytest.raises(SetupError, match="'train/loss' or 'val/loss'"):
        shell(code, "{folder}", metric="loss")({}, 0)
    with pytest.raises(ScriptError, match="tags are 'loss'"):
        shell(code, "{folder}", metric="los")({}, 0)


def test_a_file_that_is_held_open_is_followed_through_half_a_record():
    record("all", [(1, 1.0), (2, 2.0), (3, 3.0)])
    cut = Path("all").stat().st_size - 9
    code = f"""exec 3> events.out.tfevents.1.host; head -c {cut} all >&3
        timeout 60 sh -c 'until [ -e seen ]; do sleep 0.02; done'
        tail -c 9 all >&3; sleep 60"""

    def should_stop(step, value):
        Path("seen").touch()
        return step == 3

    curve = shell(code, metric="charts/m")({}, 0, should_stop=should_stop)
    assert curve == Curve([1, 2, 3], [1, 2, 3])


def test_without_tensorboard_the_extra_is_named(monkeypatch):
    record("a", [(1, 1.0)])
    for name in [name for name in sys.modules if name.startswith("tensorboard")]:
        monkeypatch.setitem(sys.modules, name, None)
    assert shell(f"cp a {OWN}; echo m=1")({}, 0) == 1
    with pytest.raises(SetupError, match="`tensorboard` extra"):
        shell(f"cp a {OWN}")({}, 0)
