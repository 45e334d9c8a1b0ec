"""Models written the slow and obvious way: one history at a time, and dense matrices.

Each reads a model's weights, without dropout. `states` are what it holds after each check-in of one `Run`.
"""

from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional as F

from recbole_poi.core.times import DAY, HOUR
from recbole_poi.geo import haversine_km
from recbole_poi.models.layers.encoders import sinusoids


class Run(NamedTuple):
    user: torch.Tensor
    poi: torch.Tensor
    time: torch.Tensor
    offset: torch.Tensor  # seconds ahead of UTC

    @property
    def local_time(self):
        return self.time + self.offset


def runs(chunks):
    lengths = chunks.real.sum(1).tolist()
    fields = chunks.poi, chunks.time, 60 * chunks.utc_offset
    return [Run(chunks.user[row], *(each[row, :length] for each in fields)) for row, length in enumerate(lengths)]


def encoded(layers, tokens, causal=True):
    mask = nn.Transformer.generate_square_subsequent_mask(tokens.size(-2)) if causal else None
    for layer in layers:
        tokens = nn.TransformerEncoderLayer.forward(layer, tokens, mask)
    return tokens


class ROTAN:
    def __init__(self, fit):
        self.model = fit.model
        encoder = fit.model.tiles
        tokens = encoder.tokens(encoder.keys) * encoder.tokens.embedding_dim**0.5
        self.tiles = encoder.norm(encoded(encoder.layers, tokens, causal=False).mean(1))

    def turned(self, rotation, vectors, local_time):
        numbers = torch.complex(*vectors.chunk(2, dim=1))
        slot = (local_time % DAY // (15 * 60) / 96).float()
        weekday = ((local_time // DAY + 3) % 7 / 7).float()
        radians = torch.pi * numbers.size(1) / 26
        by_hour = numbers * torch.exp(1j * rotation.by_hour(slot) * radians)
        by_weekday = numbers * torch.exp(1j * rotation.by_weekday(weekday) * radians)
        turned = rotation.hour_share * by_hour + (1 - rotation.hour_share) * by_weekday
        return torch.cat([turned.real, turned.imag], dim=1)

    def attended(self, attention, tokens, run, now):
        tokens = self.turned(attention.then, tokens, run.local_time) * tokens.size(1) ** 0.5
        return self.turned(attention.now, encoded(attention.layers, tokens + sinusoids(*tokens.shape)), now)

    def logits(self, run, now):
        model = self.model
        pois, tiles = model.pois(run.poi), self.tiles[run.poi]
        user = model.users(run.user).expand_as(pois)
        of_user = torch.cat([self.attended(model.of_user, torch.cat([user, pois], 1), run, now + run.offset), pois], 1)
        of_place = self.attended(model.of_place, torch.cat([pois, tiles], 1), run, now + run.offset)
        for_user, for_place = model.next_poi.weight.chunk(2, dim=1)
        share = model.settings.user_share
        mixed = share * of_user @ for_user.T + (1 - share) * torch.cat([of_place, tiles], 1) @ for_place.T
        return mixed + model.next_poi.bias

    def scores(self, run, now):
        return self.logits(run, now.expand_as(run.time))[-1]

    def loss(self, batch):
        losses = []
        for run, following in zip(*map(runs, self.model.training_chunks(batch)), strict=True):
            logits = self.logits(run, following.time if self.model.knows_target_time else run.time)
            losses.append(F.cross_entropy(logits[:, 1:], following.poi - 1, reduction="none"))
        return torch.cat(losses).mean()


class GETNext:
    def __init__(self, fit):
        self.model = model = fit.model
        self.most_seconds = model.settings.step_hours * HOUR
        self.counts = torch.eye(model.n_items)
        user, poi, time = (getattr(fit.dataset.timelines, field).tolist() for field in ("user", "poi", "time"))
        for at in range(1, len(poi)):
            if user[at] == user[at - 1] and time[at] - time[at - 1] <= self.most_seconds:
                self.counts[poi[at - 1], poi[at]] += 1
        flow, values = self.counts / self.counts.sum(1, keepdim=True), model.features
        for layer in model.gcn.layers:
            self.pois = flow @ values @ layer.weight.T + layer.bias
            values = F.leaky_relu(self.pois, 0.2)
        leaving, arriving = model.transitions.ends(model.features).T
        self.attention = F.leaky_relu(leaving[:, None] + arriving, 0.2)

    def states(self, run):
        model = self.model
        pois = self.pois[run.poi]
        who_and_where = model.user_and_poi(torch.cat([model.users(run.user).expand_as(pois), pois], 1))
        time = model.time2vec((run.local_time % DAY / DAY).float())
        context = model.time_and_category(torch.cat([time, model.categories(model.category_of[run.poi])], 1))
        tokens = F.leaky_relu(torch.cat([who_and_where, context], 1), 0.2)
        return encoded(model.layers, tokens * tokens.size(1) ** 0.5 + sinusoids(*tokens.shape))

    def logits(self, states, pois, counts):
        return self.model.next_poi(states) + self.attention[pois] * (1 + counts / counts.sum(1, keepdim=True))

    def scores(self, run, now):
        return self.logits(self.states(run), run.poi, self.counts[run.poi])[-1]

    def loss(self, batch):
        model = self.model
        losses = []
        for run, following in zip(*map(runs, model.training_chunks(batch)), strict=True):
            states = self.states(run)
            is_step = following.time - run.time <= self.most_seconds
            own = F.one_hot(following.poi, model.n_items) * is_step[:, None] * model.settings.leave_step_out
            logits = self.logits(states, run.poi, self.counts[run.poi] - own)
            poi = F.cross_entropy(logits[:, 1:], following.poi - 1, reduction="none")
            time = (model.next_time(states)[:, 0] - (following.local_time % DAY / DAY).float()) ** 2
            category = F.cross_entropy(model.next_category(states), model.category_of[following.poi], reduction="none")
            losses.append(poi + model.settings.time_weight * time + category)
        return torch.cat(losses).mean()


class STAN:
    def __init__(self, fit):
        self.model = fit.model
        coordinates = fit.dataset.coordinates.double()
        self.km = haversine_km(coordinates[:, None], coordinates).float()

    def gaps(self, km, seconds):
        return self.model.gap.per_km * km + self.model.gap.of_time(seconds)

    def states(self, run):
        model = self.model
        tokens = model.users(run.user) + model.pois(run.poi) + model.hours((run.local_time // HOUR).long() % 168)
        queries, keys, values = model.projections(tokens).chunk(3, dim=1)
        gaps = self.gaps(self.km[run.poi][:, run.poi], run.time[:, None] - run.time)
        mask = nn.Transformer.generate_square_subsequent_mask(len(tokens))
        return (queries @ keys.T / keys.size(1) ** 0.5 + gaps + mask).softmax(1) @ values

    def matched(self, run, states, now):
        """After the first `len(states)` check-ins."""
        count = len(states)
        gaps = self.gaps(self.km[run.poi[:count]], (now - run.time[:count])[:, None])
        return self.model.by_age[:count].flip(0) @ (states @ self.model.pois.weight.T * gaps)

    def scores(self, run, now):
        return self.matched(run, self.states(run), now)

    def loss(self, batch):
        model = self.model
        inputs, targets = map(runs, model.training_chunks(batch))
        drawn = model.known[torch.randint(len(model.known), (len(inputs), model.settings.negative_draws))]
        losses = []
        for run, following, negatives in zip(inputs, targets, drawn, strict=True):
            states = self.states(run)
            for at, target in enumerate(following.poi):
                scores = self.matched(run, states[: at + 1], (following if model.knows_target_time else run).time[at])
                losses.append(
                    -torch.cat([scores[target, None], scores[negatives[negatives != target]]]).log_softmax(0)[0]
                )
        return torch.stack(losses).mean()


class APOIR:
    """It takes the model's own proposals, and states what the two players make of them."""

    def __init__(self, fit):
        self.model = fit.model
        dataset = fit.dataset
        visited = torch.zeros(dataset.user_num, dataset.item_num)
        visited[dataset.timelines.user, dataset.timelines.poi] = 1
        friends = torch.zeros(dataset.user_num, dataset.user_num)
        friends[dataset.friendships.unbind(1)] = 1
        degrees = torch.hypot(*(dataset.coordinates[:, None] - dataset.coordinates).unbind(2))
        nearness = visited @ (((degrees > 0) & (degrees <= 0.1)) / (0.5 + degrees))
        self.bonus = 0.7 + 0.2 * nearness.clamp(max=10) + 0.1 * (friends @ visited > 0)

    def scores(self, run, now):
        generator = self.model.generator
        state = generator.users(run.user) + generator.gru(generator.pois(run.poi))[0][-1]
        return generator.pois.weight @ state + generator.biases

    def loss(self, batch):
        proposals = self.model.generate(batch)
        judge = self.model.discriminator
        users = batch["user_id"][proposals.row]
        verdicts = judge.users(users) @ judge.pois.weight.T + judge.biases
        real, fake = verdicts.gather(1, proposals.target[:, None]), verdicts.gather(1, proposals.pois)
        rewards = (self.bonus[users].gather(1, proposals.pois) * F.softplus(fake)).detach()
        policy = -((rewards - rewards.mean(1, keepdim=True)) * proposals.log_p).mean()
        discriminator = -F.logsigmoid(real).mean() - F.logsigmoid(-fake).mean()
        return policy + self.model.settings.likelihood_weight * proposals.likelihood_loss + discriminator


def poi2vec_loss(model, batch):
    """Of every POI's two probabilities, the target's."""
    targets = batch["item_id"]
    by_user = F.cross_entropy(model.users(batch["user_id"]) @ model.pois.weight[1:].T, targets - 1)
    rows, contexts = model._contexts(batch, batch[model.TIME])
    chances = model.softmax.paths_of(model.softmax.path_probabilities(contexts)).T
    return by_user - chances.gather(1, targets[rows, None]).log().sum() / len(targets)
