"""javac compiling java/util from a JDK's source: a real program that every JDK brings along."""

import zipfile
from pathlib import Path

from .jvms import Jvm

MAIN_CLASS = "com.sun.tools.javac.Main"


def source_archive(jvm: Jvm) -> Path | None:
    places = [jvm.home / "lib/src.zip", jvm.home / "src.zip"]
    return next((place for place in places if place.exists()), None)


def unpack(jvm: Jvm, folder: Path, module: str, *packages: str) -> list[Path]:
    """Writes out the JDK's source of packages such as "java/util/", with their subpackages."""
    archive_path = source_archive(jvm)
    if archive_path is None:
        raise FileNotFoundError(f"{jvm.home} has no src.zip: install that JDK's source package")
    sources = []
    with zipfile.ZipFile(archive_path) as archive:
        for member in archive.namelist():
            name = member.removeprefix(f"{module}/")
            if name.startswith(packages) and name.endswith(".java"):
                source = folder / name
                source.parent.mkdir(parents=True, exist_ok=True)
                source.write_bytes(archive.read(member))
                sources.append(source)
    return sources


def classpath(jvm: Jvm) -> list[Path]:
    return [jvm.home / "lib/tools.jar"] if jvm.version == 8 else []


def arguments(jvm: Jvm, folder: Path) -> list[str]:
    """Unpacks the source in `folder`, and returns the arguments that compile it."""
    sources, classes, listing = folder / "src", folder / "classes", folder / "sources.txt"
    files = unpack(jvm, sources, "java.base", "java/util/")
    listing.write_text("".join(f'"{file}"\n' for file in files))
    classes.mkdir(exist_ok=True)
    access = ["-XDignore.symbol.file"]
    if jvm.version > 8:
        access += ["--patch-module", f"java.base={sources}"]
    quiet = ["-nowarn", "-Xlint:none", "-XDsuppressNotes", "-proc:none"]
    return [*access, *quiet, "-encoding", "UTF-8", "-d", str(classes), f"@{listing}"]
