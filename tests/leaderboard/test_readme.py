"""The README says what leaderboard/results/ holds."""

import re

import pytest

from leaderboard import nyc_benchmark, pair_benchmarks
from leaderboard.collect_results import FOLDER
from leaderboard.collected import ResultsFolder
from leaderboard.verdicts import Verdicts
from recbole_poi.reporting.console import print_results
from recbole_poi.settings.papers import read_paper
from recbole_poi.settings.registry import COUNTING_MODELS
from tests.docs import ROOT

README = (ROOT / "README.md").read_text(encoding="utf-8")
RESULTS = " ".join(README.partition("## Results")[2].partition("\n## ")[0].split())
FIGURE = re.compile(r"\.\d+")


@pytest.fixture(scope="module")
def results():
    return ResultsFolder(FOLDER)


def written(figure, places=3):
    return f"{figure:.{places}f}".removeprefix("0")


def test_the_first_table_is_what_the_published_runs_print_for_the_command_above_it(results, capsys, monkeypatch):
    command = re.search(r"^recbole-poi run .*", README, re.MULTILINE)[0]
    flags = {name: value.split(",") for name, value in re.findall(r"--(\w+)=(\S+)", command)}
    assert set(flags) == {"model", "dataset", "seeds", "metrics"}
    board = results.board(*flags["dataset"]).only([*flags["model"], *COUNTING_MODELS])
    for model in flags["model"]:
        assert board.seeds_text(model).split(",") == flags["seeds"]
        assert not board.changed_settings(model)

    monkeypatch.setenv("COLUMNS", "120")
    print_results(board.results.shown_with(metric_columns=flags["metrics"]))
    printed = "".join(line.rstrip() + "\n" for line in capsys.readouterr().out.splitlines())
    _title, first_table, *_ = printed.split("\n\n")
    assert f"```text\n{first_table}\n```" in README


def test_every_figure_in_the_prose_is_a_published_one(results):
    singapore = results.board("foursquare").means("future", "precision@5")
    by_the_paper = results.board("foursquare", "mtpr-recipe").means("future", "precision@5")["MTPR-Paper"]
    in_the_paper = read_paper("mtpr").published_figure("foursquare", "MTPR", "precision@5")
    nyc = {each.condition: each for each in nyc_benchmark.comparisons(results)}
    whole, trip = (nyc[nyc_benchmark.Condition(history, query_time=False)] for history in ("whole", "session"))
    best_rival = max(figure for model, figure in whole.ours.items() if not model.startswith("HabitRank"))
    low, high = whole.board.interval("HabitRank", "next", "hit@1")
    splits = {each.dataset: each for each in pair_benchmarks.comparisons(results)}
    eedn, gowalla = splits["foursquare_7642"], splits["lightgcn_gowalla"]

    phrases = [
        f"precision@5 of {written(singapore['MTPR'])} in Singapore",
        f"its paper reports {written(in_the_paper)}",
        f"own recipe, it has {written(by_the_paper)}",
        f"whole history, HabitRank has {written(whole.ours['HabitRank'])}",
        f"rival that we ran has {written(best_rival)}",
        f"STHGCN's paper reports {written(whole.published['STHGCN'], 4)}",
        f"with {written(trip.ours['HabitRank'])} to ROTAN's {written(trip.ours['ROTAN'])}",
        f"good to about ±{written((high - low) / 2, 2)}",
        f"recall@20 of {written(eedn.ours['HabitRank'])}, to EEDN's {written(eedn.published['EEDN'], 4)}",
        f"Gowalla it has {written(gowalla.ours['HabitRank'])}",
        f"published {written(min(gowalla.published.values()))} to {written(max(gowalla.published.values()))}",
    ]
    assert [phrase for phrase in phrases if phrase not in RESULTS] == []
    assert FIGURE.findall(RESULTS) == FIGURE.findall(" ".join(phrases))


@pytest.mark.parametrize(
    ("paper", "words", "verdicts"),
    [
        ("mtpr", "loses to counting", {"Not claimed: it beats counting the user's own visits": "fails"}),
        (
            "mtpr",
            "Neither its geography nor its discriminator is shown to help",
            {"Geography helps": "not shown", "The discriminator helps": "not shown"},
        ),
        (
            "sganet",
            "significant only on sparse data",
            {"It beats its seven baselines in recall@10": "not shown", "It leads on sparse data": "holds"},
        ),
        (
            "sganet",
            "loss weights and distance kernel are shown to help",
            {"The weighted loss helps": "holds", "The distance kernel helps": "holds"},
        ),
        (
            "sganet",
            "graph attention and GRU aren't",
            {"Graph attention helps": "not shown", "The GRU helps": "not shown"},
        ),
    ],
)
def test_what_it_says_of_a_paper_follows_the_verdicts(results, paper, words, verdicts):
    assert words in RESULTS
    judged = Verdicts(results, paper)
    found = {each.claim.text.partition(" (")[0]: each.findings[judged.dataset].verdict for each in judged.claims}
    assert {claim: found[claim] for claim in verdicts} == verdicts


def test_it_links_every_page_of_the_docs():
    pages = {path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/*.md")}
    linked = set(re.findall(r"\((docs/[\w/-]+\.md)", README))
    assert {page for page in pages - linked if not page.startswith("docs/results/")} == set()
