"""Jars from Maven Central, our own Java sources, and JVMs that start cheaply."""

import os
from collections.abc import Iterable
from pathlib import Path

from harness.cache import CACHE, built, locked
from harness.process import run

POMS = Path(__file__).parent / "poms"
MAVEN_REPOSITORY = CACHE / "maven"
CLASSPATH_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath"

# A test's JVM is short-lived and nearly idle, so its cost is start-up and compilation.
CHEAP_FLAGS = [
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    "-Xms64m",
]


def classpath(pom: Path) -> str:
    """Downloads the pom's dependencies, once, and returns their class path."""

    def resolve(directory: Path) -> None:
        # Maven's local repository is not safe for two writers.
        with locked(CACHE / "maven.lock"):
            run(
                ["mvn", "-B", "-q", "-f", pom, f"-Dmaven.repo.local={MAVEN_REPOSITORY}"]
                + [CLASSPATH_GOAL, f"-Dmdep.outputFile={directory / 'classpath'}"],
                env={**os.environ, "MAVEN_OPTS": " ".join(CHEAP_FLAGS)},
            )

    return (built("classpath", [pom], resolve) / "classpath").read_text().strip()


def kafka_classpath(major: int = 4) -> str:
    """The broker, the command-line tools and the clients of Kafka 4.x or 3.x."""
    return classpath(POMS / f"kafka-{major}.xml")


def compile_sources(sources: Path | Iterable[Path], dependencies: str) -> str:
    """Compiles a directory or some files, once, and returns `dependencies` with them in front."""
    files = sorted(sources.rglob("*.java") if isinstance(sources, Path) else sources)

    def compile_to_jar(directory: Path) -> None:
        flags = [f"-J{flag}" for flag in CHEAP_FLAGS]
        classes = directory / "classes"
        options = ["-proc:none", "-encoding", "UTF-8", "-cp", dependencies, "-d", classes]
        run(["javac", *flags, *options, *files])
        run(["jar", *flags, "cf", directory / "classes.jar", "-C", classes, "."])

    directory = built("java", [*files, dependencies], compile_to_jar)
    return f"{directory / 'classes.jar'}:{dependencies}"


def command(
    class_path: str,
    main: str,
    *arguments: object,
    heap: str = "256m",
    full_jit: bool = False,
    flags: Iterable[str] = (),
) -> list[str]:
    """The command line of a JVM. Benchmarks ask for `full_jit`, which keeps Java's defaults."""
    return [
        "java",
        *([] if full_jit else CHEAP_FLAGS),
        f"-Xmx{heap}",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        "-Dorg.slf4j.simpleLogger.showDateTime=true",
        "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
        *flags,
        "-cp",
        class_path,
        main,
        *map(str, arguments),
    ]
