"""The two papers' claims, each with the rule that judges it from the runs' figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from statistics import variance
from typing import Any

import numpy as np
from scipy import stats

from recbole_poi.reporting.notes import some_of
from recbole_poi.reporting.table import FEW_SEEDS, IMPROVING, p_value
from recbole_poi.results.paired import PairedBoard
from recbole_poi.results.significance import LEVEL, Difference, holm, paired_test
from recbole_poi.settings.papers import SHARED, read_paper
from recbole_poi.settings.registry import COUNTING_MODELS

HOLDS, NOT_SHOWN, FAILS, UNTESTED = "holds", "not shown", "fails", "untested"
NEAR = 0.05  # of a published figure, or of a loss in the first epoch
_ENOUGH_SEEDS = 3
Pair = tuple[str, str]
RULES = (
    "A claim holds if every comparison in it is significantly as claimed, and fails if one is significantly the other "
    f"way (p < {LEVEL}, with Holm's correction within the claim). Otherwise it is not shown, or untested for want of "
    "runs or data. Ranges in brackets are 95% intervals, without that correction. A verdict is about our "
    "implementations, settings and data: neither paper gives its baselines' settings. The test allows for the spread "
    f"over users and over seeds. A verdict marked {FEW_SEEDS} has under three seeds behind it, and one marked "
    f"{IMPROVING} rests on a model that was still improving."
)


@dataclass(frozen=True)
class Finding:
    verdict: str
    figure: str
    models: list[str] = field(default_factory=list)  # whose runs it rests on
    mark: str = ""
    missing: list[str] = field(default_factory=list)  # the models whose runs it lacks


_MISSING = Finding(UNTESTED, "The runs are missing.")


@dataclass(frozen=True)
class Claim:
    text: str
    judge: Callable[[PairedBoard], Finding]
    folder: str = SHARED  # of the reproduction, whose runs it reads
    part: str = ""  # that fills that folder
    dataset: str | None = None  # the only one that can test it

    def judged(self, table: PairedBoard | None, task: str) -> Finding:
        if not (table and table.runs):
            return _MISSING
        found = self.judge(table)
        trained = [model for model in found.models if model not in COUNTING_MODELS and found.verdict != UNTESTED]
        for mark, why, models in (
            (FEW_SEEDS, "Under three seeds", [model for model in trained if len(table.runs[model]) < _ENOUGH_SEEDS]),
            (IMPROVING, "Still improving", [model for model in trained if table.still_improving(model, task)]),
        ):
            if models:
                found = replace(
                    found, figure=f"{found.figure} {why}: {some_of(table, models)}.", mark=found.mark + mark
                )
        return found


def _tests(table: PairedBoard, task: str, metric: str, pairs: Sequence[Pair]) -> dict[Pair, Difference]:
    means, (errors, users) = table.means(task, metric), table.errors(task, metric)
    by_seed = table.by_seed(task, metric)
    return {
        (one, other): paired_test(means[one] - means[other], errors[one][other], users, [by_seed[one], by_seed[other]])
        for one, other in pairs
        if one in means and other in means and other in errors.get(one, {})
    }


def ahead(table: PairedBoard, task: str, metric: str, pairs: Sequence[Pair]) -> Finding:
    """Whether the first of every pair leads the second. The figure is that of the least favourable pair."""
    tests = _tests(table, task, metric, pairs)
    absent = sorted({model for pair in pairs for model in pair} - table.runs.keys())
    if not tests:
        return replace(_MISSING, missing=absent)
    corrected = dict(zip(tests, holm([test.p for test in tests.values()]), strict=True))
    signs = {pair: (corrected[pair] < LEVEL) * (1 if test.difference > 0 else -1) for pair, test in tests.items()}
    one, other = worst = min(tests, key=lambda pair: (signs[pair], tests[pair].difference))
    means, test, p = table.means(task, metric), tests[worst], p_value(corrected[worst])
    figure = (
        f"{metric}: {one} {means[one]:.4f}, {other} {means[other]:.4f}; difference {test.difference:+.4f} "
        f"({test.low:+.4f} to {test.high:+.4f}), p {p.replace('<', '< ') if '<' in p else '= ' + p}."
    )
    if len(tests) > 1:
        counts = list(signs.values())
        figure = (
            f"Of {len(tests)} comparisons, {counts.count(1)} significantly for the claim and {counts.count(-1)} "
            f"against it. The least favourable, in {figure}"
        )
    models = list(dict.fromkeys(model for pair in tests for model in pair))
    verdict = {-1: FAILS, 0: NOT_SHOWN, 1: HOLDS}[signs[worst]]
    if missing := sorted({model for pair in pairs if pair not in tests for model in pair} - set(models)):
        figure += f" Missing: {', '.join(missing)}."
    return Finding(
        UNTESTED if verdict != FAILS and len(tests) < len(pairs) else verdict, figure, models, missing=absent
    )


def beats(task: str, metric: str, winners: Sequence[str], losers: Sequence[str]) -> Callable[[PairedBoard], Finding]:
    return partial(ahead, task=task, metric=metric, pairs=list(product(winners, losers)))


def beats_the_rest(metric: str, table: PairedBoard) -> Finding:
    """SGANet against whichever of its baselines were run and are able."""
    able = [model for model in SGANET_BASELINES if model in table.means("new", metric)]
    found = ahead(table, "new", metric, [("SGANet", model) for model in able])
    unable = [model for model in SGANET_BASELINES if model in table.runs and model not in able]
    left_out = [model for model in SGANET_BASELINES if model not in table.runs]
    remarks = (f" {why}: {', '.join(models)}." for why, models in (("Unable", unable), ("Not run", left_out)) if models)
    return Finding(found.verdict, found.figure + "".join(remarks), found.models)


def reaches_published(model: str, table: PairedBoard) -> Finding:
    ours = table.means("future", "precision@5").get(model)
    theirs = read_paper("mtpr").published_figure(table.results.source or table.name, "MTPR", "precision@5")
    if ours is None or theirs is None:
        return replace(_MISSING, missing=[model])
    verdict = HOLDS if ours >= theirs * (1 - NEAR) else FAILS
    return Finding(verdict, f"precision@5: {model} {ours:.4f}, published {theirs:.3f}.", [model])


def gains(other: str, claimed: dict[str, float], table: PairedBoard) -> Finding:
    """Holds if each gain is significant and the claimed one isn't above its interval; fails if a claimed one is."""
    parts, verdicts = [], set()
    for metric, percent in claimed.items():
        if not (test := _tests(table, "new", metric, [("SGANet", other)]).get(("SGANet", other))):
            return replace(_MISSING, missing=sorted({"SGANet", other} - table.runs.keys()))
        if not (base := table.means("new", metric)[other]):
            return Finding(UNTESTED, f"{other} has no hit to gain on.")
        gain, low, high = (100 * each / base for each in test[:3])
        verdicts.add(FAILS if high < percent else HOLDS if low > 0 else NOT_SHOWN)
        parts.append(f"{metric} {gain:+.1f}% ({low:+.1f} to {high:+.1f})")
    verdict = next(each for each in (FAILS, NOT_SHOWN, HOLDS) if each in verdicts)
    if table.approximates(other):
        verdict, parts = UNTESTED, [f"Our {other} is only an approximation. Gains over it: {parts[0]}", *parts[1:]]
    return Finding(verdict, "; ".join(parts) + ".", ["SGANet", other])


def on_grid(metric: str, keys: Pair, rule: Callable[[Any, Any], bool], table: PairedBoard) -> Finding:
    """`rule` says, from the two settings of each of two runs, whether the first should lead."""
    cells = {model: tuple(runs[0].settings[key] for key in keys) for model, runs in table.runs.items()}
    return ahead(
        table, "future", metric, [(a, b) for a, b in product(cells, cells) if a != b and rule(cells[a], cells[b])]
    )


def settles(table: PairedBoard) -> Finding:
    """Steps are measured as on a plot. Against the epoch before, a loss that has fallen to nothing would seem wild."""
    if _LITERAL not in table.runs:
        return _MISSING
    by_seed = [run.epochs[:20] for run in table.runs[_LITERAL]]
    if min(map(len, by_seed)) < 20:
        return Finding(UNTESTED, "The run has fewer than 20 epochs.")
    parts, largest = [], 0.0
    for name in ("generator", "discriminator"):
        losses = np.array([[entry.losses[name] for entry in epochs] for epochs in by_seed])
        step, means = np.abs(np.diff(losses[:, 4:]) / losses[:, :1]).max(), losses.mean(axis=0)
        parts.append(f"{name} {means[0]:.4f}, {means[4]:.4f} and {means[-1]:.4f}, largest step {step:.2%}")
        largest = max(largest, step)
    figure = f"Mean loss in epochs 1, 5 and 20: {'; '.join(parts)}."
    if (precision := table.means("future", "precision@5").get(_LITERAL)) is not None:
        figure += f" At the epoch that validation chose, precision@5 is {precision:.4f}."
    return Finding(HOLDS if largest <= NEAR else FAILS, figure, [_LITERAL])


def unsteady_without_location(table: PairedBoard) -> Finding:
    """An F-test of the variance over seeds, pooled over the cells with beta 0 and over the others; alpha 0 apart."""
    cells: dict[bool, dict[str, list[float]]] = {True: {}, False: {}}
    for model, values in table.by_seed("future", "pooledf1@10").items():
        if (settings := table.runs[model][0].settings)["alpha"] > 0 and len(values) > 1:
            cells[settings["beta"] == 0][model] = values
    freedom = [sum(len(values) - 1 for values in each.values()) for each in cells.values()]
    squares = [sum(variance(values) * (len(values) - 1) for values in each.values()) for each in cells.values()]
    if not all(squares):
        return Finding(UNTESTED, "It takes several seeds a cell to show unsteadiness.", list(table.runs))
    without, with_it = (each / degrees for each, degrees in zip(squares, freedom, strict=True))
    above = stats.f.sf(without / with_it, *freedom)
    verdict = HOLDS if above < LEVEL / 2 else FAILS if above > 1 - LEVEL / 2 else NOT_SHOWN
    figure = f"Deviation of pooledf1@10 over seeds: {without**0.5:.4f} at beta 0, and {with_it**0.5:.4f} elsewhere."
    least_steady = max(cells[True], key=lambda model: variance(cells[True][model]))
    return Finding(verdict, f"{figure} The least steady at beta 0 is {least_steady}.", [*cells[True], *cells[False]])


_LITERAL = "MTPR-Paper"
MTPR_BASELINES = ["PRME", "POI2Vec", "GeoIE", "Geo-ALM"]
_MTPR_ABLATIONS = ["MTPR-NoGeo", "MTPR-NoGen"]
_on_future = partial(beats, "future", "precision@5")
_sizes = partial(partial, on_grid, "precision@10", ("embedding_size", "hidden_size"))
_weights = partial(partial, on_grid, "pooledf1@10", ("alpha", "beta"))
_RECIPE, _SIZES, _WEIGHTS, _CONVERGENCE = ((part, part) for part in ("recipe", "sizes", "weights", "convergence"))

MTPR = [
    Claim(
        "Trained by our recipe, its precision@5 is .232 (to within 5%, or better)",
        partial(reaches_published, "MTPR"),
        dataset="foursquare",
    ),
    Claim("Trained by the paper's recipe, it is too", partial(reaches_published, _LITERAL), *_RECIPE, "foursquare"),
    Claim("Its precision@5 on Gowalla is .153", partial(reaches_published, "MTPR"), dataset="gowalla"),
    Claim("It beats PRME, POI2Vec, GeoIE and Geo-ALM", _on_future(["MTPR"], MTPR_BASELINES)),
    Claim("Geo-ALM is the best of those four", _on_future(["Geo-ALM"], MTPR_BASELINES[:3])),
    Claim("Geography helps", _on_future(["MTPR"], ["MTPR-NoGeo"])),
    Claim("The discriminator helps", _on_future(["MTPR"], ["MTPR-NoGen"])),
    Claim("Geography helps, and more than the discriminator", _on_future(["MTPR", "MTPR-NoGen"], ["MTPR-NoGeo"])),
    Claim("Both ablations beat the four baselines", _on_future(_MTPR_ABLATIONS, MTPR_BASELINES)),
    Claim(
        "Precision grows with the embedding size, at hidden sizes other than 200",
        _sizes(lambda one, other: one[0] > other[0] and one[1] == other[1] != 200),
        *_SIZES,
    ),
    Claim(
        "An embedding wider than the hidden layer is better",
        _sizes(lambda one, other: one[0] > one[1] and other[0] <= other[1]),
        *_SIZES,
    ),
    Claim("F1 peaks at alpha .5, beta .3", _weights(lambda one, other: one == (0.5, 0.3)), *_WEIGHTS),
    Claim("F1 is poor at alpha 0", _weights(lambda one, other: one[0] > 0 and other[0] == 0), *_WEIGHTS),
    Claim(
        "The three losses beat the prediction loss alone",
        _weights(lambda one, other: (one, other) == ((0.5, 0.3), (1, 0))),
        *_WEIGHTS,
    ),
    Claim("F1 is unsteady at beta 0", unsteady_without_location, *_WEIGHTS),
    Claim(
        "By the paper's recipe, both losses are steady after epoch 5 (our rule: no step is over 5% of epoch 1's loss)",
        settles,
        *_CONVERGENCE,
    ),
    Claim("By the paper's recipe, geography helps", _on_future([_LITERAL], ["MTPR-Paper-NoGeo"]), *_RECIPE),
    Claim("By the paper's recipe, the discriminator helps", _on_future([_LITERAL], ["MTPR-Paper-NoGen"]), *_RECIPE),
    Claim("Not claimed: it beats counting the user's own visits", _on_future(["MTPR"], ["OwnVisits"])),
]

SGANET_BASELINES = ["WRMF", "BPR", "Rank-GeoFM", "PACE", "SAE-NAD", "APOIR", "SSANet"]
SGANET_METRICS = ["precision@10", "recall@10", "f1@10", "map@10"]
_on_new = partial(beats, "new", "recall@10")
_COMPONENTS = {
    "Regional session windows help": "NoRegions",
    "Graph attention helps": "NoGAT",
    "The distance kernel helps": "NoKernel",
    "Visit counts help": "NoCounts",
    "The GRU helps": "NoGRU",
    "The weighted loss helps": "Unweighted",
}

SGANET = [
    *(
        Claim(f"It beats its seven baselines in {metric}", beats("new", metric, ["SGANet"], SGANET_BASELINES))
        for metric in SGANET_METRICS
    ),
    *(
        Claim(
            f"It gains {', '.join(map(str, percents))}% over {other}, in those four metrics",
            partial(gains, other, dict(zip(SGANET_METRICS, percents, strict=True))),
        )
        for other, percents in (("SSANet", (5.0, 3.6, 4.7, 7.7)), ("Rank-GeoFM", (32.3, 36.7, 33.9, 36.9)))
    ),
    Claim("Rank-GeoFM beats WRMF, BPR and APOIR", _on_new(["Rank-GeoFM"], ["WRMF", "BPR", "APOIR"])),
    *(Claim(text, _on_new(["SGANet"], [f"SGANet-{variant}"])) for text, variant in _COMPONENTS.items()),
    Claim(
        "It leads on sparse data (here: a fifth of the training check-ins)",
        partial(beats_the_rest, "recall@10"),
        *("train_fraction-0.2", "sparse"),
    ),
    Claim(
        "It leads on cold users (here: untrained, with three check-ins)",
        partial(beats_the_rest, "cold recall@10"),
        *("cold_users-0.2", "cold"),
    ),
    Claim("Not claimed: without our additions, it beats popularity", _on_new(["SGANet-Plain"], ["Visitors"])),
    Claim("Not claimed: with them, it does", _on_new(["SGANet"], ["Visitors"])),
]
BY_PAPER = {"mtpr": ("future", MTPR), "sganet": ("new", SGANET)}  # each with its task
