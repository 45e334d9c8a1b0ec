"""A refused value's message shows one that is taken."""

import shlex

import pytest

from recbole_poi import UserError
from recbole_poi.cli.properties import parse_properties
from recbole_poi.settings.forms import EXAMPLES
from recbole_poi.settings.plan import make_plan

KEYS = [*EXAMPLES, "topk", "train_neg_sample_args", "shuffle", "learning_rate", "max_queries", "MTPR.embedding_size"]


def shown_form(key, files=(), properties=None):
    with pytest.raises(UserError, match=f"for {key.rpartition('.')[2]} in .* like this: ") as refusal:
        make_plan("MTPR", "demo", files, properties or {})
    return str(refusal.value).partition("like this: ")[2]


@pytest.mark.parametrize("key", KEYS)
def test_the_form_that_is_shown_can_be_typed_as_it_is(key, tmp_path):
    nonsense = "ten" if key in ("shuffle", "learning_rate", "max_queries", "MTPR.embedding_size") else "{a: [[b]]}"
    form = shown_form(key, properties=parse_properties([f"--{key}={nonsense}"]))
    make_plan("MTPR", "demo", (), parse_properties(shlex.split(f"--{key}={form}")))

    (file := tmp_path / "own.yaml").write_text(f"{key}: {nonsense}")
    file.write_text(f"{key}: {shown_form(key, [file])}")
    make_plan("MTPR", "demo", [file], {})
