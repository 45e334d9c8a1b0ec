import csv
import json
import re
import shutil
import subprocess
from base64 import b64decode
from html.parser import HTMLParser
from statistics import fmean, stdev

import pytest

from recbole_poi.report.maps import SIDE, user_map
from recbole_poi.report.markup import markdown_text
from tests.report.conftest import ODD_NAME, ODD_TEXT


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_csv_has_means_deviations_and_tests_and_no_formula(odd_run):
    with (odd_run.output / "results.csv").open() as file:
        rows = {(row["task"], row["model"]): row for row in csv.DictReader(file)}
    seeds = [run["test"]["future"]["precision@5"] for run in odd_run.runs if run["model"] == "MTPR"]
    row = rows["future", "MTPR"]
    assert (float(row["precision@5"]), float(row["precision@5 std"])) == pytest.approx((fmean(seeds), stdev(seeds)))
    assert float(row["difference"]) == pytest.approx(fmean(seeds) - float(rows["future", row["best"]]["precision@5"]))
    assert float(row["low"]) < float(row["difference"]) < float(row["high"])
    assert row["dataset"] == f"'{ODD_NAME}"
    assert len(rows) == 9


def test_the_page_needs_no_other_file_and_the_datas_text_stays_text(odd_run):
    page = Page(odd_run.output / "report.html")
    addresses = [attributes[key] for _, attributes in page.tags for key in ("src", "href") if key in attributes]
    assert all(address.startswith("data:") for address in addresses)
    assert not any(tag == "script" or "onerror" in attributes for tag, attributes in page.tags)
    assert ODD_NAME in page.text
    assert re.search(rf"</svg>\d+ · {re.escape(ODD_TEXT)}", page.text)
    assert "(70/15/15%)" in page.text
    assert {each["class"] for tag, each in page.tags if tag == "circle"} == {"history", "recommended", "truth"}


def test_the_plots_show_generator_and_discriminator_apart_and_are_saved_as_pdf(odd_run):
    images = [each["src"] for tag, each in Page(odd_run.output / "report.html").tags if tag == "img"]
    metrics, training = (b64decode(image.partition(",")[2]).decode() for image in images)
    assert "next: mrr@k" in metrics
    assert "MTPR: generator" in training
    assert "MTPR: discriminator" in training
    assert [path.read_bytes()[:4] for path in (odd_run.output / "plots").iterdir()] == [b"%PDF"] * 2


def test_markdown_and_latex_mark_the_best_and_those_below_it(odd_run):
    best = f"{max(run['test']['future']['precision@5'] for run in odd_run.runs):.4f}"
    markdown, latex = ((odd_run.output / f"results.{suffix}").read_text() for suffix in ("md", "tex"))
    assert f"| OwnVisits | history | **{best}** ± 0.0000 |" in markdown
    assert re.search(r"\| Visitors \| training \| 0\.\d{4} ± 0\.0000† ", markdown)
    assert rf"OwnVisits & history & \textbf{{{best}}}" in latex
    assert re.search(r"Visitors & training & 0\.\d{4}\$\^\{\\dagger\}", latex)
    assert r"=1+1 \textless{}b\textgreater{}R\&D\_\$x\$ 50\% \#1" in latex


def test_markdown_escapes_what_it_would_obey_and_no_more():
    assert markdown_text("new_york, p < 0.05") == "new_york, p < 0.05"
    assert markdown_text("_a_|[b](c)\n<i>") == r"\_a\_\|\[b\](c) &lt;i>"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex isn't installed")
def test_the_latex_compiles_with_booktabs_alone_and_fits_the_page(odd_run, tmp_path):
    shutil.copy(odd_run.output / "results.tex", tmp_path)
    paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{results}\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout


def test_every_model_shows_the_same_users(odd_run):
    files = [json.loads(path.read_text()) for path in odd_run.output.glob("*/examples.json")]
    assert len(files) == 6
    assert len({tuple(example["user"] for example in file["future"]) for file in files}) == 1


def example_at(*places):
    pois = [{"id": "x", "latitude": y, "longitude": x, "name": "", "category": ""} for y, x in places]
    return {"user": "u", "checkins": 1, "history": pois, "recommended": [], "truth": []}


def test_a_map_has_north_up_and_east_right_even_across_the_date_line():
    drawn = user_map(example_at((-17, 179.99), (-16.99, -179.99)))
    south_west, north_east = drawn.dots
    assert 0 < south_west.x < north_east.x < SIDE
    assert 0 < north_east.y < south_west.y < SIDE
    assert (south_west.y - north_east.y) / drawn.scale_length * drawn.scale_km == pytest.approx(1.11, abs=0.01)


def test_there_is_no_map_without_coordinates():
    assert user_map(example_at((None, None))) is None
