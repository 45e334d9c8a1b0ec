"""The harness must fail where a guide's reader would."""

import pytest

from tests.guides.harness import reading, shows, shows_rows

GUIDE = """
Save this as `greet.py`:

```python
import sys
print("hello", sys.argv[1], 0.25)
```

```sh
NAME=reader
```

<!-- not run: it would fail -->
```sh
false
```

```sh
python greet.py $NAME
```

```text
hello reader 0.25
```

```python
print(open("greet.py").readline())
```
"""


def followed(tmp_path, substitutions=None):
    page = tmp_path / "guide.md"
    page.write_text(GUIDE)
    with reading(page, tmp_path, substitutions) as reader:
        reader.follow()
    return reader


def test_files_are_written_and_commands_share_one_shell(tmp_path):
    reader = followed(tmp_path)
    assert reader.printed_by("python greet.py") == "hello reader 0.25\n"
    assert reader.printed_by("readline").strip() == "import sys"


@pytest.mark.parametrize(
    ("substitutions", "message"),
    [
        ({"NAME=reader": "false | cat\nNAME=reader"}, "failed"),
        ({"readline()": "nothing()"}, "AttributeError"),
        ({"reader 0.25": "reader 0.5"}, "The guide shows"),
        ({"```text": "```yaml"}, "neither a file"),
        ({"absent": ""}, "no longer holds"),
    ],
)
def test_a_guide_that_has_gone_wrong_fails(tmp_path, substitutions, message):
    with pytest.raises(AssertionError, match=message):
        followed(tmp_path, substitutions)


def test_shown_output_may_leave_parts_out_but_keeps_their_order_and_words():
    assert shows("a 1\nb 2\nc 3", "a 1\n...\nc   3")
    assert not shows("a 1\nb 2\nc 3", "c 3 ... a 1")
    assert shows("hit .25 ──── 1,200", "hit 0.3 ── 7", figures_vary=True)
    assert not shows("hit .25", "mrr .25", figures_vary=True)


def test_a_rankings_rows_may_change_places_but_not_their_names_or_columns():
    assert shows_rows("BPR 0.3 0.4\nMTPR 0.1† 0.2", "MTPR 0.5 0.6\nBPR 0.1 0.2†")
    assert not shows_rows("BPR 0.3 0.4\nMTPR 0.1", "MTPR 0.5 0.6")
