"""What the autoencoders know beside which POIs were visited.

SGANet's ancillary information (its section 3.4) is a Gaussian kernel on POI pairs, ratings and visit counts. Its paper
leaves POIs' categories and users' friends for future work. Each adds a term to the logits, as similar users do.
"""

import re
from functools import reduce
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from recbole_poi.core.privacy import MIN_VISITORS
from recbole_poi.data.timelines import expand_ranges, pair_keys, split_keys
from recbole_poi.data.training_data import TrainingData
from recbole_poi.geo import nearest_neighbours
from recbole_poi.models.layers.sparse import group_shares, group_softmax, group_sum, some_products, weighted_rows
from recbole_poi.models.layers.visits import Embedded, InputVisits

CountSoftmax = Literal["log", "raw"]
Term = tuple[Tensor, Tensor]  # of q: values [POIs, k] for each POI's neighbours, and weights [visits]
_NEGLIGIBLE = 1e-3  # kernel values below this are left out of q
_VISITS_PER_POI = 16  # in a batch; from here on, q is summed sooner by POI than by visit


def visit_weights(inputs: InputVisits, count_softmax: CountSoftmax | None, use_ratings: bool) -> Tensor:
    """w [visits]: the mean of a softmax over visit counts and one over ratings, scaled to average 1 in a history."""
    sizes = inputs.sizes.float().index_select(0, inputs.row)
    by_count = by_rating = 1 / sizes
    if count_softmax:
        counts = inputs.slices.times.float()
        by_count = group_softmax(counts.log1p() if count_softmax == "log" else counts, inputs.row, inputs.size)
    if use_ratings and inputs.has_ratings:
        by_rating = group_softmax(inputs.ratings(), inputs.row, inputs.size)
    return (by_count + by_rating) / 2 * sizes


class GaussianKernel(nn.Module):
    """K_ij = exp(-km^2 / (2 sigma^2)) where j is among i's nearest, and 0 elsewhere."""

    neighbours: Tensor
    values: Tensor

    def __init__(self, coordinates: Tensor, k: int, sigma_km: float, with_self: bool) -> None:
        super().__init__()
        neighbours, km = nearest_neighbours(coordinates, k)
        neighbours = torch.cat([torch.arange(len(km))[:, None], neighbours], dim=1)
        values = F.pad((-0.5 * (km / sigma_km).square()).exp(), (1, 0), value=float(with_self))
        # A sparse product needs each row's columns in order.
        neighbours, order = neighbours.sort(dim=1)
        self.register_buffer("neighbours", neighbours, persistent=False)
        self.register_buffer("values", values.gather(1, order), persistent=False)

    def _around(self, pois: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """All [pois, k]: the neighbours, the kernel's values, and those with 0 for the POI itself."""
        neighbours, values = self.neighbours.index_select(0, pois), self.values.index_select(0, pois)
        return neighbours, values, values * (neighbours != pois[:, None])

    def surroundings(self, pois: Tensor, table: Tensor) -> Tensor:
        """[pois, d]: the kernel-weighted mean of each one's neighbours in `table`, itself left out."""
        neighbours, _, others = self._around(pois)
        shares = others / (others.sum(1, keepdim=True) + 1e-8)
        return F.embedding_bag(neighbours, table, mode="sum", per_sample_weights=shares)

    def forward(self, embedded: Embedded, outputs: Tensor, columns: Tensor, pull: Tensor | None = None) -> Tensor:
        """q [batch, columns]: q_j = sum over visits i of w_i K_ij (W1[i] . W4[j]).

        `outputs` holds W4's rows for the sorted POIs `columns`. A visit's `pull` lifts all of its neighbours.
        """
        inputs = embedded.inputs
        column_of = columns.new_full((len(self.values),), -1)
        column_of[columns] = torch.arange(len(columns), device=columns.device)
        neighbours, values, others = self._around(inputs.pois)
        column = column_of.index_select(0, neighbours.flatten()).view_as(neighbours)
        linked = (column >= 0) & (values > _NEGLIGIBLE)
        products = some_products(embedded.pois, outputs, linked.sum(1), column.masked_select(linked))
        influence = torch.zeros_like(values).masked_scatter(linked, products) * values
        terms = [(influence, embedded.weights)]
        if pull is not None:
            # In a crowded spot, each neighbour gets less.
            terms.append((others * linked * (1 + others.sum(1, keepdim=True)).rsqrt(), pull))
        shared = not self.training and len(inputs.row) >= _VISITS_PER_POI * len(inputs.pois) > 0
        spread = _spread_by_poi if shared else _spread_by_visit
        return inputs.scale * spread(inputs, terms, column.where(linked, -1), len(columns))


def _spread_by_visit(inputs: InputVisits, terms: list[Term], column: Tensor, n_columns: int) -> Tensor:
    """[batch, columns]: each visit adds its weight times its POI's values at `column` [POIs, k], for every term.

    Where `column` is -1, the values are 0.
    """
    added = reduce(torch.add, (values.index_select(0, inputs.slot) * weights[:, None] for values, weights in terms))
    cells = column.clamp(min=0).index_select(0, inputs.slot) + n_columns * inputs.row[:, None]
    scores = added.new_zeros(inputs.size * n_columns).scatter_add(0, cells.flatten(), added.flatten())
    return scores.view(inputs.size, -1)


def _spread_by_poi(inputs: InputVisits, terms: list[Term], column: Tensor, n_columns: int) -> Tensor:
    """The same, with each pair of neighbours read once for all histories."""
    cells = inputs.slot * inputs.size + inputs.row
    sums = []
    for values, weights in terms:
        by_poi = weights.new_zeros(len(column) * inputs.size).scatter_(0, cells, weights).view(-1, inputs.size)
        has_weight = by_poi.norm(1, dim=1) != 0  # only the POIs in windows have a pull
        pairs = ((column >= 0) & has_weight[:, None]).flatten().nonzero()[:, 0]
        to_column, order = column.take(pairs).int().sort(stable=True)
        pairs = pairs.index_select(0, order)
        sums.append(weighted_rows(by_poi, pairs // column.size(1), values.take(pairs), to_column, n_columns))
    return reduce(torch.add, sums).T.contiguous()


def single_categories(texts: list[str]) -> Tensor:
    """[texts, most in one]: the categories that each text lists, as in `Bars, Nightlife`. Numbered from 1, 0-padded."""
    numbers: dict[str, int] = {}
    lists = []
    for text in texts:
        names = filter(None, (name.strip().casefold() for name in re.split("[,;|]", text)))
        lists.append(torch.tensor([numbers.setdefault(name, len(numbers) + 1) for name in names], dtype=torch.long))
    return pad_sequence(lists, batch_first=True)


class CategoryPreference(nn.Module):
    """Lifts the categories that a history holds, and those that go with them."""

    categories: Tensor  # [POIs, most of one POI]

    def __init__(self, dataset: TrainingData, hidden: int) -> None:
        super().__init__()
        categories = single_categories(dataset.category_texts)[dataset.places.category]
        self.register_buffer("categories", categories, persistent=False)
        self.n_categories = int(categories.max()) + 1
        self.own = nn.Parameter(torch.zeros(()))
        self.related = nn.Sequential(
            nn.Linear(self.n_categories, hidden), nn.Tanh(), nn.Linear(hidden, self.n_categories)
        )

    def forward(self, inputs: InputVisits, columns: Tensor) -> Tensor:
        """[batch, columns]"""
        listed = self.categories[inputs.poi]
        cells = (inputs.row[:, None] * self.n_categories + listed)[listed > 0]
        visits = cells.bincount(minlength=inputs.size * self.n_categories).view(inputs.size, -1)
        profile = (visits / visits.sum(1, keepdim=True).clamp(min=1)).sqrt()  # of length 1
        liking = (self.own * profile + self.related(profile)).float()  # [batch, categories]
        return F.embedding_bag(self.categories[columns], liking.T.contiguous(), mode="mean", padding_idx=0).T


class FriendsInfluence(nn.Module):
    """Lifts the POIs that several of a user's friends visited in training, and those that suit the friends' taste.

    So that it gives no one friend's places away, it leaves out private and rarely visited POIs, lifts a POI only for
    MIN_VISITORS friends, and reads a taste only from as many.
    """

    friendships: Tensor  # sorted keys of a user and a friend
    visits: Tensor  # sorted keys of a user and a POI

    def __init__(self, dataset: TrainingData, width: int) -> None:
        super().__init__()
        user, poi = dataset.visits.row, dataset.visits.poi
        public = ((dataset.visitors >= MIN_VISITORS) & ~dataset.places.private)[poi]
        friendships = dataset.friendships[torch.isin(dataset.friendships[:, 1], user[public])]
        self.register_buffer("friendships", pair_keys(*friendships.T).sort().values, persistent=False)
        self.register_buffer("visits", pair_keys(user[public], poi[public]), persistent=False)
        self.shared = nn.Parameter(torch.zeros(()))
        self.taste = nn.Linear(width, width, bias=False)

    def forward(self, users: Tensor, table: Tensor, outputs: Tensor, columns: Tensor) -> Tensor:
        """[batch, columns]. `table` is W1, and `outputs` holds W4's rows for the sorted POIs `columns`."""
        row, friend = _listed_under(self.friendships, users)
        enough = row.bincount(minlength=len(users))[row] >= MIN_VISITORS
        row, friend = row[enough], friend[enough]
        which, poi = _listed_under(self.visits, friend)
        row = row[which]
        ones = torch.ones(len(poi), device=poi.device)

        # Detached, since the POIs of a batch's friends are most of the table.
        pooled = weighted_rows(table.detach(), poi, group_shares(ones, row, len(users)), row, len(users))
        by_taste = F.linear(self.taste(pooled), outputs)

        column = torch.searchsorted(columns, poi).clamp(max=len(columns) - 1)
        scored = (columns[column] == poi).float()
        friends_there = group_sum(scored, row * len(columns) + column, by_taste.numel()).view_as(by_taste)
        return by_taste + self.shared * friends_there.log1p() * (friends_there >= MIN_VISITORS)


def _listed_under(keys: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """Of sorted pair keys, those whose first id is in `wanted`: its position there, and their second id."""
    start, stop = (
        torch.searchsorted(keys, pair_keys(first, torch.zeros_like(first))) for first in (wanted, wanted + 1)
    )
    rows, index = expand_ranges(start, stop)
    return rows, split_keys(keys[index])[1]


class SimilarUsers(nn.Module):
    """Where the users go who share POIs with a history. It counts, and learns nothing.

    A walk of three steps through the training visits: to one of a user's POIs, to its visitors, and to theirs.
    """

    user: Tensor  # with `poi`: the distinct visits, ordered by user
    poi: Tensor
    similarity: Tensor  # what each adds to its user's similarity, if a history holds its POI too
    by_poi: Tensor  # the order of the visits by POI

    def __init__(self, dataset: TrainingData) -> None:
        super().__init__()
        user, poi = dataset.visits.row, dataset.visits.poi
        self.n_users, self.n_pois = dataset.user_num, dataset.item_num
        # A crowded POI says little of its visitors, and so does a busy user's visit. A private place links nobody.
        similarity = ~dataset.places.private[poi] / (dataset.visitors[poi] * user.bincount()[user])
        buffers = {"user": user, "poi": poi, "similarity": similarity, "by_poi": poi.argsort(stable=True)}
        for name, values in buffers.items():
            self.register_buffer(name, values, persistent=False)

    def forward(self, visited: Tensor, users: Tensor) -> Tensor:
        """[batch, POIs]: the share of the other users, weighted by similarity, who have been to each POI.

        `visited` is [batch, POIs], and true where a history holds the POI.
        """
        weights = weighted_rows(visited.T.contiguous(), self.poi, self.similarity, self.user, self.n_users)
        weights[users, torch.arange(len(users), device=users.device)] = 0
        weights /= weights.sum(0).clamp(min=1e-12)  # [users, batch]
        visitors, pois = self.user[self.by_poi], self.poi[self.by_poi]
        return weighted_rows(weights, visitors, torch.ones_like(self.similarity), pois, self.n_pois).T
