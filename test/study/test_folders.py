import pytest

from botorch_risk import InputError, Study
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
