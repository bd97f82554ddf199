"""How the results of training read on a terminal."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from priora_cli.console import print_table, stderr, stdout

if TYPE_CHECKING:
    from priora.store.models.registry import Version
    from priora_trainer.evaluation.scorecard import Scorecard
    from priora_trainer.training.spec import TrainingSpec
    from priora_trainer.tuning.search import Trial

_ALTERNATIVES = {
    "rating": "To rank by what users take up next, whatever they would rate it, use --algorithm bpr.",
    "ranking": "To predict ratings, with intervals, use --algorithm bpmf; that needs rated interactions.",
}
_GROUPS = {
    "known": "known users and items",
    "repeats": "repeats, of items that the user already had",
    "new_users": "new users, from their tags alone",
    "new_items": "new items, from their tags alone and among themselves",
    "replay": "replayed in order",
}
_LISTS = {
    "rating": {"next": "strategy=next", "factors": "strategy=best"},
    "ranking": {"next": "ranker", "factors": "factors alone"},
}
_SIGNALS_SHOWN = 5
_RANKER_NEEDS = (
    "That takes a few hundred interactions with different timestamps, or else over 100 regular users."
)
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


def announce(spec: "TrainingSpec") -> None:
    """Say which algorithm is about to be trained, why, and what the alternative is."""
    algorithm = spec.algorithm
    stderr.print(f"Training {algorithm.name}, {spec.reason}. It optimises {algorithm.optimises}.")
    stderr.print(_ALTERNATIVES[algorithm.target])


def warn(warning: str) -> None:
    stderr.print(f"Warning: {warning}")


def print_version(version: "Version", live_version: int | None, one_off: bool, was_evaluated: bool) -> None:
    """Print the result of `priora train`. `one_off` says that settings came from `--set`."""
    data, evaluation = version.metrics["data"], version.metrics["evaluation"]
    stdout.print(
        f"Trained {version.algorithm} on {data['interactions']:,} interactions of {data['users']:,} users "
        f"and {data['items']:,} items in {version.metrics['seconds']:.1f} s."
    )
    start = ", from the live version" if version.metrics["warm_start"] else ""
    stdout.print(f"Settings: {_describe(version.config)}{start}")
    if one_off:
        section = f"[models.{version.model}.settings]"
        stdout.print(f"--set lasts for one run; later runs read {section} in priora.toml.")
    if evaluation:
        held_out = evaluation["held_out"]
        stdout.print(f"\nOn {held_out['interactions']:,} {evaluation['split']} interactions, held out:")
        baseline = f"{evaluation['baseline_name']} (baseline)"
        cards = {version.algorithm: evaluation["model"], baseline: evaluation["baseline"]}
        _print_scorecards(cards, evaluation["k"])
    _print_ranker(version.metrics["ranker"], version.algorithm, was_evaluated)
    stdout.print(f"\n{_outcome(version, live_version)}")


def print_comparison(result: Mapping[str, Any]) -> None:
    train, test = result["interactions"]["train"], result["interactions"]["test"]
    stdout.print(f"Split: {result['split']}, {train:,} interactions to train on, {test:,} to test.")
    users, items = result["new_users"], result["new_items"]
    stdout.print(f"Only in the test part: {users:,} new users and {items:,} new items.")
    for table in result["tables"]:
        title = f"{table['target'].capitalize()}, {_GROUPS[table['group']]}"
        moments = f", at {table['moments']:,} moments" if "moments" in table else ""
        stdout.print(
            f"\n{title}: {table['interactions']:,} interactions of {table['users']:,} users{moments}"
        )
        _print_scorecards(table["metrics"], result["k"])
    stdout.print("\n± is half the width of a 95% bootstrap interval over users.")
    for name, fit in result["fits"].items():
        stdout.print(f"{name} took {fit['seconds']:.1f} s with {_describe(fit['config'])}")


def print_trial(number: int, trial: "Trial") -> None:
    outcome = trial.state if trial.value is None else f"{trial.value:.4f}"
    stderr.print(f"Trial {number}: {outcome} for {trial.algorithm} with {_describe(trial.settings)}")


def print_search(result: Mapping[str, Any]) -> None:
    model, resumed = result["model"], result["resumed_trials"]
    earlier = f", {resumed} of them from an earlier search" if resumed else ""
    stdout.print(f"{len(result['trials'])} trials{earlier}.")
    rows = [
        [name, value and f"{value:.4f}", "its defaults"]
        for name, value in result["defaults"].items()
        if name != result["algorithm"] or result["settings"]
    ]
    best = [f"{result['algorithm']} (best)", f"{result['value']:.4f}", _describe(result["settings"])]
    print_table(["algorithm", result["headline"].upper(), "settings"], [best, *rows])
    stdout.print(f"Model {model} keeps the best for later runs: `priora train --model {model}`.")


def _print_ranker(report: Mapping[str, Any], algorithm: str, was_evaluated: bool) -> None:
    """Say whether the version has a ranker, what that gained on validation, and which signals matter."""
    from priora_trainer.algorithms import find

    if report["choice"] == "off":
        stdout.print(
            "\nThe ranker is off. To rank by trends and recent actions too: priora train --ranker auto"
        )
    elif not was_evaluated:
        stdout.print("\nIt has no ranker, since --no-evaluate trains none.")
    elif report.get("reused"):
        what = "the live version's ranker" if report["kept"] else "no ranker, like the live version"
        stdout.print(f"\nIt has {what}. The ranker is learned again once the data has grown by half.")
    elif "lists" in report:
        _print_replay(report, find(algorithm).target)
    elif not report["kept"]:
        stdout.print(f"\nIt has no ranker, since there is too little data to learn one from. {_RANKER_NEEDS}")


def _print_replay(report: Mapping[str, Any], target: str) -> None:
    lists, k, moments = report["lists"], report["k"], f"{report['moments']:,}"
    held_out = (
        f"In a replay of {moments} of the latest actions"
        if report["split"] == "replay"
        else f"For {moments} users' hidden items"
    )
    stdout.print(f"\n{held_out}:")
    rows = [
        [_LISTS[target].get(name, name.replace("_", " ")), _figure(card["ndcg"]), _figure(card["hit_rate"])]
        for name, card in lists.items()
    ]
    print_table(["", *(_LABELS[metric].format(k=k) for metric in ("ndcg", "hit_rate"))], rows)
    before, after = (lists[name]["ndcg"]["value"] for name in ("factors", "next"))
    gain = f" ({after / before - 1:+.0%})" if before else ""
    change = f"takes NDCG@{k} from {before:.4f} to {after:.4f}{gain}"
    if not report["kept"]:
        stdout.print(
            f"The ranker is not kept: it {change}, which is no clear gain. --ranker on keeps it anyway."
        )
        return
    stdout.print(f"The ranker is kept: it {change}.")
    signals = [*report["signals"].items()][:_SIGNALS_SHOWN]
    shares = ", ".join(f"{name.replace('_', ' ')} {share:.0%}" for name, share in signals if share >= 0.005)
    stdout.print(f"The signals that matter most: {shares}.")
    if target == "rating":
        stdout.print("For a feed, ask for strategy=next. strategy=best orders by predicted rating.")


def _print_scorecards(cards: Mapping[str, "Scorecard"], k: int) -> None:
    """Print a table with a column for each model, and half the width of each 95% interval."""
    rows = [
        [label.format(k=k), *(_figure(card.get(metric)) for card in cards.values())]
        for metric, label in _LABELS.items()
        if any(metric in card for card in cards.values())
    ]
    print_table(["", *cards], rows)


def _describe(settings: Mapping[str, Any]) -> str:
    shown = {key: f"{value:.4g}" if isinstance(value, float) else value for key, value in settings.items()}
    return " ".join(f"{key}={value}" for key, value in shown.items() if value is not None) or "its defaults"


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
