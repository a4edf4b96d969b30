"""Builds the Windows installer into dist/. Needs Debian with Python 3.11, `nsis` and micromamba."""

import argparse
import compileall
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from importlib.metadata import PackageMetadata, distributions
from pathlib import Path
from py_compile import PycInvalidationMode

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
WHEELS = HERE / "wheels.txt"
UV = "uv==0.13.15"
WINDOWS = ("--python-platform", "windows", "--python-version", "3.11", "--only-binary", ":all:")
NEEDS = (ROOT / "pyproject.toml", "--extra", "postgres", "--extra", "installer")
PIP = (sys.executable, "-m", "pip", "-qq", "--disable-pip-version-check")
NSIS_LICENCE = Path("/usr/share/doc/nsis/copyright")
# With this file, Python reads no variable and no folder of another Python's.
SEARCH_PATH = ("DLLs", "Lib", "Lib/site-packages", "Lib/site-packages/win32", "Lib/site-packages/win32/lib")
PROGRAMS = ("python*.exe", "python3*.dll", "vcruntime140.dll", "vcruntime140_1.dll", "msvcp140.dll")
LIBRARIES = ("ffi-*.dll", "lib*.dll", "sqlite3.dll", "zlib.dll")
UNUSED = (
    *(
        f"Lib/{name}"
        for name in ("ensurepip", "idlelib", "lib2to3", "pydoc_data", "test", "tkinter", "turtle*")
    ),
    *(
        f"Lib/site-packages/{name}"
        for name in ("adodbapi", "bin", "isapi", "pythonwin", "win32comext", "*.chm")
    ),
    *(
        "DLLs/*test*",
        "DLLs/_tkinter*",
        "Lib/site-packages/*/direct_url.json",
        "Lib/site-packages/win32/Demos",
    ),
)


def run(*words: object, **options: object) -> str:
    return subprocess.run(
        list(map(str, words)), check=True, text=True, stdout=subprocess.PIPE, **options
    ).stdout


def pin(uv: Path, scratch: Path) -> None:
    """Writes today's versions, each with the digest of its wheel for Windows."""
    wanted = run(uv, "pip", "compile", "--quiet", "--no-header", "--no-annotate", *WINDOWS, *NEEDS).split()
    lines = ["# Written by `python -m scripts.installer --pin`."]
    for name in wanted:
        platform = ("--platform", "win_amd64", "--python-version", "3.11", "--only-binary", ":all:")
        run(*PIP, "download", "--no-deps", *platform, "--dest", scratch / name, name)
        [wheel] = (scratch / name).iterdir()
        lines.append(f"{name} --hash=sha256:{hashlib.sha256(wheel.read_bytes()).hexdigest()}")
    WHEELS.write_text("\n".join([*lines, ""]))


def add_python(files: Path, conda: Path) -> list[str]:
    """Gives a line for each part."""
    source = ("--platform", "win-64", "--override-channels", "--channel", "conda-forge", "--no-deps")
    create = ("create", "--quiet", "--yes", "--prefix", conda, "--file", HERE / "conda.txt")
    run("micromamba", *create, *source, env=os.environ | {"CONDA_OVERRIDE_WIN": "10"})
    for name in ("DLLs", "Lib"):
        shutil.copytree(conda / name, files / name, ignore=shutil.ignore_patterns("__pycache__", "*.pdb"))
    for pattern in (*PROGRAMS, *(f"Library/bin/{each}" for each in LIBRARIES)):
        for path in conda.glob(pattern):
            shutil.copy(path, files)
    (files / "python311._pth").write_text("\n".join([*SEARCH_PATH, ""]).replace("/", "\\"))
    parts = [json.loads(path.read_bytes()) for path in sorted(conda.glob("conda-meta/*.json"))]
    for part in parts:
        if (texts := Path(part["extracted_package_dir"], "info", "licenses")).is_dir():
            shutil.copytree(texts, files / "licences" / part["name"])
    return [f"{part['name']} {part['version']}: {part['license']}" for part in parts]


def add_packages(files: Path, uv: Path, scratch: Path) -> list[str]:
    packages = files / "Lib" / "site-packages"
    install = (uv, "pip", "install", "--quiet", "--python", sys.executable, "--target", packages)
    install += ("--link-mode", "copy", *WINDOWS)
    run(*install, "--no-deps", "--require-hashes", "-r", WHEELS)
    run(*install, "--no-index", "-r", *NEEDS)  # This fails if the pins no longer cover pyproject.toml.
    # From a copy, so that nothing left by an earlier build gets in.
    for name in ("gateway", "connectors"):
        shutil.copytree(ROOT / name, scratch / name)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, scratch)
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", scratch, scratch)
    run(*install, "--no-deps", *scratch.glob("*.whl"))
    (files / "uv").mkdir()
    for name in ("uv.exe", "uvx.exe"):
        (packages / "bin" / name).rename(files / "uv" / name)
    for library in packages.glob("pywin32_system32/*.dll"):
        shutil.copy(library, files)
    lines = []
    for each in sorted(distributions(path=[str(packages)]), key=lambda each: each.name.lower()):
        for text in (
            path for path in each.files or () if path.name.upper().startswith(("LICEN", "COPYING", "NOTICE"))
        ):
            (folder := files / "licences" / each.name).mkdir(exist_ok=True)
            shutil.copy(text.locate(), folder / "-".join(text.parts[1:]))
        lines.append(f"{each.name} {each.version}: {licence_of(each.metadata)}")
    return lines


def licence_of(metadata: PackageMetadata) -> str:
    classified = [
        each.rpartition(" :: ")[2] for each in metadata.get_all("Classifier", []) if "License ::" in each
    ]
    return (
        metadata["License-Expression"]
        or ", ".join(classified)
        or (metadata["License"] or "").partition("\n")[0]
    )


def build(uv: Path, scratch: Path, into: Path, compressor: str) -> Path:
    files = scratch / "files"
    parts = add_python(files, scratch / "conda") + add_packages(files, uv, scratch / "source")
    (files / "licences" / "PARTS.txt").write_text("\n".join([*parts, "NSIS: zlib/libpng", ""]), "utf-8")
    shutil.copy(NSIS_LICENCE, files / "licences" / "NSIS.txt")
    for path in (path for pattern in UNUSED for path in list(files.glob(pattern))):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    mode = PycInvalidationMode.UNCHECKED_HASH
    compileall.compile_dir(files / "Lib", quiet=2, workers=0, stripdir=str(files), invalidation_mode=mode)
    [version] = (
        each.version for each in distributions(name="ecluse", path=[str(files / "Lib/site-packages")])
    )
    into.mkdir(parents=True, exist_ok=True)
    # Windows gives special treatment to a file named setup.exe.
    output = into.resolve() / f"ecluse-{version}-windows-x64.exe"
    given = {"VERSION": version, "FILES": files, "OUTPUT": output, "COMPRESSOR": compressor}
    for language in ("en", "fr"):
        words = tomllib.loads((ROOT / "gateway" / "text" / language / "installer.toml").read_text("utf-8"))
        given[f"DAMAGED_{language}"] = words["damaged"]
    defines = (f"-D{name}={value}" for name, value in given.items())
    utf8 = os.environ | {"LC_ALL": "C.UTF-8"}
    run("makensis", "-V2", "-WX", "-INPUTCHARSET", "UTF8", *defines, HERE / "ecluse.nsi", env=utf8)
    return output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--into", type=Path, default=ROOT / "dist", help="the folder for the installer")
    parser.add_argument("--quick", action="store_true", help="compress less, for a test")
    parser.add_argument("--pin", action="store_true", help="write wheels.txt again, and build nothing")
    options = parser.parse_args()
    if sys.version_info[:2] != (3, 11):
        parser.error("run it with Python 3.11, which compiles the installer's modules")
    if missing := [name for name in ("makensis", "micromamba") if not shutil.which(name)]:
        parser.error(f"not found: {', '.join(missing)}")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        run(*PIP, "install", "--target", scratch / "uv", UV)
        if options.pin:
            pin(scratch / "uv/bin/uv", scratch)
        else:
            output = build(
                scratch / "uv/bin/uv", scratch, options.into, "zlib" if options.quick else "/SOLID lzma"
            )
            print(f"{output} ({output.stat().st_size / 1e6:.1f} MB)")


if __name__ == "__main__":
    main()
