"""Users' text in LaTeX: shown as typed, and never run."""

import re
import unicodedata

# pdfLaTeX stops at a letter that no package has set up, so a stand-in takes that letter's place.
# Its usual font encoding, OT1, also lacks some letters that are set up, such as ą and ð.
LETTER_MACRO = r"""\providecommand{\snugletter}[2]{\ifdefined\Umathcode#1\else
  \ifcsname u8:\detokenize{#1}\endcsname
    {\ifnum\pdfstrcmp{\encodingdefault}{OT1}=0 \fontencoding{T1}\selectfont\fi#1}%
  \else#2\fi\fi}"""
WIDEST_WORD = 50

_MATHS = dict(
    zip(
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ≤≥≠≈∞",
        re.findall(
            r"\w+",
            "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma "
            "tau upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi "
            "Omega leq geq neq approx infty",
        ),
        strict=True,
    )
)
_ESCAPES = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\symbol{34}}",
}
# What every engine can set in every font encoding.
_USUAL = re.compile("[ -~À-ÏÑ-Ýß-ïñ-ýÿ°±²³µ£€]")


def _letter(letter: str) -> str:
    if _USUAL.match(letter):
        return _ESCAPES.get(letter, letter)
    if not letter.isprintable():
        return " "
    stand_in = rf"$\{_MATHS[letter]}$" if letter in _MATHS else f"[U+{ord(letter):04X}]"
    return rf"\snugletter{{{letter}}}{{{stand_in}}}"


def escaped(text: str, between: str = "") -> str:
    """Escape text for LaTeX, and break up pairs such as -- that TeX would set as one sign."""
    letters = between.join(map(_letter, unicodedata.normalize("NFC", text)))
    return re.sub(r"([-',])(?=\1)", r"\1{}", letters)


def width(text: str) -> int:
    """Return an upper estimate of the text's printed width, in digits."""
    return sum(1 if letter < "ƀ" or letter in _MATHS else len("[U+0000]") for letter in text)


def quoted(text: str) -> str:
    """Return escaped text in quotation marks. A word too wide for a line may break anywhere."""
    words = (escaped(v, r"\allowbreak{}" * (width(v) > WIDEST_WORD)) for v in text.split(" "))
    return f"``{{}}{' '.join(words)}{{}}''"


def maths_width(maths: str) -> int:
    """About how many digits wide a formula is. A command counts as one."""
    return len(re.sub(r"\\text|[{}_^ ]|\\[a-zA-Z]*(?=[a-zA-Z])", "", maths))
