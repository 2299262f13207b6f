import re
import runpy
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
ZOO = "Pendulum-v1: {n_timesteps: 1e5, policy: MlpPolicy, n_steps: 32}"
PYTHON = re.compile(r"```python\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize(
    "page",
    sorted(p for p in PAGES if PYTHON.search(p.read_text())),
    ids=lambda p: p.name,
)
def test_the_examples_run_and_print_a_recommendation(
    page, capsys, monkeypatch, tmp_path
):
    code = "\n".join(PYTHON.findall(page.read_text()))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    if page.name == "rl.md":  # Its agents would train for hours.
        code = re.sub(r"runs=\d+", "runs=2", re.sub(r"\d+_\d{3}\b", "64", code))
        Path("hyperparams").mkdir()
        Path("hyperparams/ppo.yml").write_text(ZOO)
    exec(code, {})
    assert "90% interval" in capsys.readouterr().out


def test_ci_runs_the_test_command_of_the_readme():
    (command,) = re.findall(r"^.*/pytest .*$", (ROOT / "README.md").read_text(), re.M)
    assert command in (ROOT / ".ci/run").read_text()


def test_the_api_reference_is_current():
    built = runpy.run_path(ROOT / "docs/build_api.py")["build"]()
    assert built == (ROOT / "docs/api.md").read_text(), "Run python docs/build_api.py"


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("[bdt]*/**/*.md")]:
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()
        ):
            path = page.parent / target if target else page
            assert path.exists(), page
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.M) if anchor else [""]
            assert anchor in [
                re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles
            ]
