"""Whether pairwise probabilities come true, on test pairs that neither the fit nor its calibration saw."""

from dataclasses import replace

import numpy as np

from benchmarks.datasets import LOADERS
from benchmarks.harness import parser, print_table
from priora.data.feedback import FeedbackRules
from priora.scoring.calibration import Calibration
from priora.scoring.factor_model import FactorModel
from priora_trainer.algorithms import NAMES, find
from priora_trainer.evaluation.calibration import predict_ratings, reliability
from priora_trainer.evaluation.held_out import HeldOut
from priora_trainer.evaluation.split import Split
from priora_trainer.evaluation.splitters import hold_out
from priora_trainer.training.comparison import calibrated_baseline
from priora_trainer.training.pipeline import train
from priora_trainer.training.spec import TrainingSpec


def row(name: str, model: FactorModel, test: HeldOut) -> dict[str, object]:
    raw = replace(model, calibration=Calibration())
    before, after = reliability(raw, test), reliability(model, test)
    assert before and after
    predicted, half_widths = predict_ratings(model, test)
    covered = (
        {}
        if half_widths is None
        else {"in 90% interval": np.mean(abs(predicted - test.feedback.values) <= half_widths)}
    )
    return {
        "algorithm": name,
        "error, raw": before.calibration_error,
        "error, calibrated": after.calibration_error,
        "log loss": after.log_loss.value,
        **covered,
    }


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="+", choices=LOADERS, default=["ml-100k", "ml-1m", "gowalla"])
    arguments.add_argument("--algorithms", nargs="+", choices=NAMES, default=NAMES)
    arguments.add_argument("--published", action="store_true", help="test on each set's own split")
    options, rules = arguments.parse_args(), FeedbackRules()
    for set_name in options.sets:
        data = LOADERS[set_name](options.data)
        if not options.published:
            data = replace(data, is_test=hold_out(data.snapshot.events, "recent", seed=1)[0])
        for target in "rating", "ranking":
            test = Split(data.snapshot, rules, target, data.is_test).known()
            if not len(test):
                continue
            models = {
                name: train(data.train, TrainingSpec(find(name), rules), threads=options.threads).model
                for name in options.algorithms
                if find(name).target == target
            }
            if target == "rating":
                models["biases"] = calibrated_baseline(data.train, rules)
            print_table(f"{set_name}, {target}", (row(name, model, test) for name, model in models.items()))


if __name__ == "__main__":
    main()
