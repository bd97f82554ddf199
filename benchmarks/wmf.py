"""WMF's speed against irspack's, on the same objective."""

import argparse
from collections.abc import Iterator

import numpy as np

from benchmarks.datasets import LOADERS
from benchmarks.harness import Contender, parser, print_table, race
from benchmarks.parts import Row
from benchmarks.splits import arrays_of, ndcg_of
from priora.data.feedback import FeedbackRules
from priora_trainer.algorithms import find
from priora_trainer.evaluation.split import Split
from priora_trainer.training.fitting import candidate_configs


def speed(options: argparse.Namespace) -> Iterator[Row]:
    """Both with Priora's first guess at the settings: 64 factors, 16 epochs, 3 conjugate gradient steps."""
    for name in "ml-1m", "gowalla":
        data = LOADERS[name](options.data)
        split = Split(data.snapshot, FeedbackRules(), "ranking", data.is_test)
        test = split.known()
        test = test.of_users(np.arange(0, len(test.users), 4))
        ours = candidate_configs(find("wmf"), split.train, {})[0].model_dump()
        theirs = {"n_components": ours["factors"], "train_epochs": ours["epochs"], "nu": 1.0}
        theirs |= {"alpha0": ours["unobserved_weight"], "reg": ours["regularization"]}
        contenders = [
            Contender("Priora", "ours:fit", {"algorithm": "wmf", **ours}),
            Contender("irspack", "ranking_peers:irspack_ials", theirs, "ranking"),
        ]
        results = race(contenders, arrays_of(split.train), options)
        for library, result in results.items():
            yield {
                "data": name,
                "library": library,
                "seconds": result.seconds,
                "times Priora's": result.seconds / results["Priora"].seconds,
                "NDCG@10": ndcg_of(result.outputs, split.train, test),
                "peak MB": result.megabytes,
            }


if __name__ == "__main__":
    print_table(speed.__doc__ or "", speed(parser(__doc__).parse_args()))
