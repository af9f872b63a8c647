"""From a file, in any encoding and with any line ends, to a stream of numbered lines."""

import re
from collections.abc import Iterator

from lvae_jax.base.errors import InputError
from lvae_jax.data.cleaning import MAX_LINE_CHARACTERS, check_length, check_printable
from lvae_jax.data.files.raw import RawFile
from lvae_jax.data.files.text import TextFile, text_before

_LINE_BREAK = re.compile("\r\r\n|\r\n|[\r\n]")  # the first comes of converting twice
_CODE_FENCE = re.compile(r"```\w*\s*")  # round text that was pasted


class Lines(TextFile):
    """Of a file, plain or gzipped, or of standard input for `-`. Opening it checks every line."""

    def __init__(self, file: str | RawFile) -> None:
        self.skipped: set[int] = set()
        """The numbers of the lines that count as blank."""
        super().__init__(RawFile(file) if isinstance(file, str) else file)

    def at(self, number: int) -> str:
        return f"{self.label}, line {number}"

    def __iter__(self) -> Iterator[tuple[int, str]]:
        """Each line's number, from 1, and its text."""
        number, rest = 0, ""
        try:
            for block, is_last in self._decoded():
                text = rest + block
                if is_last:
                    lines = _LINE_BREAK.split(text)
                else:  # a line break can be cut in two
                    whole = text.removesuffix("\r").removesuffix("\r")
                    *lines, rest = _LINE_BREAK.split(whole)
                    rest += text[len(whole) :]
                for line in lines:
                    number += 1
                    yield number, "" if number in self.skipped else line
                if not is_last and len(rest) > MAX_LINE_CHARACTERS + 2:
                    raise InputError(
                        f"{self.at(number + 1)}: longer than the limit of "
                        f"{MAX_LINE_CHARACTERS:,} characters"
                    )
        except UnicodeDecodeError as error:
            number += len(_LINE_BREAK.split(rest + text_before(error)))
            raise self._wrong_encoding(self.at(number)) from error

    def _check(self) -> None:
        first = last = (0, "")
        for number, line in self:
            if len(line) > MAX_LINE_CHARACTERS or not line.isprintable():
                check_length(line, self.at(number))
                check_printable(line, self.at(number))
            if line.strip():
                last = number, line
                first = first if first[0] else last
        if first != last and _CODE_FENCE.fullmatch(first[1]) and _CODE_FENCE.fullmatch(last[1]):
            self.skipped |= {first[0], last[0]}
