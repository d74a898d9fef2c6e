"""Storm, Flux, Kafka and the loopback agent, in a cache that all stacks share."""

import logging
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from stormrec.stack import programs

STORM_VERSION = "2.8.3"
KAFKA_VERSION = "4.4.0"
FILES = Path(__file__).parent / "files"

_MAVEN = ["mvn", "--batch-mode", "--quiet"]
_PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin"
_POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>stormrec</groupId><artifactId>jars</artifactId><version>1</version>
<dependencies>{}</dependencies></project>"""
_ALONE = (
    "<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>"
)

log = logging.getLogger(__name__)


def storm() -> Path:
    """The folder of jars for Nimbus, the Supervisor, ZooKeeper and local runs."""
    return _fetched(
        f"storm-{STORM_VERSION}",
        _dependency("org.apache.storm", "storm-server", STORM_VERSION),
        _dependency("org.apache.storm", "storm-client", STORM_VERSION),
        # One of storm-core's dependencies is not on Maven Central, and none is needed.
        _dependency("org.apache.storm", "storm-core", STORM_VERSION, _ALONE),
    )


def storm_worker() -> Path:
    return _fetched(
        f"storm-worker-{STORM_VERSION}",
        _dependency("org.apache.storm", "storm-client", STORM_VERSION),
    )


def kafka() -> Path:
    return _fetched(
        f"kafka-{KAFKA_VERSION}",
        _dependency("org.apache.kafka", "kafka_2.13", KAFKA_VERSION),
        _dependency("org.slf4j", "slf4j-simple", "1.7.36"),  # or Kafka logs nothing
    )


def flux() -> Path:
    """Flux, which turns the YAML of `sparse run` into a topology. Its one jar is self-contained."""

    def fetch(work: Path) -> None:
        artifact = f"-Dartifact=org.apache.storm:flux-core:{STORM_VERSION}"
        # This older plugin can skip the POM, whose parent some mirrors lack.
        _maven(work, f"{_PLUGIN}:2.8:get", artifact, "-Dtransitive=false", "-Ddest=jars/flux.jar")

    return _cached(f"flux-{STORM_VERSION}", fetch)


def loopback_options() -> list[str]:
    """The options that keep a JVM's listening sockets on loopback."""
    return [
        "-Djava.net.preferIPv4Stack=true",
        "--add-opens=java.base/java.net=ALL-UNNAMED",
        f"-javaagent:{_cached('loopback-1', _compile_agent) / 'loopback.jar'}",
    ]


def _compile_agent(work: Path) -> None:
    programs.require("javac")
    command = ["javac", "--release", "17", "-d", ".", str(FILES / "Loopback.java")]
    programs.run("compile the loopback agent, which needs Java 17 or later", command, work)
    with zipfile.ZipFile(work / "jars" / "loopback.jar", "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", "Manifest-Version: 1.0\nPremain-Class: Loopback\n")
        jar.write(work / "Loopback.class", "Loopback.class")


def _dependency(group: str, artifact: str, version: str, exclusions: str = "") -> str:
    return (
        f"<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>"
        f"<version>{version}</version>{exclusions}</dependency>"
    )


def _fetched(name: str, *dependencies: str) -> Path:
    def fetch(work: Path) -> None:
        (work / "pom.xml").write_text(_POM.format("".join(dependencies)))
        goal = f"{_PLUGIN}:3.8.1:copy-dependencies"
        _maven(work, goal, "-DincludeScope=runtime", "-DoutputDirectory=jars")

    return _cached(name, fetch)


def _maven(work: Path, *arguments: str) -> None:
    programs.require("java", "mvn")
    log.info("Fetching %s with Maven, once", work.stem)
    programs.run(f"fetch {work.stem} with Maven", [*_MAVEN, *arguments], work)


def _cached(name: str, build: Callable[[Path], None]) -> Path:
    """The cache's folder `name`, which appears whole or not at all.

    If it is absent, `build` gets a scratch folder and fills the `jars` folder inside.
    """
    cache = user_cache_path("stormrec", ensure_exists=True)
    folder, work = cache / name, cache / f"{name}.partial"
    with FileLock(cache / f"{name}.lock"):
        if not folder.exists():
            shutil.rmtree(work, ignore_errors=True)
            (work / "jars").mkdir(parents=True)
            build(work)
            (work / "jars").rename(folder)
            shutil.rmtree(work)
    return folder
