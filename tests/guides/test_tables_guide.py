import shutil

import pandas as pd

import recbole_poi
from tests.guides.harness import reading

# A smaller city, shorter training, and fewer trials and seeds.
SUBSTITUTIONS = {
    "dataset: demo\n": "dataset: demo\ndemo_users: 30\nepochs: 2\n",
    "--trials=5 ": "--trials=2 ",
    "--seeds=1,2,3": "--seeds=1,2",
    "over seeds 1, 2, 3.": "over seeds 1, 2.",
    "--output=runs/again": "--output=runs/again --report=False",
}


def test_the_guide_can_be_followed(tmp_path):
    has_latex = shutil.which("pdflatex")
    without_latex = {} if has_latex else {"pdflatex -halt-on-error": "test -f"}
    with reading("tables.md", tmp_path, SUBSTITUTIONS | without_latex) as reader:
        reader.follow()
        if has_latex:  # a second pass finds labels that are defined twice
            assert "Warning" not in reader.run("pdflatex -halt-on-error paper.tex")
    runs = reader.folder / "runs"
    first, again = (recbole_poi.open_results(runs / name).table() for name in ("main", "again"))
    pd.testing.assert_frame_equal(first, again)
    assert "ndcg@5" in (runs / "main" / "results.tex").read_text()
    assert "## Protocol" in (runs / "main" / "results.md").read_text()
