"""Sending one request to a model over HTTP, and correcting it for as long as the server turns it away unanswered."""

from dataclasses import dataclass, field, replace

from providers.catalogue.models import ModelCatalogue
from providers.http.completion import to_completion, with_usage
from providers.http.connection import Connection
from providers.http.failures import WIRE_ERRORS, diagnose, is_about_request, rate_excess
from providers.http.output_limit import lowered_limit, output_limit
from providers.http.parameters import (
    OUTPUT_LIMIT,
    OptionalParameter,
    build_request,
    guessed_parameter,
    leave_out,
    rejected_parameter,
    unsupported,
)
from providers.http.wires.base import Rejection, StreamedAnswer, Wire, WireRequest
from providers.types import Completion, Listener, Model, Prompt, ProviderError, WindowError

_MOST_LOWERINGS = 3


@dataclass
class Refusals:
    """What one model's server has refused, so that later requests are right the first time."""

    parameters: set[OptionalParameter] = field(default_factory=set)
    total_tokens: int | None = None  # more than this, for the prompt and the output limit together


class _Corrections:
    """One request, as it changes with each refusal."""

    def __init__(self, request: WireRequest, model: Model, prompt: Prompt, refusals: Refusals) -> None:
        self.request = request
        self.warnings: list[str] = []
        self._model = model
        self._prompt = prompt
        self._refusals = refusals
        self._named: set[OptionalParameter] = set()
        self._last_guess: OptionalParameter | None = None  # the earlier guesses did not help
        self._lowerings = 0
        # A budget's limit differs from call to call, so the rejection of one must not lift the others.
        self._never_remembered = {OUTPUT_LIMIT} if prompt.output_limit else set()
        self._leave_out(refusals.parameters - self._never_remembered)

    def correct(self, error: Rejection, failure: ProviderError) -> bool:
        """Change the request so that it may pass. False if the error suggests no way to."""
        if self._lower_limit(error):
            return True
        if not is_about_request(error):
            return False
        overflow = isinstance(failure, WindowError)
        parameter = rejected_parameter(error, self.request, overflow=overflow)
        if parameter:
            self._named.add(parameter)
        elif not overflow:
            parameter = self._last_guess = guessed_parameter(error, self.request)
        if parameter:
            self._leave_out({parameter} | self._refusals.parameters - self._never_remembered)
        return parameter is not None

    def remember(self) -> None:
        """Keep the corrections for later requests, now that they have helped."""
        proven = self._named | ({self._last_guess} if self._last_guess else set())
        self._refusals.parameters |= proven - self._never_remembered

    def _leave_out(self, parameters: set[OptionalParameter]) -> None:
        self.request, left_out = leave_out(self.request, parameters)
        self.warnings += [f"{self._model.name} refused {each.label}, so {each.outcome}." for each in left_out]

    def _lower_limit(self, error: Rejection) -> bool:
        lowered = lowered_limit(error, self.request.output_tokens, self._prompt)
        if lowered is None or self._lowerings == _MOST_LOWERINGS:
            return False
        self._lowerings += 1
        self._refusals.total_tokens = lowered.total_tokens or self._refusals.total_tokens
        self.request = replace(self.request, output_tokens=lowered.tokens)
        self.warnings.append(
            f"The output limit of {self._model.name} was lowered to {lowered.tokens:,} tokens, to fit {lowered.cause}."
        )
        return True


async def send_request(
    wire: Wire,
    connection: Connection,
    model: Model,
    catalogue: ModelCatalogue,
    prompt: Prompt,
    listener: Listener,
    refusals: Refusals,
) -> Completion:
    """Send a prompt and return the checked answer. Raises ProviderError.

    If the server refuses an optional parameter or the output limit before answering, the request is corrected and
    sent again. What helped is added to `refusals`, which is heeded from the start.
    """
    vendor = catalogue.vendor
    entry = catalogue.entry(model.name)
    request = build_request(prompt, entry, vendor, output_limit(model, catalogue, prompt, refusals.total_tokens))
    corrections = _Corrections(request, model, prompt, refusals)
    while True:
        answer = StreamedAnswer(listener)
        try:
            await wire.stream(corrections.request, answer)
            break
        except WIRE_ERRORS as error:
            if answer.ending and not isinstance(error, Rejection):  # only the usage report is lost
                break
            failure = diagnose(error, model.id, connection)
            is_unanswered = not (answer.parts or answer.thoughts or answer.output_tokens)
            if isinstance(error, Rejection) and is_unanswered:
                if corrections.correct(error, failure):
                    continue
                _count_prompt_alone(failure, error, corrections.request)
            raise with_usage(failure, answer, entry, prompt) from error
    corrections.remember()
    completion = to_completion(answer, model, catalogue, prompt)
    unsent = [f"{model.name} does not take {name}, so it was not sent." for name in unsupported(prompt, entry, vendor)]
    return replace(completion, warnings=[*unsent, *corrections.warnings, *completion.warnings])


def _count_prompt_alone(failure: ProviderError, error: Rejection, request: WireRequest) -> None:
    """Take the output limit out of a rate limit's count, or the prompt would be cut to make room for all of it."""
    excess = rate_excess(error)
    if excess and isinstance(failure, WindowError):
        failure.counted = excess.requested - (request.output_tokens or 0)
