"""Java: javac and JUnit's console launcher, with the `@Disabled` tests too.

Gradle would want the network, so the jars come from the user's folder or from Debian.
"""

import os
import re
import zipfile
from functools import cache
from pathlib import Path
from typing import ClassVar

from pytest_arena.core.errors import Unavailable
from pytest_arena.core.text import first_few
from pytest_arena.domains.polyglot.languages.base import (
    LIBRARIES,
    Bench,
    Language,
    Toolchain,
    Unresolved,
    all_passed,
    library_folder,
)

_LAUNCHER = "org.junit.platform.console.ConsoleLauncher"
_TESTS = "src/test/java/"
_DEBIAN_JARS = (
    "junit-jupiter-api junit-jupiter-engine junit-jupiter-params junit-platform-commons "
    "junit-platform-console junit-platform-engine junit-platform-launcher junit-platform-reporting "
    "apiguardian-api opentest4j opentest4j-reporting-events opentest4j-reporting-schema picocli "
    "univocity-parsers assertj-core byte-buddy json-latest"
)
_IMPORT = re.compile(rb"^import\s+(?:static\s+)?(?!javax?\.)((?:[a-z_]\w*\.)+[A-Z]\w*)", re.M)

_LACKS_ASSERTION = re.compile(r"symbol: +method .*\n +location: class \w+Assert\b")


class Java(Language):
    name = "java"
    suffixes = (".java",)
    test_files = ("src/test/*",)
    tested_with = "JUnit 5. Use no libraries but those that build.gradle names"
    install = (
        "Run `apt install default-jdk-headless junit5 libassertj-core-java "
        f"libandroid-json-org-java`, or put the jars in {LIBRARIES}/jars."
    )
    probe: ClassVar = {
        f"{_TESTS}Probe.java": "class Probe { @org.junit.jupiter.api.Test void probe() {} }"
    }

    def locate(self) -> Toolchain:
        home = os.environ.get("JAVA_HOME")
        javac = self.program("javac", home and f"{home}/bin").resolve()
        own = sorted(folder.glob("*.jar")) if (folder := library_folder("jars")) else []
        debian = [Path(f"/usr/share/java/{name}.jar") for name in _DEBIAN_JARS.split()]
        jars = [jar.resolve() for jar in (*own, *debian) if zipfile.is_zipfile(jar)]
        if not any(_LAUNCHER in _classes(jar) for jar in jars):
            raise self.missing("JUnit's console launcher")
        return Toolchain(programs=[javac], homes=[javac.parents[1]], libraries=jars)

    def check(self, bench: Bench) -> None:
        sources = self.sources({**bench.original, **bench.tests})
        imported = {name.decode() for text in sources.values() for name in _IMPORT.findall(text)}
        own = {_class_name(name) for name in sources}
        if lacking := imported.difference(own, *map(_classes, bench.toolchain.libraries)):
            raise Unresolved(f"no jar has {first_few(sorted(lacking))}")
        try:
            _compile(bench)
        except Unresolved as failure:
            # A stub need not compile, but no solution can supply an assertion.
            if _LACKS_ASSERTION.search(failure.output):
                newer = f"Put the AssertJ that its build.gradle names in {LIBRARIES}/jars."
                raise Unavailable(
                    f"AssertJ is too old for these tests. {newer}\n{failure.output}"
                ) from None

    def run_tests(self, bench: Bench) -> tuple[str, bool]:
        _compile(bench)
        options = ["--disable-banner", "--disable-ansi-colors", f"--reports-dir={bench.out}"]
        options += ["--config=junit.jupiter.conditions.deactivate=org.junit.*DisabledCondition"]
        options += [
            f"--select-class={_class_name(name)}"
            for name, text in self.sources(bench.tests).items()
            if re.search(rb"@[\w.]*Test", text)
        ]
        output = bench.run(
            "java", *_jvm(bench), "-ea", "-cp", _classpath(bench), _LAUNCHER, *options
        )
        return output, all_passed(bench.report("TEST-junit-jupiter.xml"))


def _compile(bench: Bench) -> None:
    options = [f"-J{flag}" for flag in [*_jvm(bench), "-XX:TieredStopAtLevel=1"]]
    options += ["-proc:none", "-nowarn", "-encoding", "UTF-8", "-cp", _classpath(bench)]
    sources = sorted(bench.folder.glob("src/**/*.java"))
    bench.build("javac", *options, "-d", bench.out / "classes", *sources)


def _jvm(bench: Bench) -> list[str]:
    return [f"-Xmx{bench.memory_mb // 2}m", "-XX:+UseSerialGC", "-XX:-UsePerfData"]


def _classpath(bench: Bench) -> str:
    """The jars come first, so that no class of the solution's stands in for one of theirs."""
    return os.pathsep.join(map(str, [*bench.toolchain.libraries, bench.out / "classes"]))


def _class_name(source: str) -> str:
    return re.sub(r"^src/\w+/java/|\.java$", "", source).replace("/", ".")


@cache
def _classes(jar: Path) -> frozenset[str]:
    with zipfile.ZipFile(jar) as archive:
        return frozenset(
            name.removesuffix(".class").replace("/", ".") for name in archive.namelist()
        )
