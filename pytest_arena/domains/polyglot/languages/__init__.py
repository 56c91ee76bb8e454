"""How each language's toolchain is found, and how its tests run."""

from pytest_arena.domains.polyglot.languages.base import Language
from pytest_arena.domains.polyglot.languages.cpp import Cpp
from pytest_arena.domains.polyglot.languages.go import Go
from pytest_arena.domains.polyglot.languages.java import Java
from pytest_arena.domains.polyglot.languages.javascript import JavaScript
from pytest_arena.domains.polyglot.languages.python import Python
from pytest_arena.domains.polyglot.languages.rust import Rust

LANGUAGES: dict[str, Language] = {
    language.name: language for language in (Cpp(), Go(), Java(), JavaScript(), Python(), Rust())
}
