import dx_com
import pytest
from dx_com import layout
from dx_com.layout import Layout


def test_a_layout_prints_and_is_built_again_from_its_parts():
    nested = Layout(((2, 2), 3), ((24, 2), 8))
    assert str(nested) == "((2,2),3):((24,2),8)"
    assert Layout(nested.shape, nested.stride) == nested
    assert (nested.size, nested.cosize, nested(3), nested(3, 2)) == (12, 43, 26, 42)
    assert Layout((2, 3)).table() == "0 2 4\n1 3 5"
    assert Layout.row_major(2, 3).table() == "0 1 2\n3 4 5"


def test_the_algebras_worked_examples():
    assert (
        str(layout.compose(Layout((6, 2), (8, 2)), Layout((4, 3), (3, 1))))
        == "((2,2),3):((24,2),8)"
    )
    assert layout.complement(Layout(4, 2), 24) == Layout((2, 3), (1, 8))
    assert layout.coalesce(Layout((2, 1, 6), (1, 9, 2))) == Layout(12, 1)
    assert layout.idx2crd(7, Layout.row_major(3, 5)) == (1, 2)


def test_tiles_and_partitions_of_a_matrix():
    matrix = Layout.row_major(8, 6)
    assert layout.local_tile(matrix, [4, 2], [1, 2]) == (Layout((4, 2), (6, 1)), 28)
    assert layout.local_partition(matrix, [4, 2], [3, 1]) == (Layout((2, 3), (24, 2)), 19)
    assert layout.zipped_divide(matrix, [4, 2]).shape == ((4, 2), (2, 3))
    assert layout.tiled_divide(matrix, [4, 2]).shape == ((4, 2), 2, 3)
    assert layout.flat_divide(matrix, [4, 2]).shape == (4, 2, 2, 3)
    assert layout.logical_divide(matrix, [4, 2]).shape == ((4, 2), (2, 3))
    assert layout.logical_divide(Layout(12), 4) == Layout((4, 3), (1, 4))


def test_products_repeat_a_block():
    block, pattern = Layout((2, 2)), Layout((3, 4))
    assert layout.blocked_product(block, pattern).shape == ((2, 3), (2, 4))
    assert layout.raked_product(block, pattern).shape == ((3, 2), (4, 2))
    assert layout.logical_product(Layout(4), 3) == Layout((4, 3), (1, 4))
    for product in [layout.zipped_product, layout.tiled_product, layout.flat_product]:
        assert product(block, [3, 4]).size == 48


@pytest.mark.parametrize(
    "wrong",
    [
        lambda: Layout((2, 3), (1,)),
        lambda: Layout(0),
        lambda: Layout((2, 3))(6),
        lambda: Layout((2, 3))(0, 0, 0),
        lambda: layout.compose(Layout((6, 2), (8, 2)), Layout(4, 4)),
        lambda: layout.zipped_divide(Layout(8), [2, 2]),
        lambda: layout.local_tile(Layout((8, 6)), [4, 2], [2, 0]),
        lambda: layout.idx2crd(1, Layout(4, 2)),
    ],
)
def test_what_is_no_layout_is_refused(wrong):
    with pytest.raises(dx_com.UsageError):
        wrong()
