"""Finding and reading property files."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import yaml

from recbole_poi.errors import UserError

_PACKAGE = Path(__file__).resolve().parent.parent
# The wheel carries the folder inside the package; a checkout has it beside.
PROPERTIES = _PACKAGE / "properties" if (_PACKAGE / "properties").is_dir() else _PACKAGE.parent / "properties"


class _Loader(yaml.SafeLoader):
    """Safe YAML that reads `1e-3` and `None` as RecBole's users expect, and refuses a key given twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for position, (key, _) in enumerate(node.value):
            if key.value in keys[:position]:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+0123456789.")
)
_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^None$"), ["N"])


def recbole_properties() -> Path:
    """RecBole's own property folder, found without importing RecBole and, through it, torch."""
    spec = find_spec("recbole")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'recbole'", name="recbole")
    return Path(spec.origin).parent / "properties"


def read_properties(path: Path) -> dict[str, Any]:
    try:
        values = yaml.load(path.read_text(encoding="utf-8-sig"), _Loader)
    except OSError as error:
        raise UserError(f"Can't read the property file {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} isn't UTF-8 text. Save it as UTF-8.") from error
    except yaml.YAMLError as error:
        raise UserError(f"{path} isn't valid YAML: {error}") from error
    if not isinstance(values, dict | None):
        raise UserError(f"{path} must hold lines of the form `key: value`.")
    return {str(key): value for key, value in (values or {}).items()}


def parse_value(text: str) -> Any:
    """A flag's value, read as a property file would read it; plain text where that fails."""
    try:
        value = yaml.load(text, _Loader)
    except yaml.YAMLError:
        return text
    return text if value is None and text not in ("None", "null", "~") else value
