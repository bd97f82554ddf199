"""Running chains: their settings, their start, burn-in, and what each epoch reports."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.random import Generator
from pydantic import Field

from priora.data.arrays import Floats, Ints
from priora.data.interactions import Tags
from priora.scoring.factor_model import FactorModel
from priora_trainer.blocks import make_blocks
from priora_trainer.contract import Config, Epoch, Run
from priora_trainer.dataset import Dataset
from priora_trainer.execution.partitions import checkpointed
from priora_trainer.gibbs.chain import Chain, ChainSide, RatingScale
from priora_trainer.gibbs.diagnostics import Traces
from priora_trainer.gibbs.population import Hyperprior, Population, activity_of
from priora_trainer.gibbs.posterior import Posterior
from priora_trainer.gibbs.warm_start import resume

_SWEEPS_BETWEEN_CHECKPOINTS = 25


class GibbsConfig(Config):
    """The settings that BPMF and PMF share."""

    factors: int = Field(32, ge=1, le=512)
    epochs: int = Field(200, ge=1)
    burn_in: float = Field(0.1, ge=0, lt=1, description="the share of the epochs that is thrown away")
    chains: int = Field(1, ge=1, le=64)
    draws: int = Field(32, ge=2, le=10_000, description="the most posterior draws that the model stores")
    plain: bool = Field(False, description="the paper's model: no biases, no tags, the ratings as they are")


def sample(
    dataset: Dataset,
    config: GibbsConfig,
    run: Run,
    hyperprior: Hyperprior,
    initial_stds: Floats,
    sweep: Callable[[Chain], None],
) -> Iterator[Epoch]:
    """Run the chains, one `sweep` of each for an epoch. `initial_stds` has an entry for each factor."""
    rng = np.random.default_rng(config.seed)
    chains = list(_start_chains(dataset, config, run, hyperprior, initial_stds, rng))
    burn_in = min(round(config.burn_in * config.epochs), config.epochs - 1)
    new_posterior = partial(Posterior, dataset, chains[0], run.workers, config.seed)
    posterior = new_posterior(config.chains * (config.epochs - burn_in), config.draws)
    traces = Traces(len(dataset.users), len(dataset.items), rng)

    def latest_state() -> FactorModel:
        single = new_posterior(1, 1)
        single.add(chains[0])
        return single.model()

    for epoch in range(config.epochs):
        if epoch and epoch % _SWEEPS_BETWEEN_CHECKPOINTS == 0:
            for side in (side for chain in chains for side in (chain.users, chain.items)):
                side.rows = checkpointed(side.rows)
            posterior.checkpoint()
        for chain in chains:
            sweep(chain)
        if epoch >= burn_in:
            traces.add(chains)
            for chain in chains:
                posterior.add(chain)
        noise = chains[0].scaling.scale * sum(chain.noise for chain in chains) / len(chains)
        yield Epoch({"noise": noise}, posterior.model if epoch >= burn_in else latest_state, traces.diagnose)


def _start_chains(
    dataset: Dataset, config: GibbsConfig, run: Run, hyperprior: Hyperprior, stds: Floats, rng: Generator
) -> Iterator[Chain]:
    """Chains in random states, or in those of a warm start. They share the blocks of the ratings."""
    scaling = RatingScale.of(dataset, standardise=not config.plain)
    size, stds = config.factors + (not config.plain), stds * scaling.rms**0.5
    by_user, by_item = make_blocks(dataset, run.workers)
    sides = [
        (by_user, _side_information(dataset.user_counts, dataset.user_tags, config.plain)),
        (by_item, _side_information(dataset.item_counts, dataset.item_tags, config.plain)),
    ]
    for number, chain_rng in enumerate(rng.spawn(config.chains)):
        users, items = (
            ChainSide(blocks, Population(hyperprior, size, *information), stds, *chain_rng.spawn(1))
            for blocks, information in sides
        )
        chain = Chain(users, items, scaling, len(dataset), chain_rng)
        if run.start:
            resume(chain, number, run.start, dataset)
        yield chain


def _side_information(counts: Ints, tags: Tags, plain: bool) -> tuple[Tags, Floats]:
    """The tags and the activity of a side's rows. The plain models have neither."""
    if plain:
        return Tags.none(len(counts)), np.zeros(len(counts), np.float32)
    return tags, activity_of(counts)
