"""A benchmark in parts that can be run one by one, each of which prints a table."""

import argparse
from collections.abc import Callable, Iterator

from benchmarks.harness import print_table

Row = dict[str, object]


def run_parts(
    arguments: argparse.ArgumentParser, *parts: Callable[[argparse.Namespace], Iterator[Row]]
) -> None:
    by_name = {part.__name__: part for part in parts}
    arguments.add_argument("--parts", nargs="+", choices=by_name, default=list(by_name))
    options = arguments.parse_args()
    for name in options.parts:
        print_table(f"{name}: {by_name[name].__doc__}", by_name[name](options))
