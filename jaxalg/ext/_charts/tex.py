"""Any text as ASCII that pdflatex prints, with no package."""

import unicodedata

GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
SYMBOLS = {
    "⊗": "otimes",
    "⊕": "oplus",
    "∞": "infty",
    "∧": "wedge",
    "\N{LOGICAL OR}": "vee",
    "\N{UNION}": "cup",
    "\N{MULTIPLICATION SIGN}": "times",
    "·": "cdot",
    "→": "to",
}
ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0307\u0308\u030c", "`'^~=.\"v", strict=True))


def _greek(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return name.title() if letter.isupper() else name.lower()


WORDS = {
    **{x: f"\\{x}" for x in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    **{x: f"$\\{word}$" for x, word in (SYMBOLS | {x: _greek(x) for x in GREEK}).items()},
}


def as_tex(text: str) -> str:
    """A character that TeX has no word for shows as its code point."""
    return "".join(map(_character, unicodedata.normalize("NFC", text)))


def _character(x: str) -> str:
    if x.isascii() or x in WORDS:
        return WORDS.get(x, x)
    plain, form = unicodedata.normalize("NFKD", x), unicodedata.decomposition(x)
    if plain.isascii() and plain.isalnum() and form.startswith(("<sub>", "<super>")):
        return f"${'_' if form.startswith('<sub>') else '^'}{{{plain}}}$"
    if len(plain) == 2 and plain[0].isascii() and plain[0].isalpha() and plain[1] in ACCENTS:
        return f"\\{ACCENTS[plain[1]]}{{{plain[0]}}}"
    if all(y.isascii() or y in WORDS for y in plain):
        return as_tex(plain)
    return f"[U+{ord(x):04X}]"
