"""How the results of training read on a terminal."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from priora_cli.console import print_table, stderr, stdout

if TYPE_CHECKING:
    from priora.store.registry import Version
    from priora_trainer.evaluation.scorecard import Scorecard
    from priora_trainer.recipe import Recipe

_ALTERNATIVES = {
    "rating": "To rank by what users take up next, whatever they would rate it, use --algorithm bpr.",
    "ranking": "To predict ratings, with intervals, use --algorithm bpmf; that needs rated interactions.",
}
_LABELS = {
    "ndcg": "NDCG@{k}",
    "recall": "recall@{k}",
    "precision": "precision@{k}",
    "map": "MAP@{k}",
    "hit_rate": "hit rate@{k}",
    "auc": "AUC",
    "catalogue_coverage": "catalogue coverage",
    "rmse": "RMSE",
    "mae": "MAE",
    "interval_coverage": "within 90% interval",
    "log_loss": "pairwise log loss",
    "calibration_error": "calibration error",
}


def announce(recipe: "Recipe") -> None:
    algorithm = recipe.algorithm
    stderr.print(f"Training {algorithm.name}, {recipe.why}. It optimises {algorithm.optimises}.")
    stderr.print(_ALTERNATIVES[algorithm.target])


def print_version(version: "Version", live_version: int | None, one_off: bool) -> None:
    data, evaluation = version.metrics["data"], version.metrics["evaluation"]
    stdout.print(
        f"Trained {version.algorithm} on {data['interactions']:,} interactions of {data['users']:,} users "
        f"and {data['items']:,} items in {version.metrics['seconds']:.1f} s."
    )
    stdout.print(f"Settings: {describe(version.config)}")
    if one_off:
        stdout.print(
            f"--set lasts for one run; later runs read [models.{version.model}.settings] in priora.toml."
        )
    if evaluation:
        held_out = evaluation["held_out"]
        stdout.print(f"\nOn {held_out['interactions']:,} {evaluation['split']} interactions, held out:")
        cards = {
            version.algorithm: evaluation["model"],
            f"{evaluation['baseline_name']} (baseline)": evaluation["baseline"],
        }
        print_scorecards(cards, evaluation["k"])
    stdout.print(f"\n{_outcome(version, live_version)}")


def print_scorecards(cards: Mapping[str, "Scorecard"], k: int) -> None:
    """A column for each model, with half the width of each 95% interval."""
    rows = [
        [label.format(k=k), *(_figure(card.get(metric)) for card in cards.values())]
        for metric, label in _LABELS.items()
        if any(metric in card for card in cards.values())
    ]
    print_table(["", *cards], rows)


def describe(settings: Mapping[str, Any]) -> str:
    shown = {key: f"{value:.4g}" if isinstance(value, float) else value for key, value in settings.items()}
    return " ".join(f"{key}={value}" for key, value in shown.items() if value is not None)


def _figure(figure: Mapping[str, float] | None) -> str:
    if figure is None:
        return "-"
    spread = f" ± {(figure['upper'] - figure['lower']) / 2:.4f}" if "upper" in figure else ""
    return f"{figure['value']:.4f}{spread}"


def _outcome(version: "Version", live_version: int | None) -> str:
    subject = f"Version {version.version} of model {version.model}"
    reasons = "".join(f"\n  {reason}" for reason in version.reasons)
    if version.promoted_at is not None:
        return f"{subject} is live.{reasons}"
    why = "the model was rolled back" if version.passed else "the gate refused it"
    return (
        f"{subject} is stored but NOT live, because {why}.{reasons}\n"
        f"Version {live_version} is still served. To serve the new one instead:\n"
        f"  priora models promote {version.version} --model {version.model}"
    )
