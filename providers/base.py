"""What the registry needs from a provider, built in or from a plugin."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from providers.types import Completion, Listener, Model, Prompt


class Provider(ABC):
    name: str  # the prefix in `provider/model`

    @abstractmethod
    async def models(self) -> Sequence[Model]:
        """The models on offer, strongest first."""

    async def find(self, name: str) -> Model | None:
        """The model that this name or alias means here, if any."""
        return next((model for model in await self.models() if model.name.lower() == name.lower()), None)

    @abstractmethod
    async def stream(self, model: Model, prompt: Prompt, listener: Listener) -> Completion:
        """One attempt, with no retries. Raises ProviderError; on cancellation, stops the work upstream."""

    async def warm(self) -> None:  # noqa: B027 - optional
        """Do slow imports ahead of the first call, off the event loop."""

    async def aclose(self) -> None:  # noqa: B027 - optional
        """Release connections."""
