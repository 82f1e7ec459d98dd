"""The commands and their options, in argparse because it imports far faster than its rivals."""

import argparse
import copy
import difflib
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from snugfit.cli import values
from snugfit.cli.values import UsageError
from snugfit.columns.target import TASKS
from snugfit.families import FAMILIES
from snugfit.spec.penalties import PENALTIES
from snugfit.spec.penalties.penalty import UNITS
from snugfit.spec.request import RULES

LANGUAGES = ("python", "c", "sql", "excel", "latex")
TABLES = {
    "summary": "the coefficients, with standard errors and intervals",
    "curve": "the errors of every candidate",
    "importance": "how much each column moves the prediction",
    "effects": "the values of each shape, with their bands",
    "coef-path": "the coefficients at each penalty or size",
    "learning-curve": "the errors against the number of rows",
    "bias-variance": "the error split into variance, and bias with noise",
    "thresholds": "precision, recall, lift and cost at each threshold",
    "held-out": "each row's prediction by a fit that left it out",
    "history": "gradient descent's cost at each step",
}
_FILES = "CSV or other delimited text, Parquet or Excel; a folder or glob; - for standard input"
# Such as -200,0 or -1e9, which argparse would take for an option.
_NEGATIVE = re.compile(r"-(?:[\d.]|inf)", re.IGNORECASE)


class _Single(argparse.Action):
    """Stores a value. A second column or file is refused, where argparse would drop the first."""

    def __call__(self, parser: Any, options: Any, value: Any, flag: str | None = None) -> None:
        before = getattr(options, self.dest)
        if flag and self.metavar in ("COL", "FILE") and before not in (self.default, value):
            remedy = "Run the command once for each" if flag == "--target" else "Give only one"
            parser.error(
                f"{flag} takes one {'column' if self.metavar == 'COL' else 'file'}, but was given "
                f"{before!r} and {value!r}. {remedy}"
            )
        setattr(options, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)
        self.register("action", None, _Single)

    def error(self, message: str) -> NoReturn:
        text = re.sub(r"^argument (\S+): (?=takes|spaces)", r"\1 ", message)
        raise UsageError(f"{text[0].upper()}{text[1:]}. See `{self.prog} --help`.")


def parse(arguments: Sequence[str]) -> argparse.Namespace | None:
    """The options, or None if help or the version was all that was asked for."""
    about = "Find the model that neither underfits nor overfits, and see why."
    parser = _Parser(prog="snugfit", description=about)
    parser.add_argument("--version", action="store_true", help="show the version")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    for add in (_add_fit, _add_compare, _add_predict, _add_export, _add_demo):
        add(commands)
    try:
        options, strays = parser.parse_known_args(_joined(arguments))
    except SystemExit:
        return None
    if strays:
        _refuse_stray(commands.choices.get(options.command, parser), strays[0])
    if options.version:
        from importlib.metadata import version

        print(f"snugfit {version('snugfit')}")
    elif options.command is None:
        parser.print_help()
    else:
        return options
    return None


def _joined(arguments: Sequence[str]) -> list[str]:
    """Join each option to a negative value with "=", so that argparse takes it for a value."""
    joined: list[str] = []
    for argument in arguments:
        if joined and re.fullmatch(r"--[a-z-]+", joined[-1]) and _NEGATIVE.match(argument):
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined


def _refuse_stray(parser: argparse.ArgumentParser, stray: str) -> NoReturn:
    if not stray.startswith("-"):
        parser.error(f"{stray!r} belongs to no option. To give several values, repeat the option")
    name, known = stray.partition("=")[0], re.findall(r"--[a-z-]+", parser.format_help())
    nearest = difflib.get_close_matches(name, known, n=1, cutoff=0.7)
    parser.error(f"there is no option {name}" + "".join(f" (did you mean {v}?)" for v in nearest))


def _command(commands: Any, name: str, usage: str, about: str, more: str = "") -> Any:
    description = f"{about[0].upper()}{about[1:]}. {more}"
    usage = f"snugfit {name} {usage}"
    return commands.add_parser(name, help=about, usage=usage, description=description)


def _repeated(group: Any, flag: str, metavar: str, about: str, **settings: Any) -> None:
    group.add_argument(flag, action="append", default=[], metavar=metavar, help=about, **settings)


def _add_fit(commands: Any) -> None:
    more = (
        "A number fixes a setting, a list (1,2,5) or a range (1..15) searches it, and leaving it "
        "out finds it. Repeat an option to name several columns, terms or files."
    )
    about = "choose and fit a model of one column of a table"
    parser = _command(commands, "fit", "FILE --target COL [options]", about, more)
    parser.add_argument("files", nargs="+", metavar="FILE", help=_FILES)
    group = parser.add_argument_group("columns")
    group.add_argument("--target", required=True, metavar="COL", help="the column to predict")
    _add_columns(group)
    _add_model(parser.add_argument_group("model"))
    _add_validation(parser.add_argument_group("validation"))
    _add_results(parser.add_argument_group("results"))
    _add_reading(parser)
    _add_solving(parser)


def _add_compare(commands: Any) -> None:
    more = (
        "The options for columns, the model and solving apply to every model, and may also be "
        "given for one alone, inside its --model."
    )
    about = "rank several models of one table by their errors on the same splits"
    usage = "FILE --target COL --model NAME=OPTIONS --model NAME=OPTIONS [options]"
    parser = _command(commands, "compare", usage, about, more)
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help=_FILES)
    add("--target", required=True, metavar="COL", help="the column to predict")
    about = "a model's name and its own options, such as 'line=--degree 1', or 'usual=' for none"
    _repeated(parser, "--model", "NAME=OPTIONS", about)
    about = "the confidence with which a model is called worse (0.95)"
    add("--level", type=values.word_or(float), default=0.95, metavar="X", help=about)
    add("--json", action="store_true", help="print one JSON object and nothing else")
    add("--output", metavar="FILE", help="also write the table as CSV")
    _add_columns(parser.add_argument_group("columns"))
    _add_model(parser.add_argument_group("model"))
    _add_splits(group := parser.add_argument_group("validation"))
    _add_rule(group)
    _add_reading(parser)
    _add_solving(parser)


def parse_model(arguments: Sequence[str], shared: argparse.Namespace) -> argparse.Namespace:
    """The options of one model in a comparison: the `shared` ones, and then its own."""
    parser = _Parser(prog="snugfit compare", add_help=False)
    for add in (_add_columns, _add_model, _add_rule, _add_solving):
        add(parser)
    options, strays = parser.parse_known_args(_joined(arguments), copy.copy(shared))
    if strays:
        _refuse_stray(parser, strays[0])
    return options


def _add_columns(group: Any) -> None:
    _repeated(group, "--columns", "COL", "use only these columns as inputs")
    _repeated(group, "--drop", "COL", "do not use this column")
    add = group.add_mutually_exclusive_group().add_argument
    add("--weights", metavar="COL", help="each row's relative precision")
    add("--counts", metavar="COL", help="how many identical rows each row stands for")
    add("--sigma", metavar="COL", help="each row's known standard deviation")
    about = "what multiplies each row's mean under a log link, such as years insured"
    group.add_argument("--exposure", metavar="COL", help=about)
    group.add_argument("--task", choices=TASKS, default="auto", help="numbers or classes")
    group.add_argument("--positive", metavar="LABEL", help="which of two classes is the event")
    about = "the level of a category that its others are measured against"
    _repeated(group, "--reference", "COL=LEVEL", about, type=values.reference)


def _add_solving(parser: Any) -> None:
    add = parser.add_argument_group("solving").add_argument
    add("--solver", choices=["exact", "gradient-descent"], help="exact unless stated")
    add("--rate", type=values.word_or(float, "auto"), help="gradient descent's learning rate")
    add("--steps", type=values.word_or(int), metavar="N", help="gradient descent's steps")
    add("--scheduler", metavar="ADDRESS", help="read the files on this Dask cluster")


def _add_model(group: Any) -> None:
    add, switch = group.add_argument, argparse.BooleanOptionalAction
    about = f"the likelihood: {', '.join(FAMILIES)}; squared error or log loss unless stated"
    add("--family", default="auto", metavar="NAME", help=about)
    add("--power", type=values.numbers, metavar="X", help="tweedie: its power, from 1 to 2")
    add("--quantile", type=values.word_or(float), metavar="Q", help="quantile: which, such as 0.9")
    add("--degree", type=values.whole_numbers, metavar="N", help="such as 3, 1..15 or 1,2,5")
    about = (
        "ask for a sum of shapes: line, curve, levels or cycle:PERIOD, for every numeric column "
        "or, as in hour=cycle:24, for one"
    )
    _repeated(group, "--shapes", "[COL=]SHAPE", about, type=values.shape)
    add("--interactions", action=switch, help="let columns act together")
    about = "a sum of shapes with these pairs or triples and no others, such as hour,workday"
    _repeated(group, "--interaction", "COL,COL", about, type=values.interaction)
    about = "make the prediction rising or falling with a column, as in income=falling"
    _repeated(group, "--monotone", "COL=DIRECTION", about, type=values.direction)
    about = f"{', '.join(PENALTIES)}, or several with commas (ridge, unless options imply another)"
    add("--penalty", type=values.penalties, metavar="NAME", help=about)
    about = "the penalty's strength: 1, 0.1,1,10, or 0.01..100 (ten a decade; add :N for N values)"
    add("--lam", type=values.numbers, metavar="X", help=about)
    add("--budget", type=values.numbers, metavar="X", help="ridge: bound the squared coefficients")
    add("--mix", type=values.numbers, metavar="X", help="elastic net: the lasso's share, 0 to 1")
    add("--by", choices=UNITS, help="lasso, elastic net: keep or drop each term, or whole columns")
    add("--size", type=values.whole_numbers, metavar="N", help="subset: how many terms")
    _repeated(group, "--keep", "TERM", "subset: a term or column that must stay in")
    about = "multiply the penalty on a term, a column or the intercept; 0 leaves it free"
    _repeated(group, "--factors", "NAME=X", about, type=values.factor)
    about = "make the penalty ignore each column's unit and origin (on)"
    add("--standardize", action=switch, default=True, help=about)
    add("--intercept", action=switch, default=True, help="fit a constant term (on)")


def _add_validation(group: Any) -> None:
    _add_splits(group)
    group.add_argument("--test", metavar="FILE", help="only report the error on this file")
    _add_rule(group)


def _add_splits(group: Any) -> None:
    add, kind = group.add_argument, values.word_or(int, "loo", "auto")
    add("--cv", type=kind, default="auto", metavar="loo|N", help="leave one out, or use N folds")
    add("--groups", metavar="COL", help="keep each group's rows in one fold")
    about = "predict later rows from earlier ones; without COL, in the file's order"
    add("--time", nargs="?", const="", metavar="COL", help=about)
    add("--validate", metavar="FILE", help="choose by the error on this file")


def _add_rule(group: Any) -> None:
    about = "how to choose among the candidates"
    group.add_argument("--rule", choices=RULES, default="auto", help=about)


def _add_results(group: Any) -> None:
    add, paired = group.add_argument, {"type": values.kind_and_file}
    add("--json", action="store_true", help="print one JSON object and nothing else")
    add("--details", action="store_true", help="print everything, however long")
    add("--save", metavar="FILE", help="write the model, for predict and export")
    add("--report", metavar="FILE", help="write a self-contained HTML report")
    about = (
        "write a PNG, SVG or PDF of: fit, shapes, boundary, curve, map, compare, path, learning, "
        "bias-variance, residuals, calibration, roc, precision-recall or cost"
    )
    _repeated(group, "--plot", "[KIND=]FILE", about, **paired)
    _repeated(group, "--plot-columns", "COL", "what a fit, shapes or boundary plot shows")
    add("--plot-over", metavar="SETTING", help="what a curve or compare plot varies: degree or lam")
    about = "the values of that setting that a compare plot shows, such as 1,3,9"
    add("--plot-at", type=values.numbers, metavar="X", help=about)
    about = "the learning rates that a cost plot shows, such as 0.01,0.1,1"
    add("--plot-rates", type=values.numbers, metavar="X", help=about)
    add("--plot-split", action="store_true", help="split a cost plot into loss and penalty")
    about = "write a GIF over degree, lam, size or step"
    _repeated(group, "--animate", "[OVER=]FILE", about, **paired)
    for name, about in TABLES.items():
        add(f"--{name}", action="append_const", dest="shown", const=name, help=f"show {about}")
    about = "write one of those tables, such as curve, in full as CSV"
    _repeated(group, "--table", "NAME=FILE", about, **paired)
    _add_threshold(group)
    about = "for --thresholds: the cost of a missed event (1)"
    add("--miss-cost", type=values.word_or(float), metavar="X", help=about)
    about = "for --thresholds: the cost of a false alarm (1)"
    add("--alarm-cost", type=values.word_or(float), metavar="X", help=about)
    about = "show a confidence band for the mean at each row of this file"
    add("--band", metavar="FILE", help=about)
    about = "with one input: show the value of it that gives each of these, with an interval"
    add("--inverse", type=values.number_list, metavar="Y,Y", help=about)
    about = "the standard deviation of those readings, if not as in training; 0 for exact values"
    add("--inverse-sigma", type=values.word_or(float), metavar="X", help=about)
    about = "the confidence of --band and --inverse (0.9)"
    add("--level", type=values.word_or(float), default=0.9, metavar="X", help=about)
    about = "repeat the whole search in outer folds, for the error on new rows"
    add("--expected-error", action="store_true", help=about)


def _add_threshold(group: Any) -> None:
    about = "predict the event where its probability is above this, in place of 0.5"
    group.add_argument("--threshold", type=values.word_or(float), metavar="P", help=about)


def _add_reading(parser: Any) -> None:
    group = parser.add_argument_group("reading, where a file leaves a doubt")
    add = group.add_argument
    _repeated(group, "--missing", "TEXT", "one more marker of a missing value, such as -200")
    _repeated(group, "--not-missing", "NUMBER", "a real value that looks like such a marker")
    add("--decimal", metavar=".|,", help="the decimal mark")
    add("--dates", choices=["day-first", "month-first"], help="how to read 01/02/2024")
    _repeated(group, "--names", "A,B,C", "the columns' names, for a file with no header")
    _repeated(group, "--categories", "COL", "read this column as categories")
    _repeated(group, "--numbers", "COL", "read this column as numbers, and its words as missing")
    add("--separator", metavar="CHAR", help="one character, tab or whitespace")
    add("--sheet", type=values.sheet, metavar="NAME|N", help="a workbook's sheet")
    add("--encoding", metavar="NAME", help="of a text file, such as cp1251")


def _add_predict(commands: Any) -> None:
    more = "Writes CSV: each input row, then its prediction, and for classes their probabilities."
    about = "apply a saved model to a table"
    parser = _command(commands, "predict", "MODEL FILE [options]", about, more)
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file that `snugfit fit --save` wrote")
    add("files", nargs="+", metavar="FILE", help=_FILES)
    about = "add the ends of an interval that holds this share of rows, such as 0.9"
    add("--interval", type=values.word_or(float), metavar="LEVEL", help=about)
    about = "the column of exposures, if not the one in training; or one number for all rows"
    add("--exposure", metavar="COL|X", help=about)
    add("--sigma", metavar="COL|X", help="the same for each row's standard deviation")
    _add_threshold(parser)
    add("--explain", action="store_true", help="add the base, and what each shape adds to it")
    about = "with three or more classes: explain this one, and not each row's likeliest"
    add("--explain-class", metavar="LABEL", help=about)
    add("--output", metavar="FILE", help="write here instead of to standard output")
    copying = parser.add_mutually_exclusive_group()
    _repeated(copying, "--copy", "COL", "copy only these columns of the input")
    copying.add_argument("--no-copy", action="store_true", help="copy none, which is faster")
    _add_reading(parser)


def _add_export(commands: Any) -> None:
    about = "write a saved model as code, a query or a formula"
    add = _command(commands, "export", "MODEL --to LANGUAGE [options]", about).add_argument
    add("model", metavar="MODEL", help="a file that `snugfit fit --save` wrote")
    add("--to", required=True, type=str.lower, choices=LANGUAGES, help="the language")
    add("--name", metavar="NAME", help="name the C function (default: predict)")
    about = "compute in this C type (default: double)"
    add("--precision", type=str.lower, choices=("double", "float"), default="double", help=about)
    add("--output", metavar="FILE", help="write here instead of to standard output")


def _add_demo(commands: Any) -> None:
    about = "work through a lesson on overfitting and regularisation"
    add = _command(commands, "demo", "[--output DIR]", about).add_argument
    add("--output", metavar="DIR", help="also write its playground, data, plots and report here")
