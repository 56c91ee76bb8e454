"""Masking what is private in a trace: home folders' user names, e-mail addresses and keys."""

import re
import unicodedata
from collections.abc import Callable

USER, EMAIL, KEY = "user", "[email]", "[key]"

#: SWE-agent writes a path as one name, with `__` for each slash.
_HOME = re.compile(
    r"(?:(?<=/home/)|(?<=/Users/))[\w.-]*\w|(?<=__home__)[^\W_]+|(?<=__Users__)[^\W_]+"
)
#: A home folder at the start of a path. Further in, as in `/api/home/settings`, it may be none.
_SURE_HOME = re.compile(r"(?:(?<![\w.])|(?<=\\n))/(?:home|Users)/([\w.-]*\w)")
_WINDOWS_HOME = re.compile(
    r"([a-z]:[\\/]+users[\\/]+)([\w.-]+(?: [\w.-]+){1,2}(?=[\\/])|[\w.-]*\w)", re.IGNORECASE
)
#: Names of accounts that are ordinary words too, and so are masked only in the path.
_IMPERSONAL = {
    *("user", "admin", "ubuntu", "runner", "node", "app", "test", "dev", "agent", "shared"),
    *("public", "default", "build", "git", "data", "index", "python", "www", "src"),
}
_NEVER = "(?!)"
_EMAIL = re.compile(r"(?<![\w.%+-])[\w.%+-]+(?:@|%40)[\w-]+(?:\.[\w-]+)*\.[^\W\d_]{2,}")
_SECRET = r"(?:(?:api|access|secret|private)[_ -]?key|secret|token|passw(?:or)?d)"
_SECRET_FIELD = re.compile(rf"(?:{_SECRET}|authorization)$", re.IGNORECASE)
_LONG_CODE = re.compile(r"(?=\D*\d)[\w/+=-]{20,}")
#: Keys that are known by their form.
_KEY = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*-----|\Z)"
    r"|(?:(?<![A-Za-z0-9])|(?<=\\n))(?:sk-|[srp]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-"
    r"|xox[a-z]-|hf_|gsk_|npm_|pypi-|AIza|ya29\.)(?=[\w-]{0,200}[\dA-Z])[\w-]{16,}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
    re.DOTALL,
)
#: Keys that are known by what stands before them. A name in code, which has no digit, is kept.
_NAMED_KEY = re.compile(
    rf"""({_SECRET}\\?["']?[ \t]*[:=][ \t]*\\?["'])[^\s"'\\]{{6,}}"""
    rf"|({_SECRET}(?:[ \t]*[:=][ \t]*| is | )|\b(?:bearer|basic) )"
    r"(?=[^\s(]{0,200}\d)[\w./+=~!@#$%^*-]{8,}"
    r"""|(key\\?["']?[ \t]*(?:[:=]|is )[ \t]*\\?["']?)(?=[\w/+-]{0,200}\d)[\w/+=-]{20,}"""
    r"|((?-i:KEY|TOKEN|SECRET|PASSWORD)=)[\w./+=~-]{6,}"
    r"|(://[^\s/:@]*:)[^\s/@]+(?=@)",
    re.IGNORECASE,
)


def masker(whole: str) -> Callable[[str, str], str]:
    """A function from a text of the `whole` trace, and the name of its field, to the masked text.

    A user's name is masked wherever it stands, such as in a prompt or a listing of files.
    """
    names = {*_SURE_HOME.findall(whole), *(name for _, name in _WINDOWS_HOME.findall(whole))}
    personal = [n for n in names if len(n) > 2 and n.lower() not in _IMPERSONAL]
    longest_first = sorted(personal, key=lambda name: (-len(name), name))
    name = re.compile(rf"\b(?:{'|'.join(map(re.escape, longest_first)) or _NEVER})\b")

    def mask(text: str, field: str) -> str:
        may_be_key = field.lower().endswith("key") and _LONG_CODE.fullmatch(text)
        if may_be_key or (text and _SECRET_FIELD.search(field)):
            return KEY
        text = text.encode(errors="replace").decode()  # half a character could not be stored
        text = _KEY.sub(KEY, unicodedata.normalize("NFC", text))
        text = _NAMED_KEY.sub(lambda found: "".join(found.groups("")) + KEY, text)
        text = _EMAIL.sub(EMAIL, text)
        return name.sub(USER, _WINDOWS_HOME.sub(rf"\1{USER}", _HOME.sub(USER, text)))

    return mask
