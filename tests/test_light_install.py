"""What the light install leaves out, and what is said when it is missed. `.ci/image.py` tries the install itself."""

import re
import subprocess
import sys
import tomllib

import pytest

from recbole_poi.core.errors import LEFT_OUT_OF_THE_LIGHT_INSTALL
from recbole_poi.experiments.forgetting import SERVED_WITHOUT_TORCH
from recbole_poi.models.interface import hooks_of
from recbole_poi.settings.registry import import_class
from tests.docs import ROOT


def names(requirements):
    return {found[0] for line in requirements if (found := re.match(r"\w[\w-]*", line))}


def test_every_dependency_is_either_installed_or_named_when_it_is_missed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = names(project["dependencies"] + project["optional-dependencies"]["serve"])
    light = names((ROOT / "deploy/requirements.txt").read_text().splitlines())
    assert light <= declared
    assert declared - light == set(LEFT_OUT_OF_THE_LIGHT_INSTALL.values())


def test_forgetting_knows_without_torch_what_the_classes_say():
    for path, learning in SERVED_WITHOUT_TORCH.items():
        hooks = hooks_of(import_class(path))
        assert learning == (hooks.learns_pois, hooks.learns_from_users), path


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--model=HabitRank"], "This use of `recbole-poi run` needs"),
        (["recommend", ROOT / "tests/format-1/run/BPR-2020"], "The BPR in .* needs recbole,"),
        (["recommend", ROOT / "tests/format-2/SGANet"], "The SGANet in .* needs torch,"),
    ],
)
def test_work_that_needs_a_missing_package_names_it(tmp_path, arguments, message):
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({list(LEFT_OUT_OF_THE_LIGHT_INSTALL)})); "
        "from recbole_poi.cli import main; sys.exit(main())"
    )
    done = subprocess.run([sys.executable, "-c", script, *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert re.fullmatch(f"error: {message}.*pip install.*\n", done.stderr)
    assert not list(tmp_path.iterdir())
