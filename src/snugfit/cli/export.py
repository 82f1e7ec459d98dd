"""`snugfit export`."""

from argparse import Namespace

from snugfit.cli.outputs import check_ending, check_outputs, destinations, text_output
from snugfit.model.model import load

ENDINGS = {"python": ".py", "c": ".c", "sql": ".sql", "excel": ".tsv", "latex": ".tex"}


def run(options: Namespace) -> None:
    check_outputs(destinations(options.output), [options.model])
    check_ending(options.output, ENDINGS[options.to])
    text = load(options.model).export(options.to, name=options.name, precision=options.precision)
    with text_output(options.output) as file:
        file.write(text)
