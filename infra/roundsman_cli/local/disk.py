"""The data folder, and the SQLite file in it that keeps the tables' items."""

import base64
import json
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from roundsman.errors import UserError

Item = dict[str, Any]

# Unlike REPLACE, this leaves the row and its index entry where they are, and so writes fewer pages.
_UPSERT = "INSERT INTO items VALUES (?, ?, ?) ON CONFLICT (table_name, key) DO UPDATE SET item = excluded.item"


class Disk:
    """Locks its folder against other stacks until it is closed or the process dies. Not thread-safe."""

    def __init__(self, folder: Path) -> None:
        path = folder / "tables.sqlite"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not any(folder.iterdir()):  # A folder with other contents, such as /tmp, keeps its permissions.
                folder.chmod(0o700)
            path.touch(0o600)
        except OSError as error:
            raise UserError(f"Cannot keep data in {folder}: {error.strerror}. Name another with --data.") from None
        self._db = sqlite3.connect(path, timeout=0, check_same_thread=False)
        try:
            # A commit to the write-ahead log outlives the process without waiting for the disk.
            self._db.executescript("""
                PRAGMA locking_mode = EXCLUSIVE;
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = NORMAL;
                BEGIN EXCLUSIVE;
                CREATE TABLE IF NOT EXISTS items (table_name TEXT, key TEXT, item TEXT, PRIMARY KEY (table_name, key));
                COMMIT;
            """)
        except sqlite3.DatabaseError as error:
            self._db.close()
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise UserError(
                    f"Another local stack is using {folder}. Stop it, or name another folder with --data."
                ) from None
            raise UserError(f"Cannot read {path}: {error}. Move it away, or name another folder with --data.") from None

    def items(self, table: str) -> Iterator[Item]:
        decoder = json.JSONDecoder(object_hook=_with_bytes)
        for (item,) in self._db.execute("SELECT item FROM items WHERE table_name = ?", [table]):
            yield decoder.decode(item)

    def write(self, changes: Iterable[tuple[str, object, Item | None]]) -> None:
        """Store each table, key and item, all or none. `None` deletes."""
        with self._db:
            for table, key, item in changes:
                if item is None:
                    self._db.execute("DELETE FROM items WHERE table_name = ? AND key = ?", [table, _json(key)])
                else:
                    self._db.execute(_UPSERT, [table, _json(key), _json(item)])

    def close(self) -> None:
        self._db.close()


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), default=lambda data: {"": base64.b64encode(data).decode()})


def _with_bytes(value: Item) -> Item | bytes:
    return base64.b64decode(value[""]) if "" in value else value  # No attribute can have an empty name.
