"""Makes the wheel's C++ and OpenMP runtimes its own.

Our libraries need a newer libstdc++ than manylinux promises, and auditwheel bundles none. A copy
must also share no symbol with the one that PyTorch or OpenCV loads into the same process.
"""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from elftools.elf.elffile import ELFFile

RUNTIMES = {
    name: f"libdx_{name[3:]}" for name in ["libstdc++.so.6", "libgcc_s.so.1", "libgomp.so.1"]
}

STB_WEAK, STB_GNU_UNIQUE = 2, 10
# In an Elf64_Sym.
SYMBOL_BYTES, INFO_OFFSET = 24, 4


def _version_names(elf: ELFFile, is_runtime: bool) -> Iterator[tuple[int, str]]:
    """The runtimes' symbol versions that a file needs or defines, each with its string's offset."""
    if needs := elf.get_section_by_name(".gnu.version_r"):
        for library, versions in needs.iter_versions():
            if library.name in RUNTIMES:
                yield from ((it["vna_name"], it.name) for it in versions)
    if is_runtime:
        # The first is the library's own name.
        for _, versions in list(elf.get_section_by_name(".gnu.version_d").iter_versions())[1:]:
            yield from ((it["vda_name"], it.name) for it in versions)


def _separate_symbols(path: Path) -> None:
    data = bytearray(path.read_bytes())
    with path.open("rb") as file:
        elf = ELFFile(file)
        # A symbol binds only to one of the same version, so versions in lower case are ours alone.
        strings = elf.get_section_by_name(".dynstr")["sh_offset"]
        for offset, name in _version_names(elf, path.name in RUNTIMES):
            data[strings + offset : strings + offset + len(name)] = name.lower().encode()
        symbols = elf.get_section_by_name(".dynsym").header
    # Unique symbols are one for the whole process, whatever their versions.
    first = symbols.sh_offset + INFO_OFFSET
    for info in range(first, first + symbols.sh_size, SYMBOL_BYTES):
        if data[info] >> 4 == STB_GNU_UNIQUE:
            data[info] = STB_WEAK << 4 | data[info] & 15
    path.write_bytes(data)


def make_private(path: Path, libraries: Path) -> None:
    """Has a program or a library use the renamed runtimes, and look for all in `libraries`."""
    _separate_symbols(path)
    renames = [word for pair in RUNTIMES.items() for word in ["--replace-needed", *pair]]
    subprocess.run(["patchelf", *renames, path], check=True)
    subprocess.run(["patchelf", "--set-rpath", libraries, path], check=True)
    if path.name in RUNTIMES:
        subprocess.run(["patchelf", "--set-soname", RUNTIMES[path.name], path], check=True)
        path.rename(path.with_name(RUNTIMES[path.name]))
