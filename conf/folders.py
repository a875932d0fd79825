"""Where Confer keeps a user's things."""

from dataclasses import dataclass
from pathlib import Path
from typing import Final, Self

from platformdirs import PlatformDirs

INSTALL_FOLDER: Final = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Folders:
    """The per-user folders."""

    config: Path
    data: Path
    cache: Path
    logs: Path

    @classmethod
    def locate(cls, home: str | None) -> Self:
        """The system's per-user folders, or four under `CONFER_HOME`."""
        if home:
            root = Path(home).expanduser().resolve()
            return cls(root / "config", root / "data", root / "cache", root / "logs")
        system = PlatformDirs("confer", appauthor=False)
        return cls(system.user_config_path, system.user_data_path, system.user_cache_path, system.user_log_path)

    @property
    def env_file(self) -> Path:
        return self.config / ".env"
