"""The named datasets: what they are, where their upstream files live, and whom to cite."""

from dataclasses import dataclass

MAX_REJECTED = 0.05
"""The share of unusable rows past which a conversion stops."""


@dataclass(frozen=True)
class Download:
    url: str
    file_name: str
    """Where it is kept, relative to the download folder."""
    checksum: str | None = None


@dataclass(frozen=True)
class NamedDataset:
    description: str
    layout: str = ""
    member: str = ""
    """The end of the upstream file's path, without .gz."""
    member_sha256: str | None = None
    downloads: tuple[Download, ...] = ()
    """Tried in order."""
    max_rejected: float = MAX_REJECTED


_NTU_ZIP = Download("https://personal.ntu.edu.sg/gaocong/data/poidata.zip", "poidata.zip")
_NTU_MIRROR = (
    "https://raw.githubusercontent.com/TUJJIEVE/Point-of-Interest-Recommender/"
    "d5e86b51481cdd0c941d4a73a25eee21888c899d/poidata/poidata/"
)
_TSMC_ZIP = Download(
    "http://www-public.imtbs-tsp.eu/~zhang_da/pub/dataset_tsmc2014.zip",
    "dataset_tsmc2014.zip",
    "sha256:cbe3fdab373d24b09b5fc53509c8958c77ff72b6c1a68589ce337d4f9a80235b",
)


def _ntu(description: str, member: str, sha256: str | None = None) -> NamedDataset:
    return NamedDataset(description, "ntu", member, sha256, (_NTU_ZIP, Download(_NTU_MIRROR + member, member)))


def _snap(
    description: str, member: str, checksum: str | None = None, max_rejected: float = MAX_REJECTED
) -> NamedDataset:
    download = Download(f"https://snap.stanford.edu/data/{member}.gz", f"{member}.gz", checksum)
    return NamedDataset(description, "snap", member, None, (download,), max_rejected)


DEMO = "demo"

DATASETS: dict[str, NamedDataset] = {
    DEMO: NamedDataset("a small simulated city, made on first use"),
    "foursquare": _ntu(
        "Foursquare, Singapore, as in the MTPR paper (Yuan et al. 2013)",
        "Foursquare/train.txt",
        "9ef8991f2dad89a312c692f9aa8e8451c950c2a57e894adba07e8639b732d256",
    ),
    "gowalla": _ntu("Gowalla, California and Nevada, as in the MTPR paper (Yuan et al. 2013)", "Gowalla/train.txt"),
    "foursquare-nyc": NamedDataset(
        "Foursquare, New York (Yang et al. 2015)", "tsmc2014", "dataset_TSMC2014_NYC.txt", downloads=(_TSMC_ZIP,)
    ),
    "foursquare-tky": NamedDataset(
        "Foursquare, Tokyo (Yang et al. 2015)", "tsmc2014", "dataset_TSMC2014_TKY.txt", downloads=(_TSMC_ZIP,)
    ),
    "gowalla-snap": _snap(
        "Gowalla, world-wide (Cho et al. 2011)", "loc-gowalla_totalCheckins.txt", "md5:8ebd5ed2dd376d8982987c49429cb9f9"
    ),
    # Brightkite wrote 0,0 for a check-in without a place, so leave more room for rejected rows.
    "brightkite": _snap("Brightkite, world-wide (Cho et al. 2011)", "loc-brightkite_totalCheckins.txt", None, 0.1),
}
