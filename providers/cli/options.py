"""Command-line words, grouped as options."""

from fnmatch import fnmatchcase

Option = list[str]  # a flag with the values that follow it


def split_options(words: list[str]) -> list[Option]:
    """Group each flag with the values that follow it."""
    options: list[Option] = []
    for word in words:
        if word.startswith("-") or not options:
            options.append([])
        options[-1].append(word)
    return options


def flag_of(option: Option) -> str:
    """The option's flag, without any `=value`."""
    return option[0].partition("=")[0]


def value_of(option: Option) -> str:
    """The option's value, whether it follows a space or an equals sign."""
    return " ".join(option[1:]) or option[0].partition("=")[2]


def matches(option: Option, patterns: tuple[str, ...]) -> bool:
    """Whether a pattern matches the option's flag, or its `flag value`."""
    flag = flag_of(option)
    return any(flag == pattern or fnmatchcase(f"{flag} {value_of(option)}", pattern) for pattern in patterns)


def last_value(options: list[Option], *flags: str) -> str | None:
    """The value that counts, of the options that have one of these flags."""
    return next((value_of(option) for option in reversed(options) if flag_of(option) in flags), None)


def joined(options: list[Option]) -> list[str]:
    """The options as words again."""
    return [word for option in options for word in option]


def last_of_each(options: list[Option], choices: tuple[tuple[str, ...], ...]) -> list[Option]:
    """The options without repeats, and with only the last of each group of flags that make one choice."""

    def choice_of(option: Option) -> tuple[str, ...]:
        return next((flags for flags in choices if flag_of(option) in flags), tuple(option))

    last = {choice_of(option): position for position, option in enumerate(options)}
    return [option for position, option in enumerate(options) if last[choice_of(option)] == position]
