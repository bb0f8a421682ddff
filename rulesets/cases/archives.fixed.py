import tarfile
import zipfile


def unpack(path, folder):
    with tarfile.open(path) as tar:
        # ruleid: tar-extract-unfiltered
        tar.extractall(folder, filter="data")
        # ruleid: tar-extract-unfiltered
        tar.extractall(
            path=str(folder), filter="data")
        # ruleid: tar-extract-here-unfiltered
        tar.extractall(filter="data")
        # ok: tar-extract-unfiltered, tar-extract-here-unfiltered
        tar.extractall(folder, filter="data")
    with zipfile.ZipFile(path) as bundle:
        # ok: tar-extract-unfiltered
        bundle.extractall(folder)
