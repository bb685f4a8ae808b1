"""`labels.parquet`: a row for each frame and each animal of each pair. A row group holds one ordered pair."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..data.video import Pair
from ..io.files import atomic

FILE_NAME = "labels.parquet"
SCHEMA = pa.schema(
    {
        "video_id": pa.int64(),
        "agent_id": pa.int8(),
        "target_id": pa.int8(),
        "video_frame": pa.int32(),
        "cluster": pa.int16(),
        "confidence": pa.float32(),
        "mirrored": pa.bool_(),
    }
)


class PairLabels(NamedTuple):
    video: int
    pair: Pair
    first_frame: int
    cluster: np.ndarray  # [frames], like the next two
    confidence: np.ndarray
    mirrored: np.ndarray


@contextmanager
def writing_labels(folder: Path) -> Iterator[Callable[[PairLabels], None]]:
    """Yield a function that appends one pair's labels."""

    def append(labels: PairLabels) -> None:
        count = len(labels.cluster)
        constant = [np.full(count, value) for value in (labels.video, *labels.pair)]
        columns = [*constant, labels.first_frame + np.arange(count), labels.cluster, labels.confidence, labels.mirrored]
        writer.write_table(pa.table(columns, schema=SCHEMA), row_group_size=count)

    encoding = {"column_encoding": {"video_frame": "DELTA_BINARY_PACKED"}, "use_dictionary": SCHEMA.names[:3]}
    with atomic(folder / FILE_NAME) as temporary, pq.ParquetWriter(temporary, SCHEMA, **encoding) as writer:
        yield append


def read_labels(folder: Path) -> Iterator[PairLabels]:
    with pq.ParquetFile(folder / FILE_NAME) as file:
        for group in range(file.num_row_groups):
            video, agent, target, frame, *values = (column.to_numpy() for column in file.read_row_group(group).columns)
            yield PairLabels(int(video[0]), (int(agent[0]), int(target[0])), int(frame[0]), *values)
