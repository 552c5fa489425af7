"""Tells whether a path is on a network file system."""

import os
from contextlib import suppress
from pathlib import Path

_MOUNTS = Path("/proc/self/mountinfo")
_NETWORK_TYPES = frozenset(
    "afs beegfs blobfuse2 ceph cifs gcsfuse glusterfs gpfs lustre nfs nfs4 rclone s3fs smb3 sshfs"
    " vboxsf".split()
)


def network_file_system(path: Path) -> str | None:
    """Its type, such as nfs4. None for a local one, and where the system does not tell."""
    with suppress(OSError):
        device = path.stat().st_dev
        for line in _MOUNTS.read_text(errors="replace").splitlines():
            mount, _, source = line.partition(" - ")
            if mount.split()[2] == f"{os.major(device)}:{os.minor(device)}":
                kind = source.split()[0].removeprefix("fuse.")
                return kind if kind in _NETWORK_TYPES else None
    return None
