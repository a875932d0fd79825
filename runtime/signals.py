"""The signals that ask a process to stop, on which it first saves what was paid for."""

import signal


def stop_signals() -> list[signal.Signals]:
    """Those that this system has, besides Ctrl-C. One that the parent chose to ignore, as nohup does, stays ignored."""
    known = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)]
    return [number for number in known if signal.getsignal(number) != signal.SIG_IGN]
