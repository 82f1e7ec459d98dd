"""The public `Model`, which predicts, saves and exports, and holds no training rows."""

from dataclasses import fields

from snugfit.model.predictor import Predictor
from snugfit.spec.output import PathLike


class Model(Predictor):
    """A fitted model. `Predictor` has its fields and its ways to predict.

    The file format and the exports are imported on first use, since most fits need neither.
    """

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, for `load`. A failure leaves an existing file as it was."""
        from snugfit.model.file import write_model

        write_model(self, path)

    def export(self, language: str, *, name: str | None = None, precision: str = "double") -> str:
        """The whole computation in "python", "c", "sql", "excel" or "latex".

        For C, `name` is the function's name, and `precision` is "double" or "float".
        """
        from snugfit.model.export import export

        return export(self, language, name, precision)


def load(path: PathLike) -> Model:
    """Read a model that `save` wrote. The file is checked, and nothing in it is run."""
    from snugfit.model.file import read_model

    found = read_model(path)
    return Model(**{field.name: getattr(found, field.name) for field in fields(found)})
