"""`snugfit export`."""

from argparse import Namespace

from snugfit.cli.outputs import check_outputs, destinations, text_output
from snugfit.model.model import load


def run(options: Namespace) -> None:
    check_outputs(destinations(options.output), [options.model])
    text = load(options.model).export(options.to)
    with text_output(options.output) as file:
        file.write(text)
