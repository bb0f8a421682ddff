import os
import stat
import tempfile


def permissions(path, mode):
    # ruleid: world-writable-file
    path.chmod(0o777)
    # ruleid: world-writable-file
    os.chmod(path, mode | stat.S_IWOTH)
    # ok: world-writable-file
    path.chmod(0o755)
    # ok: world-writable-file
    os.chmod(path, mode & ~stat.S_IWOTH)
    # ruleid: umask-cleared
    os.umask(0o022)
    # ok: umask-cleared
    previous = os.umask(0)
    os.umask(previous)


def temporary():
    # ruleid: predictable-temporary-file
    os.path.join(tempfile.gettempdir(), "report.txt")
    # ok: predictable-temporary-file
    os.path.join(tempfile.mkdtemp(), "report.txt")
