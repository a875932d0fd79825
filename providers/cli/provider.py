"""The `cli` provider. Profiles are read at each use, so an edit or a new install needs no restart."""

import asyncio
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from conf.settings import SECRET_NAME, Settings
from foundation.errors import ConfigError
from foundation.processes import Finished, run_program
from foundation.redaction import redact
from foundation.text import estimate_tokens
from providers.base import CLI_PROVIDER, Provider
from providers.cli.agents import AGENTS
from providers.cli.agents.claude import USAGE_CREDITS
from providers.cli.environment import login_of, paid_account, withheld_keys
from providers.cli.launch import SCRATCH_PREFIX, prepare
from providers.cli.output import CliOutput, plain_text
from providers.cli.profiles import CliProfile, load_profiles
from providers.types import Completion, Listener, Model, Prices, Prompt, ProviderCheck, ProviderError, Usage

_CHOICE = re.compile(r"\w[\w.:/@\[\]-]{0,200}")  # a CLI's own model, which must never be read as an option


class CliProvider(Provider):
    """Offers each installed CLI as a model, and runs it for an answer."""

    name = CLI_PROVIDER

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def models(self) -> list[Model]:
        """One model for each profile whose program is installed."""

        def installed() -> list[Model]:
            profiles = load_profiles(self._settings)[0].values()
            return [self._model(profile, profile.name) for profile in profiles if profile.program(self._settings)]

        return await asyncio.to_thread(installed)

    async def assume(self, name: str) -> Model | None:
        """A model for a name such as `claude:opus`, or for a CLI that is not installed, so that asking says so."""
        profiles, _ = await asyncio.to_thread(load_profiles, self._settings)
        cli, colon, choice = name.partition(":")
        profile = profiles.get(cli.lower())
        if profile is None or (colon and not _CHOICE.fullmatch(choice)):
            return None
        return await asyncio.to_thread(self._model, profile, f"{profile.name}{colon}{choice}")

    async def refresh(self) -> str:
        return " ".join((await asyncio.to_thread(load_profiles, self._settings))[1])

    async def check(self) -> ProviderCheck:
        """Report faulty profiles, or else which CLIs are installed."""
        if problems := await self.refresh():
            return ProviderCheck(self.name, False, problems, "Correct or remove that file.")
        installed = ", ".join(model.id for model in await self.models())
        return ProviderCheck(self.name, True, f"{installed} installed; only --live checks the login")

    async def stream(self, model: Model, prompt: Prompt, listener: Listener) -> Completion:
        """Run the CLI once, with a scratch folder of its own, and read its answer."""
        profiles, warnings = await asyncio.to_thread(load_profiles, self._settings)
        name, _, choice = model.name.partition(":")
        profile = profiles.get(name)
        if profile is None:
            raise ProviderError(f"{model.id} no longer has a profile. {' '.join(warnings)}")
        output = CliOutput(profile.parser, listener)
        started = time.monotonic()
        try:
            with TemporaryDirectory(prefix=SCRATCH_PREFIX, ignore_cleanup_errors=True) as scratch:
                launch = await asyncio.to_thread(
                    prepare, profile, choice, prompt, self._settings, Path(scratch).resolve()
                )
                finished = await run_program(
                    launch.command,
                    environment=launch.environment,
                    folder=launch.folder,
                    stdin=launch.stdin.encode(errors="replace"),
                    seconds=profile.timeout_seconds,
                    on_stdout=output.feed,
                )
                output.feed(b"\n")
                text = await asyncio.to_thread(_answer, output, finished, launch.answer_file)
        except OSError as error:
            raise ProviderError(f"{model.id} could not be run: {error}. Check its profile.") from error
        account = _account_charged(output, launch.paid_account)
        usage = _priced(output.usage or Usage(prompt.tokens, estimate_tokens(text)), profile, account)
        secrets = [*self._settings.secrets, *(v for k, v in profile.env.items() if v and SECRET_NAME.search(k))]
        if cause := _failure(profile, output, finished, text):
            advice = self._key_advice(profile) if finished.code and not finished.timed_out else ""
            failure = ProviderError(redact(f"{model.id} {cause}{advice}", secrets)[0])
            failure.usage = usage if output.usage else None
            raise failure
        cut_off = output.has_events and not output.complete
        if cut_off:
            warnings.append(f"{model.id} ended without reporting success, so its answer may be incomplete.")
        warnings += [*self._cautions(profile, prompt, account), *launch.warnings]
        details = {
            "cli_name": name,
            "role": prompt.role or "default",
            "command": [redact(word, secrets)[0] for word in launch.command],
            "duration_seconds": round(time.monotonic() - started, 3),
            "parser": profile.parser if output.has_events else "text",
            "return_code": finished.code,
        }
        text = text.replace(launch.at_stand_in, "@") if launch.at_stand_in else text
        if prompt.workspace and prompt.workspace.copy:  # the caller knows only the project itself
            text = text.replace(str(prompt.workspace.copy), str(prompt.workspace.project))
        return Completion(model, text, usage, warnings, cut_off, details, estimated=output.usage is None)

    def _cautions(self, profile: CliProfile, prompt: Prompt, account: str | None) -> Iterator[str]:
        name = f"{self.name}/{profile.name}"
        if prompt.temperature is not None:
            yield f"{name} has no setting for temperature, so it was left out."
        if prompt.thinking_mode and prompt.thinking_mode not in profile.thinking_args:
            yield f"{name} has no setting for thinking_mode, so it was left out."
        if account:
            yield f"{name} ran with {account}, so it may have charged that account instead of a subscription."

    def _key_advice(self, profile: CliProfile) -> str:
        """How to let a CLI that has no login use a key that was kept from it."""
        withheld = withheld_keys(profile, self._settings)
        if not withheld:
            return ""
        return f' To charge {withheld[0]} instead, put "pass_env": ["{withheld[0]}"] in its profile.'

    def _model(self, profile: CliProfile, name: str) -> Model:
        """Describe a CLI as a model, which is free if a subscription pays. Blocks, to read how it is logged in."""
        try:
            login = login_of(profile, self._settings, model=name.partition(":")[2])
            covered = _is_covered(profile, paid_account(profile, login))
        except ConfigError:  # asking it will report the fault
            covered = False
        return Model(
            self.name,
            name,
            input_tokens=profile.context_window * 3 // 5,  # the rest is for its own prompt and the files that it opens
            supports_images=True,
            input_price=0 if covered else profile.input_price,
            output_price=0 if covered else profile.output_price,
            runs_program=True,
            context_window=profile.context_window,
        )


def _account_charged(output: CliOutput, expected: str | None) -> str | None:
    """What paid instead of a subscription: as the CLI reported it, or else as its configuration says."""
    if output.key_source:
        return output.key_source
    if output.used_credits is None or expected not in (None, USAGE_CREDITS):
        return expected
    return USAGE_CREDITS if output.used_credits else None


def _is_covered(profile: CliProfile, account: str | None) -> bool:
    """Whether a subscription pays. Of a CLI that names no API keys, that is not known."""
    return bool(profile.api_keys) and not account


def _priced(usage: Usage, profile: CliProfile, account: str | None) -> Usage:
    """The usage with its cost: nothing on a subscription, else the CLI's own figure, the profile's, or unknown."""
    if _is_covered(profile, account):  # Claude reports an API price even then
        return replace(usage, cost_usd=0)
    if usage.cost_usd:
        return usage
    if profile.input_price is None or profile.output_price is None:
        return replace(usage, cost_usd=None)  # a CLI's own figure of 0 only means that it knows no price
    prices = Prices(profile.input_price, profile.output_price)
    return replace(usage, cost_usd=prices.cost(usage.input_tokens, usage.output_tokens))


def _answer(output: CliOutput, finished: Finished, file: Path) -> str:
    printed = output.answer if output.has_events else plain_text(finished.stdout)
    return ((file.is_file() and file.read_text(encoding="utf-8", errors="replace")) or printed).strip()


def _failure(profile: CliProfile, output: CliOutput, finished: Finished, text: str) -> str | None:
    """Why the run gave no usable answer, or None if it gave one."""
    if output.complete and text:
        return None
    if finished.timed_out and output.error and not text:
        return f"kept trying until its time limit: {output.error[-1500:]}\nCheck the network and any proxy."
    if finished.timed_out:
        return "was stopped at its time limit. Ask for less, or raise its `timeout_seconds`."
    if finished.overflowed:
        return "was stopped for printing too much. Ask for less."
    if text and not (finished.code or output.error):
        return None
    complaint = output.error or plain_text(finished.stderr).strip() or text or "It gave no answer."
    advice = AGENTS[profile.agent].advice(complaint) if profile.agent else None
    advice = advice or "Check in a terminal that it is logged in, up to date and able to connect."
    return f"failed with exit code {finished.code}. {complaint[-1500:]}\n{advice}"
