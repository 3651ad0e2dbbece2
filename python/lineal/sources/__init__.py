"""Reads any source as batches of named columns. It knows nothing of models."""

from lineal.sources.alignment import check_aligned, common_index
from lineal.sources.arrays import MatrixSource, SparseSource, as_matrix, is_plain, matrix_batch
from lineal.sources.batch import Batch, Labels, Request, Role
from lineal.sources.chain import FilteredSource
from lineal.sources.checksums import Witness
from lineal.sources.columns import read_column
from lineal.sources.frames import TableSource, is_table
from lineal.sources.opening import is_source, open_source
from lineal.sources.output import atomic_file, make_table, refuse_overwriting
from lineal.sources.reading import Reading
from lineal.sources.source import Data, MissingColumn, NoRows, Source
from lineal.sources.values import as_array, is_instance, is_sparse
