"""The bird's-eye raster that a feature map stands for."""

from typing import NamedTuple


class Grid(NamedTuple):
    """Square cells in the agent's frame. Columns run along x, and rows along y."""

    x_min: float
    y_min: float
    cell: float
    rows: int
    columns: int

    @classmethod
    def around(
        cls, reach: tuple[float, float], cell: float, centre: tuple[float, float] = (0.0, 0.0)
    ) -> "Grid":
        """The grid that extends `reach` metres each way from `centre`, along x and along y."""
        rows, columns = round(2 * reach[1] / cell), round(2 * reach[0] / cell)
        return cls(centre[0] - reach[0], centre[1] - reach[1], cell, rows, columns)

    @property
    def size(self) -> int:
        return self.rows * self.columns

    def shape_at(self, cell: float) -> tuple[int, int]:
        """Rows and columns of the same ground, cut into cells of another size."""
        return round(self.rows * self.cell / cell), round(self.columns * self.cell / cell)
