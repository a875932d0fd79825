"""The names that a plugin may import. They are kept from release to release; every other module may change."""

from conf.settings import Settings
from foundation.errors import ConferError, InputError
from providers.base import Provider
from providers.types import Completion, Listener, Model, Prompt, ProviderError, TransientError, Usage
from storage.backends import open_store
from storage.base import ConflictError, Entry, LogInfo, Record, Store, StoreError
from tools.arguments import Arguments
from tools.base import SimpleTool
from tools.call import Call

__all__ = ["Arguments", "Call", "ConferError", "InputError", "Settings", "SimpleTool"]
__all__ += ["Completion", "Listener", "Model", "Prompt", "Provider", "ProviderError", "TransientError", "Usage"]
__all__ += ["ConflictError", "Entry", "LogInfo", "Record", "Store", "StoreError", "open_store"]
