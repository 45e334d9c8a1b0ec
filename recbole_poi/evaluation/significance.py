"""Paired tests between models, resampling users."""

import numpy as np

# One entry per user in each array: "user", "cold", and over that user's queries the sums "queries", "truths", and
# for each k "hits@k", "hit@k", "recall@k", "ndcg@k", "mrr@k" and "map@k".
UserSums = dict[str, np.ndarray]
