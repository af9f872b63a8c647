"""The base of our TFDS builders, which are prepared and read without TensorFlow."""

import abc
import contextlib
import io
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, overload

import filelock
import tensorflow_datasets as tfds

from lvae_jax.base.files import cache_dir
from lvae_jax.base.notices import log, quieted
from lvae_jax.data.example import Example

Row = dict[str, Any]
Splits = dict[str, list[Row]]

NO_LICENCE = "None stated, which gives no right to redistribute it."


class Field(NamedTuple):
    """How one annotation is stored in a record, and read back as plain Python."""

    feature: Callable[[], Any]
    read: Callable[[Any], Any]
    write: Callable[[Any], Any] = lambda value: value


TEXT = Field(tfds.features.Text, bytes.decode)
TEXTS = Field(
    lambda: tfds.features.Sequence(tfds.features.Text()), lambda xs: [x.decode() for x in xs]
)
NESTED = Field(tfds.features.Text, json.loads, json.dumps)
"""As JSON, which also keeps decimals exactly: TFDS reads no ragged lists without TensorFlow."""


def prepared(name: str, make_builder: Callable[..., Any]) -> Any:
    """A builder whose data lie in our cache, in a format that is read without TensorFlow."""
    folder = cache_dir("tfds")
    with filelock.FileLock(folder / f"{name}.lock"):
        builder = make_builder(data_dir=folder, file_format="array_record")
        if not builder.is_prepared():
            log.info(f"preparing {name.removeprefix('lvae_')}; this is done once")
            config = tfds.download.DownloadConfig(try_download_gcs=False)
            tfds.disable_progress_bar()
            with contextlib.redirect_stdout(io.StringIO()):  # TFDS reports on standard output
                builder.download_and_prepare(download_config=config)
        return builder


class Corpus(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Subclasses are named `Lvae...`, so that they cannot clash with TFDS's own data sets."""

    VERSION = tfds.core.Version("1.0.0")
    HOMEPAGE: ClassVar[str]
    CITATION: ClassVar[str]
    LICENCE: ClassVar[str]
    FIELDS: ClassVar[Mapping[str, Field]]
    """The annotations beside `text`."""

    @classmethod
    @abc.abstractmethod
    def splits(cls) -> Splits:
        """Reads the published files."""

    @classmethod
    def example(cls, row: Row) -> Example:
        return Example(row["text"], {name: row[name] for name in cls.FIELDS})

    @classmethod
    def read(cls, split: str) -> Sequence[Example]:
        """In the published order. The corpus is prepared on first use."""
        with quieted("absl"):
            return Records(prepared(cls.name, cls).as_data_source(split=split), cls._from_record)

    @classmethod
    def _fields(cls) -> dict[str, Field]:
        return {"text": TEXT, **cls.FIELDS}

    @classmethod
    def _from_record(cls, record: Row) -> Example:
        return cls.example({name: f.read(record[name]) for name, f in cls._fields().items()})

    def _info(self) -> tfds.core.DatasetInfo:
        features = {name: field.feature() for name, field in self._fields().items()}
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            features=tfds.features.FeaturesDict(features),
            homepage=self.HOMEPAGE,
            citation=self.CITATION,
            license=self.LICENCE,
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        return {name: self._generate_examples(rows) for name, rows in self.splits().items()}

    def _generate_examples(self, rows: list[Row]) -> Iterator[tuple[int, Row]]:
        fields = self._fields()
        for index, row in enumerate(rows):
            yield index, {name: field.write(row[name]) for name, field in fields.items()}


class Records(Sequence[Example]):
    """A TFDS data source as examples. Only those that are asked for are read."""

    _AT_ONCE = 1024

    def __init__(self, source: Any, convert: Callable[[Row], Example]) -> None:
        self._source, self._convert = source, convert

    def __len__(self) -> int:
        return len(self._source)

    @overload
    def __getitem__(self, index: int) -> Example: ...

    @overload
    def __getitem__(self, index: slice) -> list[Example]: ...

    def __getitem__(self, index: int | slice) -> Example | list[Example]:
        chosen = range(len(self))[index]
        if isinstance(chosen, int):
            return self._convert(self._source[chosen])
        return list(map(self._convert, self._source.__getitems__(list(chosen)))) if chosen else []

    def __iter__(self) -> Iterator[Example]:
        for start in range(0, len(self), self._AT_ONCE):
            yield from self[start : start + self._AT_ONCE]
