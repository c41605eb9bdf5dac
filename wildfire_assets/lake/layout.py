"""Where things lie in a lake, and how to change them safely."""

import json
import os
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from wildfire_assets.errors import WildfireError

FORMAT_VERSION = 1
DEFAULT_LAKE = Path("data_lake")
UNPARTITIONED = "all"
CRAWLED_NETWORK = "california"
_MARKER = "lake.json"
_ABANDONED_AFTER_S = 3600


@dataclass(frozen=True)
class Lake:
    root: Path
    simulated: bool

    @classmethod
    def open(cls, root: Path) -> "Lake":
        """Open an existing lake without changing it."""
        root = root.expanduser().absolute()
        try:
            marker = json.loads((root / _MARKER).read_bytes())
            if marker["format_version"] > FORMAT_VERSION:
                raise WildfireError(
                    f"The lake at {root} has format version {marker['format_version']}, newer than "
                    f"this program's {FORMAT_VERSION}. Upgrade wildfire-assets to open it."
                )
            return cls(root, marker["simulated"])
        except FileNotFoundError:
            raise WildfireError(
                f"There is no lake at {root}. Run `wildfire-assets ingest`, or give --lake."
            ) from None
        except (ValueError, KeyError, TypeError) as error:
            raise WildfireError(f"{root / _MARKER} is damaged: {error!r}") from None

    @classmethod
    def create(cls, root: Path, *, simulated: bool = False) -> "Lake":
        """Open a lake for writing, making it if need be. Real and simulated data never mix."""
        wanted = cls(root.expanduser().absolute(), simulated)
        if not (wanted.root / _MARKER).exists():
            marker = {"format_version": FORMAT_VERSION, "simulated": simulated}
            wanted.write(wanted.root / _MARKER, json.dumps(marker).encode())
        lake = cls.open(root)
        if lake != wanted:
            held, offered = ("real", "simulated") if simulated else ("simulated", "real")
            raise WildfireError(
                f"The lake at {lake.root} holds {held} data and cannot take {offered} data. "
                "Name another with --lake."
            )
        return lake

    @property
    def network(self) -> str:
        """The one that is crawled."""
        return "simulated" if self.simulated else CRAWLED_NETWORK

    def table_path(self, asset: str, partition: str = UNPARTITIONED) -> Path:
        return self.root / asset / f"{partition}.parquet"

    def partitions(self, asset: str) -> list[str]:
        return sorted(path.stem for path in (self.root / asset).glob("[!.]*.parquet"))

    def write(self, path: Path, content: bytes) -> None:
        """Replace `path` whole or not at all, whatever kills the process or fills the disk."""
        self.write_together({path: content})

    def write_together(self, contents: Mapping[Path, bytes]) -> None:
        """No file is replaced until all are on the disk."""
        drafts = {path: self.root / ".drafts" / uuid.uuid4().hex for path in contents}
        try:
            for path, draft in drafts.items():
                draft.parent.mkdir(parents=True, exist_ok=True)
                path.parent.mkdir(parents=True, exist_ok=True)
                with draft.open("wb") as file:
                    file.write(contents[path])
                    file.flush()
                    os.fsync(file.fileno())
            for path, draft in drafts.items():
                draft.replace(path)
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)

    def remove_abandoned_drafts(self) -> None:
        for draft in (self.root / ".drafts").glob("*"):
            with suppress(FileNotFoundError):  # Its writer has just finished.
                if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_S:
                    draft.unlink()

    @contextmanager
    def lock(self, name: str, *, wait: bool = True) -> Iterator[None]:
        """Exclude other processes, or raise TimeoutError. A holder that dies frees the lock."""
        from filelock import FileLock  # Readers take no locks, and must start quickly.

        with FileLock(self.root / ".locks" / f"{name}.lock", blocking=wait):
            yield
