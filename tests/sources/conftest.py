import pytest

from recbole_poi.sources.convert import convert


@pytest.fixture
def write(tmp_path):
    """Save text or bytes under a name, exactly as given."""

    def write(content, name="checkins.csv"):
        path = tmp_path / "raw" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def converted(tmp_path, write):
    """Convert text, bytes, a path or a DataFrame to the dataset `mine`."""

    def converted(source=None, name="mine", **options):
        source = write(source) if isinstance(source, str | bytes) else source
        return convert(source, name=name, data_path=tmp_path / "atomic", **options)

    return converted
