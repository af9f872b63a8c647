"""Any text data set of TensorFlow Datasets, named `tfds:NAME[/CONFIG][:VERSION][:SPLIT]`."""

import contextlib
import dataclasses
import functools
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from lvae_jax.base.errors import InputError, first_line, unknown
from lvae_jax.base.notices import quieted
from lvae_jax.data.cleaning import clean
from lvae_jax.data.example import Example
from lvae_jax.data.files.records import plain_name, text_column
from lvae_jax.data.skipped import Rows, SkippedRow

# No `namespace:name`: TFDS would fetch such a data set's code and run it.
_NAME = re.compile(r"tfds:(\w+(?:/[\w.-]+)?(?::[\d*]+\.[\d*]+\.[\d*]+)?)(?::([\w-]+))?")
_VALIDATION_SPLITS = ("validation", "valid", "dev")
_RECORDS_AT_ONCE = 1024


@dataclasses.dataclass(frozen=True)
class TfdsName:
    name: str
    split: str | None

    @classmethod
    def parse(cls, data: object) -> "TfdsName | None":
        if not (isinstance(data, str) and data.startswith("tfds:")):
            return None
        if not (match := _NAME.fullmatch(data)):
            raise InputError(
                f"{data}: expected tfds:NAME, with /CONFIG, :VERSION and :SPLIT if any"
            )
        return cls(match[1], match[2])

    def __str__(self) -> str:
        return f"tfds:{self.name}"

    def validation(self) -> str | None:
        splits = self._builder().info.splits
        found = next((split for split in _VALIDATION_SPLITS if split in splits), None)
        return f"{self}:{found}" if found and found != self.split else None

    def examples(self, default_split: str, column: str | None) -> Rows:
        builder, split = self._builder(), self.split or default_split
        if split not in builder.info.splits:
            raise unknown(f"split of {self}", split, map(str, builder.info.splits))
        features = dict(_flattened(builder.info.features))
        text, any_text = self._text_feature(features, column), False
        for number, record in enumerate(self._records(builder, split), start=1):
            values = {name: _plain(x, features[name]) for name, x in _flattened(record)}
            where = f"{self}:{split}, example {number}"
            if sentence := clean(values.pop(text), where):
                names = ("text_column" if name == "text" else name for name in values)
                yield Example(sentence, dict(zip(names, values.values(), strict=True)), where)
                any_text = True
            else:
                yield SkippedRow(where)
        if not any_text:
            raise InputError(f"{self}:{split} holds no sentence")

    def _text_feature(self, features: Mapping[str, Any], column: str | None) -> str:
        texts = [
            name for name, x in features.items() if x.np_dtype in (str, object) and not x.shape
        ]
        if not texts:
            raise InputError(f"{self} has no text feature, only {', '.join(features)}")
        if column is None and len(texts) == 1:
            return texts[0]
        return text_column(texts, column, str(self))

    def _builder(self) -> Any:
        """A copy that TFDS has already prepared, or else one that is prepared in our cache."""
        import tensorflow_datasets as tfds

        from lvae_jax.data.corpora.builder import prepared

        with self._reading(), contextlib.redirect_stdout(sys.stderr):
            try:
                builder = tfds.builder(self.name, try_gcs=False)
            except tfds.core.registered.DatasetNotFoundError as error:
                known = tfds.list_builders(with_community_datasets=False)
                raise unknown("TFDS data set", re.split("[/:]", self.name)[0], known) from error
            if builder.is_prepared():
                return builder
            return prepared(builder.name, functools.partial(tfds.builder, self.name))

    def _records(self, builder: Any, split: str) -> Iterator[Mapping[str, Any]]:
        import grain
        from tensorflow_datasets.core import FileFormat

        with self._reading():
            if (
                builder.info.file_format == FileFormat.TFRECORD
            ):  # TFDS reads it only with TensorFlow
                for path in builder.info.splits[split].filepaths:
                    records = grain.experimental.TFRecordIterDataset(str(path))
                    yield from map(builder.info.features.deserialize_example_np, records)
                return
            source = builder.as_data_source(split=split)
            for start in range(0, len(source), _RECORDS_AT_ONCE):
                stop = min(start + _RECORDS_AT_ONCE, len(source))
                yield from source.__getitems__(list(range(start, stop)))

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with quieted("absl"):
                yield
        except InputError:
            raise
        except ImportError as error:
            raise InputError(
                f"{self}: TFDS needs another package to prepare it ({first_line(error)}); install "
                "that, or prepare it elsewhere and set TFDS_DATA_DIR"
            ) from error
        except Exception as error:  # each data set has code of its own
            raise InputError(f"{self}: {first_line(error)}") from error


def _flattened(nested: Any, prefix: str = "") -> Iterable[tuple[str, Any]]:
    """The leaves of a record or of its features, by names such as `answers/text`."""
    inner = getattr(nested, "feature", None)  # that of a sequence
    if inner is not None and hasattr(inner, "keys"):
        return ((name, _InSequence(x)) for name, x in _flattened(inner, prefix))
    if not hasattr(nested, "keys"):
        return [(plain_name(prefix.rstrip("/")), nested)]
    return (
        leaf for key in sorted(nested.keys()) for leaf in _flattened(nested[key], f"{prefix}{key}/")
    )


class _InSequence:
    """A feature of which each example has a list."""

    shape = (None,)

    def __init__(self, feature: Any) -> None:
        self.np_dtype, self.names = feature.np_dtype, getattr(feature, "names", None)


def _plain(value: Any, feature: Any) -> Any:
    """As JSON can hold it. A class label is given by its name."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item, feature) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, int) and (names := getattr(feature, "names", None)):
        return names[value] if value >= 0 else None
    return None if isinstance(value, float) and not np.isfinite(value) else value
