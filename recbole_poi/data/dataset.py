"""The RecBole dataset that a model is built from. It holds the training part and nothing later."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from recbole.config import Config
from recbole.data.dataset import Dataset
from recbole.data.interaction import Interaction
from recbole.utils import FeatureSource, FeatureType
from scipy.sparse import coo_matrix, csr_matrix
from torch import Tensor

from recbole_poi.data.corpus import Corpus, FitOn
from recbole_poi.data.features import PADDING
from recbole_poi.data.timelines import Histories, Visits, places_in_rows
from recbole_poi.errors import UserError


class POIDataset(Dataset):
    """RecBole's interface, and for POI models `timelines`, `visits`, `visitors`, `places` and `friendships`.

    All of it is on the CPU.
    """

    def __init__(self, config: Config, corpus: Corpus, fit_on: FitOn = "train") -> None:
        self.timelines = corpus.timelines.head(corpus.ends(fit_on))
        self.places = corpus.places(private_categories=config["private_categories"])
        self.friendships = corpus.kept_friendships
        self.calendar = corpus.calendar
        super().__init__(config)
        self._describe(corpus)

    def _from_scratch(self) -> None:
        self._get_preset()
        self._get_field_from_config()

    def _describe(self, corpus: Corpus) -> None:
        config = self.config
        renamed = {"poi": self.iid_field, "time": self.time_field, "rating": config["RATING_FIELD"]}
        self.recbole_names = {field: renamed.get(field, field) for field in self.timelines.fields}
        inter = {self.recbole_names[field]: values for field, values in self.timelines.fields.items()}
        items = {self.iid_field: torch.arange(corpus.n_pois)}
        users = {self.uid_field: torch.arange(corpus.n_users)}

        for field in inter:
            self._declare(field, "float", FeatureSource.INTERACTION)
        self._declare(self.uid_field, "token", FeatureSource.USER_ID, corpus.user_ids[: corpus.n_users])
        self._declare(self.iid_field, "token", FeatureSource.ITEM_ID, corpus.pois["id"].iloc[: corpus.n_pois])
        if self.places.coordinates is not None:
            for axis, key in enumerate(("LATITUDE_FIELD", "LONGITUDE_FIELD")):
                items[config[key]] = self.places.coordinates[:, axis]
                self._declare(config[key], "float", FeatureSource.ITEM)
        if self.places.n_categories > 1:
            items[config["CATEGORY_FIELD"]] = self.places.category
            self._declare(config["CATEGORY_FIELD"], "token", FeatureSource.ITEM, corpus.categories)
        for name, feature in corpus.features.items():
            self._declare(name, feature.type, FeatureSource(feature.source), feature.tokens)
            if feature.values is not None:
                (items if feature.source == "item" else users)[name] = feature.values
                self.field2seqlen[name] = feature.values[0].numel()

        for field in inter:
            kind = FeatureType(f"{self.field2type[field].value}_seq")
            self.set_field_property(
                field + config["LIST_SUFFIX"], kind, FeatureSource.INTERACTION, config["MAX_ITEM_LIST_LENGTH"]
            )
        self._declare(config["ITEM_LIST_LENGTH_FIELD"], "token", FeatureSource.INTERACTION)

        self.inter_feat = Interaction({self.uid_field: self.timelines.user} | inter)
        self.item_feat = Interaction(items)
        self.user_feat = Interaction(users) if len(users) > 1 else None
        self.feat_name_list = self._build_feat_name_list()

    def _declare(self, field: str, kind: str, source: FeatureSource, tokens: Any = ()) -> None:
        self.set_field_property(field, FeatureType(kind), source, 1)
        if len(tokens):
            self.field2id_token[field] = np.array(tokens, dtype=object)
            self.field2id_token[field][0] = PADDING
            self.field2token_id[field] = dict(zip(self.field2id_token[field], range(len(tokens)), strict=True))

    @property
    def coordinates(self) -> Tensor:
        """[POIs, 2]. A model that can't do without them just asks, and is refused where there are none."""
        if self.places.coordinates is None:
            raise UserError(
                f"{self.config['model']} needs coordinates for every POI, and {self.dataset_name} lacks some or all. "
                "Add latitude:float and longitude:float to its .item file, or set LATITUDE_FIELD and LONGITUDE_FIELD."
            )
        return self.places.coordinates

    @cached_property
    def histories(self) -> Histories:
        """Every user's whole training timeline, by user."""
        return self.timelines.histories(torch.arange(self.user_num))

    @property
    def visits(self) -> Visits:
        """The distinct (user, POI) pairs; `row` is the user."""
        return self.histories.visits

    @cached_property
    def visitors(self) -> Tensor:
        """[POIs]: distinct users."""
        return self.visits.poi.bincount(minlength=self.item_num)

    def inter_matrix(self, form: str = "coo", value_field: str | None = None) -> coo_matrix | csr_matrix:
        """RecBole's sums repeated visits, which cripples models made for binary data."""
        if value_field is not None:
            return super().inter_matrix(form, value_field)
        user, poi, times, _ = (values.numpy() for values in self.visits)
        values = np.ones(len(times)) if self.config["binary_matrix"] else times.astype(float)
        return coo_matrix((values, (user, poi)), shape=(self.user_num, self.item_num)).asformat(form)

    def _history_matrix(
        self, row: str, value_field: str | None = None, max_history_len: int | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        matrix = self.inter_matrix("csr", value_field)
        entries = (matrix if row == "user" else matrix.T.tocsr()).tocoo()
        # As in RecBole, a row that is cut short keeps a random part.
        shuffled = torch.randperm(entries.nnz)
        rows, order = torch.from_numpy(entries.row).long()[shuffled].sort(stable=True)
        place = places_in_rows(rows, entries.shape[0])
        width = min(int(place.max()) + 1, max_history_len or entries.nnz)
        kept = place < width
        rows, place, source = rows[kept], place[kept], shuffled[order][kept]
        ids, values = torch.zeros(entries.shape[0], width, dtype=torch.long), torch.zeros(entries.shape[0], width)
        ids[rows, place] = torch.from_numpy(entries.col).long()[source]
        values[rows, place] = torch.from_numpy(entries.data).float()[source]
        return ids, values, rows.bincount(minlength=entries.shape[0])
