"""Distances, neighbour tables and regions. Coordinates are [..., 2] tensors of latitude and longitude in degrees."""

import numpy as np
import torch
from sklearn.neighbors import BallTree
from torch import Tensor
from torch.nn import functional as F

from recbole_poi.core import places
from recbole_poi.core.places import EARTH_RADIUS_KM


def haversine_km(a: Tensor, b: Tensor) -> Tensor:
    """Great-circle distance; the leading dimensions broadcast."""
    return places.haversine_km(a, b, torch if isinstance(a, Tensor) else np)


def cartesian_km(coordinates: Tensor) -> Tensor:
    """Points in space [..., 3], in float64. Within a region, straight lines between them are as good as arcs."""
    return places.cartesian_km(coordinates.double(), torch)


def pairwise_km(a: Tensor, b: Tensor) -> Tensor:
    """Great-circle distances [A, B] by one matrix product, which is several times faster than `haversine_km`."""
    return arcs_km(cartesian_km(a), cartesian_km(b), a.dtype)


def arcs_km(a: Tensor, b: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """`pairwise_km` of points from `cartesian_km`, for a caller that asks about the same ones again and again."""
    # sin^2(angle / 2) = (1 - cos(angle)) / 2. Only the subtraction needs float64.
    left = F.pad(a / (-2 * EARTH_RADIUS_KM**2), (0, 1), value=0.5)
    squares = (left @ F.pad(b, (0, 1), value=1.0).mT).to(dtype)
    return squares.clamp_(0, 1).sqrt_().asin_().mul_(2 * EARTH_RADIUS_KM)


def nearest_neighbours(coordinates: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Each POI's k nearest others, nearest first: ids and km, both [N, k].

    Row 0 of `coordinates` is padding. It is nobody's neighbour, and its own row is all zeros.
    """
    points = torch.deg2rad(coordinates[1:].double()).cpu().numpy()
    count = len(points)
    k = min(k, count - 1)
    radians, found = map(torch.from_numpy, BallTree(points, metric="haversine").query(points, k + 1))
    # Among POIs at one spot, a POI needn't be its own nearest, or be found at all.
    others_first = (found == torch.arange(count)[:, None]).argsort(dim=1, stable=True)[:, :k]
    ids, km = found.gather(1, others_first) + 1, radians.gather(1, others_first).float() * EARTH_RADIUS_KM
    padded = (torch.cat([table.new_zeros(1, k), table]).to(coordinates.device) for table in (ids, km))
    return next(padded), next(padded)


def unit_square(coordinates: Tensor) -> Tensor:
    """Each axis scaled to 0..1 over the real POIs."""
    low, high = coordinates[1:].aminmax(dim=0)
    return (coordinates - low) / (high - low).clamp(min=1e-9)


def grid_cells(coordinates: Tensor, side_km: float) -> Tensor:
    """Row and column [N, 2] of each POI in a grid of squares, counted from the south-west."""
    latitude, longitude = torch.deg2rad(coordinates.double()).unbind(-1)
    km = EARTH_RADIUS_KM * torch.stack([latitude, longitude * latitude[1:].mean().cos()], -1)
    return ((km - km[1:].amin(0)) / side_km).floor().long()
