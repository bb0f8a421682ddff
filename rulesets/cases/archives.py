import os
import shutil
import tarfile
import zipfile
from pathlib import Path


def unpack(path, folder):
    with tarfile.open(path) as tar:
        # ruleid: tar-extract-unfiltered
        tar.extractall(folder)
        # ruleid: tar-extract-unfiltered
        tar.extractall(
            path=str(folder),
        )
        # ruleid: tar-extract-here-unfiltered
        tar.extractall()
        # ok: tar-extract-unfiltered, tar-extract-here-unfiltered
        tar.extractall(folder, filter="data")
    with zipfile.ZipFile(path) as bundle:
        # ok: tar-extract-unfiltered
        bundle.extractall(folder)


def other_ways(tar, path, folder):
    # ruleid: tar-filter-trusted
    tar.extractall(folder, filter="fully_trusted")
    # ruleid: unpack-archive-unfiltered
    shutil.unpack_archive(path, folder)
    # ok: tar-filter-trusted, unpack-archive-unfiltered
    shutil.unpack_archive(path, folder, filter="data")


def by_name(bundle, folder):
    for name in sorted(bundle.namelist()):
        # ruleid: archive-member-path
        with open(os.path.join(folder, name), "wb") as f:
            f.write(bundle.read(name))
        # ok: archive-member-path
        (folder / Path(name).name).write_bytes(bundle.read(name))
        # ok: archive-member-path
        Path(folder, os.path.basename(name)).write_bytes(bundle.read(name))
        # ok: archive-member-path
        bundle.open(name, "r")


def by_record(bundle, folder):
    for record in [r for r in bundle.infolist() if not r.is_dir()]:
        target = Path(folder) / record.filename
        target.parent.mkdir(parents=True, exist_ok=True)
        # ruleid: archive-member-path
        with bundle.open(record) as source, target.open("wb") as f:
            shutil.copyfileobj(source, f)


def by_iterating(path, folder):
    with tarfile.open(path) as tar:
        for member in tar:
            # ruleid: archive-member-path
            Path(f"{folder}/{member.name}").write_bytes(tar.extractfile(member).read())


def checked(bundle, folder):
    for name in bundle.namelist():
        target = (folder / name).resolve()
        if not target.is_relative_to(folder):
            raise ValueError(name)
        # ok: archive-member-path
        target.write_bytes(bundle.read(name))
