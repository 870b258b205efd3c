"""The package's own files: versioned, written atomically, and read without pickle."""

from relu_regions.storage.archive import read_archive, write_archive
from relu_regions.storage.atomic import atomic_write
from relu_regions.storage.encoding import decode, encode

__all__ = ["atomic_write", "decode", "encode", "read_archive", "write_archive"]
