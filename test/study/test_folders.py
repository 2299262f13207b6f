from dataclasses import replace
from types import SimpleNamespace

import pytest

from botorch_risk import InputError, Study
from botorch_risk.core.errors import StorageError
from botorch_risk.core.runs import Run
from botorch_risk.study import folders
from test.study.support import hill, quiet


def saving(parameters, seed, folder):
    (folder / "model.txt").write_text(f"{parameters['x']} {seed}")
    (folder / "train.log").write_text("trained")
    return hill(parameters, seed)


def test_the_winners_files_stay_and_the_disk_holds_few(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "KEPT", 5)
    (mine := tmp_path / "s.db.runs" / "notes.txt").parent.mkdir()
    mine.write_text("mine")
    quiet(saving, runs=20, storage=tmp_path / "s.db")
    study = Study.load(tmp_path / "s.db")
    best, saved = study.best, [(f / "model.txt").read_text() for f in study.folders]
    assert saved and set(saved) <= {f"{best.parameters['x']} {s}" for s in best.seeds}
    assert len(list(tmp_path.rglob("model.txt"))) == 5
    assert len(list(tmp_path.rglob("train.log"))) == 20 and mine.exists()
    assert study.folders[0].name in "".join(str(study).split())


def test_the_folders_of_another_study_are_not_overwritten(tmp_path):
    quiet(saving, runs=1, folder=tmp_path)
    with pytest.raises(InputError, match="another study"):
        quiet(saving, runs=1, folder=tmp_path)
    assert len(list(tmp_path.rglob("model.txt"))) == 1


def test_a_folder_is_refused_for_a_learner_that_takes_none(tmp_path):
    with pytest.raises(InputError, match="takes a `folder`"):
        quiet(hill, folder=tmp_path)


def test_two_studies_that_start_together_cannot_share_a_folder(tmp_path):
    with folders.Folders(tmp_path).held(), pytest.raises(StorageError, match="own"):
        quiet(saving, runs=1, folder=tmp_path)
    assert not list(tmp_path.rglob("model.txt"))


class Shelf:
    """Runs whose folders are filled by hand; the lowest `x` leads."""

    def __init__(self, root):
        self.folders, self.log = folders.Folders(root), SimpleNamespace(runs=[])

    def ranking(self):
        return sorted(self.log.runs, key=lambda run: run.parameters["x"])

    def add(self, x, files=("model",), **facts):
        facts |= {"number": len(self.log.runs), "parameters": {"x": x}}
        run = Run(facts["number"], 0, None, "", **{"status": "finished"} | facts)
        self.log.runs.append(run)
        for name in files:
            (path := self.folders.of(run) / name).parent.mkdir(
                parents=True, exist_ok=True
            )
            path.touch()
        self.folders.prune(self, run)
        return self.folders.of(run)


def test_logs_stay_at_any_depth_and_links_are_not_followed(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "KEPT", 1)
    shelf = Shelf(tmp_path / "runs")
    loser = shelf.add(2, ["a/b/train.log", "a/model", "c/model"])
    (tmp_path / "data").touch()
    (loser / "a/link").symlink_to(tmp_path)
    winner = shelf.add(1)
    assert {path.name for path in loser.rglob("*")} == {"a", "b", "train.log"}
    assert shelf.folders.filled(shelf.log.runs) == [winner]
    assert (tmp_path / "data").exists()


def test_a_configuration_keeps_a_run_of_each_task(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "KEPT", 2)
    shelf = Shelf(tmp_path)
    first, _, last = (shelf.add(1, task=task) for task in "abb")
    assert shelf.folders.filled(shelf.log.runs) == [first, last]


def test_a_failed_run_that_trains_again_keeps_its_files(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "KEPT", 1)
    shelf = Shelf(tmp_path)
    again = shelf.add(2, status="failed", error="OSError")
    shelf.log.runs[0] = replace(shelf.log.runs[0], status="pending", error=None)
    shelf.add(1)
    assert (again / "model").exists()
