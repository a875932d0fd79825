"""Settings: the only reader of the environment."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from conf import limits
from conf.files import read_env_file
from conf.folders import INSTALL_FOLDER, Folders
from foundation.errors import ConfigError, describe_invalid
from foundation.redaction import is_distinctive, is_secret_variable

_PLACEHOLDER = re.compile(r"your_\w+_here|\$\{[^}]*\}|", re.IGNORECASE)
# What guides write in place of a vendor's key. The user's own server may really have been started with such a one.
_KEY_PLACEHOLDER = re.compile(
    r"(?:[a-z]+-){0,3}(?:(?:your|paste|insert|enter|replace)[-_ ][a-z_ -]+|[a-z_ -]+[-_ ]here|x{8,}|change[-_]?me)"
    r"|[\w-]*(?:\.{3}|…)|<.*>|\[.*\]|\{.*\}|\$\w+|%\w+%",
    re.IGNORECASE,
)
SECRET_NAME = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD)$")
_NEVER_OVERRIDDEN = ("CONFER_HOME", "CONFER_ENV_FILE", "CONFER_DEPTH")
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^@\s]+)@")


def _comma_list(value: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in value.split(",") if item.strip())


def _folder_list(value: str) -> tuple[Path, ...]:
    return tuple(Path(item).expanduser().resolve() for item in _comma_list(value.replace(os.pathsep, ",")))


Names = Annotated[tuple[str, ...], BeforeValidator(_comma_list)]
Words = Annotated[tuple[str, ...], BeforeValidator(lambda value: _comma_list(value.lower()))]
ThinkingMode = Literal["minimal", "low", "medium", "high", "max"]
LogLevel = Literal["DEBUG", "INFO", "WARN", "WARNING", "ERROR", "CRITICAL"]


def _variable(name: str, default: object, description: str, **bounds: Any) -> Any:
    return Field(default, validation_alias=name, description=description, **bounds)


class Settings(BaseModel):
    """Everything configurable. Providers' variables are rows of data, read through `variable`."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    folders: Folders
    variables: Mapping[str, str] = Field(repr=False)
    environment: Mapping[str, str] = Field(repr=False)  # the process's own, for child processes

    home: Path | None = _variable("CONFER_HOME", None, "One folder for config, data, cache and logs.")
    env_file: Path | None = _variable(
        "CONFER_ENV_FILE", None, "A file to read instead of the `.env` beside `server.py`."
    )

    # Models
    default_model: str = _variable("DEFAULT_MODEL", "auto", "The model for a call and thread that name none.")
    fallback_models: Names = _variable("CONFER_FALLBACK_MODELS", (), "Models to try, in order, when one fails.")
    thinkdeep_mode: Annotated[ThinkingMode, BeforeValidator(str.lower)] = _variable(
        "DEFAULT_THINKING_MODE_THINKDEEP", "high", "The thinking mode of `thinkdeep`."
    )
    locale: str | None = _variable("LOCALE", None, "The language of answers, such as `fr-FR`.")
    retries: int = _variable("CONFER_RETRIES", 3, "Further attempts after a passing provider failure.", ge=0)
    answer_seconds: float = _variable("CONFER_ANSWER_SECONDS", 3600, "The longest one answer may take.", gt=0)
    connect_seconds: float = _variable("CUSTOM_CONNECT_TIMEOUT", 30, "Seconds to connect to a provider.", gt=0)
    read_seconds: float | None = _variable(
        "CUSTOM_READ_TIMEOUT", None, "Seconds of silence that end a stream: 600, or 1800 for a local model.", gt=0
    )
    write_seconds: float = _variable("CUSTOM_WRITE_TIMEOUT", 600, "Seconds to send a request.", gt=0)
    pool_seconds: float = _variable("CUSTOM_POOL_TIMEOUT", 600, "Seconds to wait for a free connection.", gt=0)
    cli_clients_path: Path | None = _variable("CLI_CLIENTS_CONFIG_PATH", None, "A file or folder of CLI profiles.")
    cli_path: str | None = _variable(
        "CONFER_CLI_PATH", None, "Folders, listed as in `PATH`, with CLIs that the server's `PATH` lacks."
    )
    depth: int = _variable("CONFER_DEPTH", 0, "Set by Confer for the CLIs it starts, to stop recursion.", ge=0)

    # Tools and replies
    toolsets: Words = _variable("CONFER_TOOLSETS", ("consult", "sessions"), "The toolsets to list, or `all`.")
    disabled_tools: Words = _variable("DISABLED_TOOLS", (), "Tools to hide; `version` and `listmodels` stay.")
    wait_seconds: float | None = _variable(
        "CONFER_WAIT_SECONDS", None, "When a running call becomes a job: 50, or longer for a patient client.", ge=0
    )
    page_chars: int | None = _variable(
        "CONFER_PAGE_CHARS", None, "The size of a reply's pages; by default, what the client takes.", ge=1000
    )
    max_output_tokens: int | None = _variable(
        "MAX_MCP_OUTPUT_TOKENS", None, "As in Zen, limits a prompt to 2.4 times this many characters.", gt=0
    )

    # Context
    project: Path | None = _variable("CLAUDE_PROJECT_DIR", None, "The project folder of a call that names none.")
    context_tokens: int = _variable("CONFER_CONTEXT_TOKENS", 8000, "Budget for code found; 0 turns it off.", ge=0)
    design_tokens: int = _variable(
        "CONFER_DESIGN_TOKENS", 1500, "Budget for design passages and knowledge; 0 turns them off.", ge=0
    )
    request_rounds: int = _variable("CONFER_REQUEST_ROUNDS", 2, "How often a model may ask for more code.", ge=0, le=8)
    part_tokens: int = _variable(
        "CONFER_PART_TOKENS", 32_000, "The most code in one review request; more is split into parts.", ge=1000
    )
    parallel_requests: int = _variable(
        "CONFER_PARALLEL_REQUESTS", 8, "How many parts of a review one model is asked about at once.", ge=1, le=64
    )
    semantic: bool = _variable("CONFER_SEMANTIC", False, "Rank with embeddings too; needs the `semantic` extra.")

    # The review at the end of an agent's turn
    hook_level: Annotated[Literal["critical", "high", "medium", "low"], BeforeValidator(str.lower)] = _variable(
        "CONFER_HOOK_LEVEL", "high", "The least severity that sends an agent back at the end of its turn."
    )
    hook_models: Names = _variable("CONFER_HOOK_MODELS", (), "The model or panel for that review; else the default.")
    hook_seconds: float = _variable("CONFER_HOOK_SECONDS", 600, "The longest that review may take.", gt=0, le=1500)

    # Money
    daily_budget_usd: float | None = _variable(
        "CONFER_DAILY_BUDGET_USD", None, "Refuse calls that would pass this spend in a UTC day.", ge=0
    )
    cache_seconds: float = _variable("CONFER_CACHE_SECONDS", 0, "Reuse answers to identical requests.", ge=0)

    # Threads and the store
    store_url: str | None = _variable(
        "CONFER_STORE", None, "`sqlite:///PATH`, `memory://` or `redis://...`; SQLite in the data folder.", repr=False
    )
    thread_hours: float = _variable("CONVERSATION_TIMEOUT_HOURS", 720, "How long an idle thread is kept.", gt=0)
    thread_turns: int = _variable("MAX_CONVERSATION_TURNS", 200, "Questions plus answers in one thread.", gt=0)
    agent: str | None = _variable("CONFER_AGENT", None, "This agent's name over stdio; else the client's name.")
    agent_type: str | None = _variable("CONFER_AGENT_TYPE", None, "This agent's type; else the client's name.")
    log_level: Annotated[LogLevel, BeforeValidator(str.upper)] = _variable(
        "LOG_LEVEL", "INFO", "The least severity that is logged."
    )

    # Team server
    roots: Annotated[tuple[Path, ...], BeforeValidator(_folder_list)] = _variable(
        "CONFER_ROOTS", (), "The folders that remote callers may read."
    )
    allowed_hosts: Words = _variable("CONFER_ALLOWED_HOSTS", (), "Host headers to accept besides loopback's.")
    allowed_origins: Words = _variable("CONFER_ALLOWED_ORIGINS", (), "Origins to accept besides the server's own.")
    signing_secret: str | None = _variable(
        "CONFER_SIGNING_SECRET", None, "Signs tokens; else one is generated and stored.", min_length=32, repr=False
    )
    remote_cli: bool = _variable("CONFER_REMOTE_CLI", False, "Let remote callers use CLI models.")
    remote_execution: bool = _variable("CONFER_REMOTE_EXECUTION", False, "Let remote callers run code.")
    token_rate: int = _variable("CONFER_TOKEN_RATE", 600, "Calls a minute for a token that sets none.", gt=0)
    token_concurrency: int = _variable("CONFER_TOKEN_CONCURRENCY", 32, "Calls at once for such a token.", gt=0)
    token_daily_usd: float | None = _variable("CONFER_TOKEN_DAILY_USD", None, "Daily spend for such a token.", ge=0)
    drain_seconds: float = _variable("CONFER_DRAIN_SECONDS", 120, "How long a stop waits for running calls.", ge=0)

    # Running the project's code
    check_seconds: float = _variable("CONFER_CHECK_SECONDS", 300, "Time limit for each command of a check.", gt=0)
    check_memory_mb: int = _variable("CONFER_CHECK_MEMORY_MB", 4096, "Memory limit for each command.", gt=0)
    allow_unsandboxed: bool = _variable(
        "CONFER_ALLOW_UNSANDBOXED", False, "Run model-written code where there is no sandbox."
    )

    def variable(self, name: str) -> str | None:
        return self.variables.get(name)

    def variable_list(self, name: str) -> tuple[str, ...]:
        return _comma_list(self.variables.get(name, ""))

    @property
    def store(self) -> str:
        return self.store_url or f"sqlite:///{self.folders.data / 'confer.db'}"

    @property
    def server_env_file(self) -> Path:
        return _server_env_file(self.variables)

    @property
    def prompt_chars(self) -> int:
        return int(self.max_output_tokens * 2.4) if self.max_output_tokens else limits.PROMPT_CHARS

    @property
    def secrets(self) -> tuple[str, ...]:
        """Values that must never be shown or sent on, longest first."""
        found = {value for name, value in self.variables.items() if is_secret_variable(name, value)}
        found.update(password for value in self.variables.values() for password in _URL_PASSWORD.findall(value))
        return tuple(sorted(filter(is_distinctive, found), key=len, reverse=True))


class RawSettings(NamedTuple):
    """The variables before validation, for the commands that must work while one of them is wrong."""

    environment: Mapping[str, str]
    variables: Mapping[str, str]
    folders: Folders

    def settings(self) -> Settings:
        """Validate the variables. Raises ConfigError."""
        try:
            return Settings.model_validate({**self.variables, **self._asdict()})
        except ValidationError as error:
            places = f"the client's config, the environment or {self.folders.env_file}"
            raise ConfigError(f"{describe_invalid(error)}. Correct it in {places}.") from None


def read_sources(environment: Mapping[str, str] | None = None) -> RawSettings:
    """Read the environment, then the `.env` beside server.py (or `CONFER_ENV_FILE`), then the per-user one.

    The working directory's `.env` is never read: a cloned repository could redirect keys with it.
    """
    environment = dict(os.environ if environment is None else environment)
    inherited = without_placeholders(environment)
    beside_server = without_placeholders(read_env_file(_server_env_file(inherited)))
    forced = overrides_environment(beside_server)
    if forced:
        inherited = {name: value for name, value in inherited.items() if name in _NEVER_OVERRIDDEN}
    variables = beside_server | inherited
    folders = Folders.locate(variables.get("CONFER_HOME"))
    if not forced:
        variables = without_placeholders(read_env_file(folders.env_file)) | variables
    return RawSettings(environment, variables, folders)


def overrides_environment(env_file: Mapping[str, str]) -> bool:
    """Whether a `.env` has Zen's switch that shuts out the client's variables."""
    return any(env_file.get(f"{name}_MCP_FORCE_ENV_OVERRIDE", "").lower() == "true" for name in ("PAL", "ZEN"))


def load_settings(environment: Mapping[str, str] | None = None) -> Settings:
    return read_sources(environment).settings()


def _server_env_file(variables: Mapping[str, str]) -> Path:
    return Path(variables.get("CONFER_ENV_FILE", INSTALL_FOLDER / ".env")).expanduser()


def without_placeholders(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables, without those that are empty or still hold a template's stand-in."""
    return {name: value.strip() for name, value in variables.items() if not _is_placeholder(name, value.strip())}


def _is_placeholder(name: str, value: str) -> bool:
    is_vendors_key = name.endswith("_API_KEY") and not name.startswith(("CUSTOM_", "CONFER_ENDPOINT_"))
    if is_vendors_key and _KEY_PLACEHOLDER.fullmatch(value.strip("\"'")):
        return True
    return bool(_PLACEHOLDER.fullmatch(value))
