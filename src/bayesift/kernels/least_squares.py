"""The triangular factors of many small models of long columns."""

import math

from bayesift.arrays import Floats, Ints
from bayesift.kernels.jit import kernel
from bayesift.kernels.vectors import add_multiple, dot


@kernel
def factorise_each(data: Floats, columns: Ints, work: Floats, triangles: Floats) -> None:
    """By modified Gram–Schmidt, whose triangle is as accurate as Householder's.

    `data` has one column a row. Leading columns that a model shares with the last are done already.
    """
    for model in range(len(columns)):
        is_shared = model > 0
        for j in range(columns.shape[1]):
            is_shared = is_shared and columns[model, j] == columns[model - 1, j]
            if is_shared:
                for i in range(j + 1):
                    triangles[model, i, j] = triangles[model - 1, i, j]
                continue
            vector, source = work[j], data[columns[model, j]]
            for row in range(len(vector)):
                vector[row] = source[row]
            for i in range(j):  # The vectors are left unscaled, which saves a pass over each.
                length = triangles[model, i, i]
                if length > 1e-150:
                    triangles[model, i, j] = dot(work[i], vector) / length
                    add_multiple(vector, -triangles[model, i, j] / length, work[i])
            triangles[model, j, j] = math.sqrt(dot(vector, vector))
