"""A provider whose one model, `echo/parrot`, repeats the question: a free way to see what a model is sent."""

from tools.plugin import Completion, Listener, Model, Prompt, Provider, Settings, Usage


class EchoProvider(Provider):
    name = "echo"

    def __init__(self, settings: Settings) -> None:
        self._opening = settings.variable("ECHO_OPENING") or "You said:"

    async def models(self) -> list[Model]:
        return [Model(self.name, "parrot", input_tokens=100_000, input_price=0, output_price=0)]

    async def stream(self, model: Model, prompt: Prompt, listener: Listener) -> Completion:
        text = f"{self._opening} {prompt.messages[-1].text}"
        listener.write(text)
        return Completion(model, text, Usage(cost_usd=0))
