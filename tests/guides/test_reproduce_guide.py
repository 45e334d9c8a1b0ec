import re

import pytest

from recbole_poi import reproduce
from recbole_poi.settings.papers import read_paper
from recbole_poi.sources.atomic import write_atomic
from recbole_poi.sources.manifest import Manifest
from recbole_poi.sources.public.demo import simulate_city
from tests.docs import ROOT
from tests.guides.harness import reading

# A tiny city stands in for each download, and one epoch for hours. tests/experiments/test_reproduce.py runs every part.
SMALL = "--demo_users=30 --epochs=1"
ON_A_CITY = f"--dataset=city --min_poi_users=1 --report=False {SMALL}"
SUBSTITUTIONS = {
    "--output=runs/trial": f"--output=runs/trial {SMALL}",
    "--output=runs/sganet-trial": f"--output=runs/sganet-trial --report=False {SMALL}",
    "--output=runs/mtpr\n": f"--output=runs/mtpr {ON_A_CITY}\n",
    "--output=runs/mtpr --resume": f"--output=runs/mtpr --resume --only=ablations,cases --seeds=1,2 {ON_A_CITY}",
    "--output=runs/sganet\n": f"--output=runs/sganet --only=ablations --seeds=1 {ON_A_CITY}\n",
    "not shown°\n": "...°\n",  # a verdict after one epoch may be any
}


def test_the_guide_can_be_followed(tmp_path):
    with reading("reproduce.md", tmp_path, SUBSTITUTIONS) as reader:
        write_atomic(simulate_city(30), reader.folder / "dataset_atomic" / "city", Manifest(source="foursquare"))
        reader.follow()
    assert "5 are done already" in reader.printed_by("--resume")
    assert "The paper's claims" in reader.printed_by("--output=runs/sganet ")


class Announced(Exception):
    pass


@pytest.mark.parametrize("paper", ["mtpr", "sganet"])
def test_the_guide_counts_each_parts_runs_as_the_command_does(paper, planted, tmp_path):
    def stop(announcement):
        raise Announced(announcement)

    with pytest.raises(Announced) as announced:
        reproduce(paper, **planted, output=tmp_path, announce=stop)
    guide = (ROOT / "docs/guides/reproduce.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)` \|.*\| (\d+) \|$", guide, re.MULTILINE)
    counts = re.search(r"\((.*?)[;)]", str(announced.value))[1]
    assert counts in ", ".join(f"{part} {runs}" for part, runs in rows)
    assert counts.count(",") + 1 == len(read_paper(paper).parts)
