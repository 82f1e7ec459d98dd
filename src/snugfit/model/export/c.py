"""A C99 file that needs only the standard library."""

from collections.abc import Iterable
from typing import ClassVar

from snugfit.model.export.expressions import Read, Step
from snugfit.model.export.levels import OTHER, SPACES, case_folds, level_codes
from snugfit.model.export.printer import Printer, gap_numbers, indented, lines, nested
from snugfit.model.export.program import Program

_MEANINGS = {"date": ", in seconds since 1970", "time": ", in seconds since midnight"}

_LOOK_UP = """\
struct level {{ const char *key; int code; }};

// What stands for a space or a lower-case letter, beyond the ASCII letters.
static const char *const FOLDS[][2] = {folds};

// The code of a level in UTF-8, whatever its letter case and stray spaces.
static int level(const char *text, const struct level *levels)
{{
    char key[{size}];
    size_t length = 0;
    while (text && *text) {{
        char letter[2] = {{*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text, 0}};
        const char *folded = letter;
        size_t step = 1;
        for (size_t at = 0; at < sizeof FOLDS / sizeof *FOLDS; at++)
            if (!strncmp(text, FOLDS[at][0], strlen(FOLDS[at][0])))
                folded = FOLDS[at][1], step = strlen(FOLDS[at][0]);
        text += step;
        if (*folded == ' ' && (!length || key[length - 1] == ' ')) continue;
        if (length + strlen(folded) >= sizeof key) return {other};
        while (*folded) key[length++] = *folded++;
    }}
    key[length - (length && key[length - 1] == ' ')] = 0;
    while (levels->key && strcmp(levels->key, key)) levels++;
    return levels->code;
}}"""

_LIKELIEST = """\
// The likeliest class, as an index into CLASSES.
int predict({parameters})
{{
    double probabilities[{count}];
    int best = 0;
    predict_proba({arguments}, probabilities);
    for (int at = 1; at < {count}; at++)
        if (probabilities[at] > probabilities[best]) best = at;
    return best;
}}"""


class CPrinter(Printer):
    FORMS: ClassVar = {
        "log": "log({})",
        "exp": "exp({})",
        "power": "pow({}, {})",
        "equals": "({} == {})",
    }

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.taken.add("level")  # The function of `_LOOK_UP`.
        self.body: list[str] = []
        self.tables: list[str] = []
        self.folds = dict.fromkeys(SPACES.values(), " ")
        self.longest = 0
        self.unread = {"x", "text"} if any(v.levels for v in program.columns) else {"x"}
        self.arguments = sorted(self.unread, reverse=True)
        counts = {"x": 0, "text": 0}
        self.slots = []
        for source in program.columns:
            array = "text" if source.levels else "x"
            self.slots.append(f"{array}[{counts[array]}]")
            counts[array] += 1

    def document(self) -> str:
        functions = self._functions(self.outputs())
        includes, helpers = "#include <math.h>", []
        if self.tables:
            includes += "\n#include <string.h>"
            folds = _array(f"{{{_string(a)}, {_string(b)}}}" for a, b in self.folds.items())
            # There is room for a trailing space and the terminator.
            helpers.append(_LOOK_UP.format(folds=folds, size=self.longest + 2, other=OTHER))
        return "\n\n".join([self._legend(), includes, *helpers, *self.tables, *functions]) + "\n"

    def _legend(self) -> str:
        legend = [f"A model of {self.program.target!r}, exported by snugfit. Link with -lm."]
        for at in self.program.live:
            source = self.program.columns[at]
            gap = "NULL" if source.levels else "NAN"
            about = _MEANINGS.get(source.column.kind, "")
            about += f", or {gap} for a gap" if source.levels or source.fill is not None else ""
            legend.append(f"  {self.slots[at]} is {source.column.name!r}{about}.")
        return lines([f"// {line}" for line in legend])

    def _functions(self, outputs: list[str]) -> list[str]:
        types = {"x": "const double x[]", "text": "const char *const text[]"}
        parameters = ", ".join(types[name] for name in self.arguments)
        body = [f"(void){name};" for name in sorted(self.unread)] + self.body
        classes = self.program.classes
        if classes is None:
            return [f"double predict({parameters})\n{_block([*body, f'return {outputs[0]};'])}"]
        body += [f"probabilities[{at}] = {name};" for at, name in enumerate(outputs)]
        arguments = ", ".join(self.arguments)
        return [
            f"const char *const CLASSES[] = {_array(_string(str(label)) for label in classes)};",
            "// Write the probability of each of CLASSES.\n"
            f"void predict_proba({parameters}, double probabilities[])\n{_block(body)}",
            _LIKELIEST.format(parameters=parameters, arguments=arguments, count=len(classes)),
        ]

    def number(self, value: float) -> str:
        return repr(float(value))

    def clamp(self, text: str, low: float, high: float) -> str:
        """fmin and fmax would turn a NaN into a bound."""
        tests = "".join(f"{text} {sign} {end} ? {end} : " for sign, end in self.ends(low, high))
        return f"({tests}{text})"

    def define(self, step: Step, text: str) -> str:
        name = self.identifier(step.role, step.label)
        self.body.append(f"const {'int' if step.role == 'level' else 'double'} {name} = {text};")
        return name

    def read(self, read: Read) -> str:
        slot = self.slots[read.position]
        self.unread.discard(slot.partition("[")[0])
        if read.what == "level":
            return f"level({slot}, {self._table(read)})"
        markers = [f"{slot} == {self.number(value)}" for value in gap_numbers(read.source)]
        gap = " || ".join([f"isnan({slot})", *markers])
        if read.what == "gap":
            return f"({gap} ? 1 : 0)"
        return slot if read.fill is None else f"({gap} ? {self.number(read.fill)} : {slot})"

    def _table(self, read: Read) -> str:
        name = self.identifier("levels", read.source.column.name).upper()
        codes = level_codes(read.source)
        self.folds |= case_folds(read.source)
        self.longest = max([self.longest, *(len(key.encode()) for key in codes)])
        rows = [f"{{{_string(key)}, {code}}}" for key, code in codes.items()]
        rows.append(f"{{NULL, {OTHER}}}")
        self.tables.append(f"static const struct level {name}[] = {_array(rows)};")
        return name

    def largest(self, values: list[str]) -> str:
        return nested(values, lambda two: f"fmax({two[0]}, {two[1]})" if two[1:] else two[0], 2)


def _block(statements: list[str]) -> str:
    return f"{{\n{indented(lines(statements))}\n}}"


def _array(items: Iterable[str]) -> str:
    return _block([f"{item}," for item in items])


def _string(text: str) -> str:
    """Octal escapes end after three digits, and an escaped "?" starts no trigraph."""
    plain = set(range(32, 127)) - set(b'"\\?')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in text.encode()) + '"'
