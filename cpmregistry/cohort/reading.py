"""Opening a file or a DataFrame as a table."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeGuard

import pyarrow as pa

from cpmregistry.cohort.delimited import read_delimited
from cpmregistry.cohort.table import Table, matching_positions
from cpmregistry.disk import explained
from cpmregistry.errors import CpmError

if TYPE_CHECKING:
    import pandas as pd

Data: TypeAlias = "str | os.PathLike[str] | pd.DataFrame"

_NOT_READ = (".xlsx", ".xlsm", ".xls", ".ods", ".dta", ".sav", ".sas7bdat", ".xpt", ".rds", ".rdata", ".zip")


def is_path(data: object) -> "TypeGuard[str | os.PathLike[str]]":
    return isinstance(data, str | os.PathLike)


def read_table(data: Data, wanted: Sequence[str], everything: bool = False) -> Table:
    """The wanted columns, or every one. The wanted names also show which row is the header."""
    if is_path(data):
        path = Path(data).expanduser()
        with explained("read", path):
            path.open("rb").close()
            if path.suffix.lower() in _NOT_READ:
                raise CpmError(f"{path.suffix} files are not read. Save {path.name} as CSV or Parquet.")
            read = _read_parquet if path.suffix.lower() in (".parquet", ".pq") else read_delimited
            table = read(path, wanted, everything)
    else:
        table = _from_frame(data, wanted, everything)
    if not table.size:
        raise CpmError(f"{table.name} has no rows.")
    return table


def _read_parquet(path: Path, wanted: Sequence[str], everything: bool) -> Table:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(path)
        header = file.schema_arrow.names
        positions = matching_positions(header, None if everything else wanted)
        columns = file.read([header[position] for position in positions]).columns
    except pa.ArrowException:
        raise CpmError(f"{path} is not a whole Parquet file.") from None
    return Table(path.name, tuple(header), dict(zip(positions, columns, strict=False)), file.metadata.num_rows)


def _from_frame(frame: object, wanted: Sequence[str], everything: bool) -> Table:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise CpmError(f"The data must be a path or a pandas DataFrame, not {type(frame).__name__}.")

    def column(position: int) -> pa.ChunkedArray:
        series = frame.iloc[:, position]
        try:
            array = pa.array(series, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # numbers mixed with words
            array = None
        if array is None or isinstance(getattr(array.type, "value_type", array.type), pa.BaseExtensionType):
            array = pa.array(series.astype("string"), from_pandas=True)
        return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])

    header = tuple(map(str, frame.columns))
    columns = {position: column(position) for position in matching_positions(header, None if everything else wanted)}
    return Table("the DataFrame", header, columns, len(frame))
