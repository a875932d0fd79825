"""Importing a wire's SDK only when it is needed: each takes up to a second, and tens of megabytes."""

from conf.settings import Settings
from providers.connection import Connection
from providers.vendors import WireName
from providers.wires.base import Wire


def open_wire(name: WireName, connection: Connection, settings: Settings) -> Wire:
    """Blocks."""
    match name:
        case "chat":
            from providers.wires.chat import ChatWire

            return ChatWire(connection)
        case "responses":
            from providers.wires.responses import ResponsesWire

            return ResponsesWire(connection)
        case "anthropic":
            from providers.wires.anthropic import AnthropicWire

            return AnthropicWire(connection)
        case "gemini":
            from providers.wires.gemini import GeminiWire

            return GeminiWire(connection, settings)
        case "ollama":
            from providers.wires.ollama import OllamaWire

            return OllamaWire(connection)
