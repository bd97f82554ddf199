"""Running chains: their settings, their start, burn-in, and what each epoch reports."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from pydantic import Field

from priora.data.arrays import Floats
from priora.data.interactions import Tags
from priora.scoring.factor_model import FactorModel
from priora_trainer.contract import Config, Epoch, Run
from priora_trainer.dataset import Dataset
from priora_trainer.execution.blocks import cut
from priora_trainer.gibbs.chain import Chain, Half, Units
from priora_trainer.gibbs.diagnostics import Traces
from priora_trainer.gibbs.population import Hyperprior, Population
from priora_trainer.gibbs.posterior import Posterior
from priora_trainer.gibbs.warm_start import resume


class GibbsConfig(Config):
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
    first_spreads: Floats,
    sweep: Callable[[Chain], None],
) -> Iterator[Epoch]:
    rng = np.random.default_rng(config.seed)
    chains = start_chains(dataset, config, run, hyperprior, first_spreads, rng)
    if run.start:
        for number, chain in enumerate(chains):
            resume(chain, number, run.start, dataset)
    burn_in = min(round(config.burn_in * config.epochs), config.epochs - 1)
    new_posterior = partial(Posterior, dataset, chains[0], run.workers, config.seed)
    posterior = new_posterior(config.chains * (config.epochs - burn_in), config.draws)
    traces = Traces(len(dataset.users), len(dataset.items), rng)

    def latest_state() -> FactorModel:
        alone = new_posterior(1, 1)
        alone.add(chains[0])
        return alone.model()

    for epoch in range(config.epochs):
        for chain in chains:
            sweep(chain)
        if epoch >= burn_in:
            traces.add(chains)
            for chain in chains:
                posterior.add(chain)
        noise = chains[0].units.scale * sum(chain.noise for chain in chains) / len(chains)
        yield Epoch({"noise": noise}, posterior.model if epoch >= burn_in else latest_state, traces.diagnose)


def start_chains(
    dataset: Dataset,
    config: GibbsConfig,
    run: Run,
    hyperprior: Hyperprior,
    first_spreads: Floats,
    rng: np.random.Generator,
) -> list[Chain]:
    units = Units.of(dataset.by_user.values, standardise=not config.plain)
    size, spreads = config.factors + (not config.plain), first_spreads * units.spread**0.5
    sides = [
        (cut(matrix, run.workers), Tags.none(len(matrix)) if config.plain else tags)
        for matrix, tags in [(dataset.by_user, dataset.user_tags), (dataset.by_item, dataset.item_tags)]
    ]

    def start(rng: np.random.Generator) -> Chain:
        users, items = (
            Half(blocks, Population(hyperprior, size, tags), spreads, *rng.spawn(1)) for blocks, tags in sides
        )
        return Chain(users, items, units, len(dataset), rng)

    return [start(child) for child in rng.spawn(config.chains)]
