"""What the registry needs from a provider, built in or from a plugin."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from providers.types import Completion, Listener, Model, Prompt, ProviderCheck

CLI_PROVIDER = "cli"  # its models run programs on this machine, so only this prefix selects them


class Provider(ABC):
    """A source of models, such as one vendor's API. The registry adds allow-lists, retries and fallbacks."""

    name: str  # the prefix in `provider/model`

    @property
    def allowed_variable(self) -> str:
        """The name of the variable that holds its allow-list, which the registry enforces."""
        return f"{self.name.upper().replace('-', '_')}_ALLOWED_MODELS"

    @abstractmethod
    async def models(self) -> Sequence[Model]:
        """The models on offer, strongest first."""

    async def find(self, name: str) -> Model | None:
        """The model that this name or alias means here, if any."""
        for model in await self.models():
            if name.lower() in map(str.lower, (model.name, *model.aliases)):
                return model
        return None

    async def assume(self, name: str) -> Model | None:
        """A model that `find` does not offer, if this provider lets such names through."""
        return None

    @abstractmethod
    async def stream(self, model: Model, prompt: Prompt, listener: Listener) -> Completion:
        """Make one attempt at an answer, with no retries. On cancellation, stop the work upstream.

        Raises ProviderError: a TransientError is retried, and after a WindowError the prompt is refitted.
        """

    async def refresh(self) -> str:
        """Bring `models` up to date if that is due, waiting briefly. Returns what prevented it, if anything."""
        return ""

    async def check(self) -> ProviderCheck:
        """Whether it can be used, found out without spending anything."""
        return ProviderCheck(self.name, True, ", ".join(model.name for model in await self.models()))

    async def warm(self) -> None:  # noqa: B027 - optional
        """Do slow imports ahead of the first call, off the event loop."""

    async def aclose(self) -> None:  # noqa: B027 - optional
        """Release connections."""
